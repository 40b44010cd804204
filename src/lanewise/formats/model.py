"""A network that is ready to run."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from lanewise.core.dtypes import as_dtype
from lanewise.core.errors import Error, ValidationError, invalid
from lanewise.core.info import TensorInfo
from lanewise.core.tensor import Tensor, host_array
from lanewise.core.text import visible
from lanewise.formats.evaluation import Evaluator
from lanewise.formats.network import Network
from lanewise.formats.segments import Segment, cut
from lanewise.formats.values import Known
from lanewise.graph.array import Array
from lanewise.graph.function import Function
from lanewise.graph.kernel import Kernel
from lanewise.ops.devices import asarray
from lanewise.passes import compile


@dataclass(frozen=True)
class _Numbers:
    """An array as a static argument: each new value is traced anew."""

    key: tuple[Any, ...]
    array: Known = field(compare=False)

    @staticmethod
    def of(x: Any) -> "_Numbers":
        array = np.array(_on_host(x))
        return _Numbers((array.dtype.name, array.shape, array.tobytes()), array)


class Model:
    """What `lw.load` returns.

    `inputs` and `outputs` map names to `TensorInfo`s, in which a free dimension is None.
    """

    def __init__(
        self,
        network: Network,
        device: str = "cpu",
        name: str = "model",
        compiler: Callable[[Callable[..., Any]], Function] = compile,
    ) -> None:
        self.name, self._title = str(name), visible(str(name))
        if lacking := visible("; ".join(network.unsupported)):
            raise Error(f"{self._title} needs what Lanewise lacks: {lacking}")
        network.check_order()
        self.inputs, self.outputs, self.device = network.inputs, network.outputs, device
        self._network, self._compiler = network, compiler
        self._evaluator = Evaluator(network)
        self.segments = [(x, self._compiled(x)) for x in cut(network)]
        self._with_defaults: dict[frozenset[str], Model] = {}
        self._shortcut = _shortcut(self)

    def _compiled(self, segment: Segment) -> Function:
        evaluator = self._evaluator
        infos = [self.inputs.get(name) for name in segment.arrays]

        def body(*given: Any) -> tuple[Array, ...]:
            for x, info in zip(given, infos):
                if info is not None:  # Passes see further through sizes that are plain numbers.
                    x.node.shape = tuple(m if n is None else n for n, m in zip(info.shape, x.shape))
            arrays = {
                name: Array(x.node, info.quantization) if info else x
                for name, x, info in zip(segment.arrays, given, infos)
            }
            numbers = {name: x.array for name, x in zip(segment.numbers, given[len(arrays) :])}
            results = evaluator(segment.steps, arrays, numbers, segment.results)
            return tuple(results)

        body.__name__ = self._title
        return self._compiler(body)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Return each output by name, in the file's order.

        Quantized inputs and outputs are plain arrays of stored values. If an input is an
        `lw.Tensor`, the outputs are too, and stay on the device.
        """
        if self._shortcut and (outputs := self._shortcut(inputs)):
            return outputs
        values = self._values(inputs, self._call)
        if any(isinstance(x, Tensor) for x in inputs.values()):
            return {name: asarray(values[name], self.device) for name in self.outputs}
        return {name: _on_host(values[name]) for name in self.outputs}

    def configured(self, inputs: Mapping[str, Any]) -> list[tuple[Kernel, list[Tensor]]]:
        """Each segment configured for a run on these inputs, and the tensors that it then gets."""
        calls = []

        def call(function: Function, arrays: list[Any], numbers: list[_Numbers]) -> Any:
            tensors = [asarray(x, self.device) for x in arrays]
            kernel = function.configure(*(x.info for x in tensors), *numbers, device=self.device)
            calls.append((kernel, tensors))
            return kernel(*tensors)

        self._values(inputs, call)
        return calls

    def _values(self, inputs: Mapping[str, Any], call: Callable[..., Any]) -> dict[str, Any]:
        """The inputs, and the results of each segment."""
        if not isinstance(inputs, Mapping) or inputs.keys() != self.inputs.keys():
            return self._with_other_inputs(inputs)._values(inputs, call)
        values = {name: self._checked(name, inputs[name], x) for name, x in self.inputs.items()}
        for segment, function in self.segments:
            arrays = [values[name] for name in segment.arrays]
            numbers = [_Numbers.of(values[name]) for name in segment.numbers]
            values.update(zip(segment.results, call(function, arrays, numbers)))
        return values

    def _call(self, function: Function, arrays: list[Any], numbers: list[_Numbers]) -> Any:
        if self.device == "cpu":
            return function(*arrays, *numbers)
        return function(*arrays, *numbers, device=self.device)

    def _with_other_inputs(self, inputs: Any) -> "Model":
        """The model in which some constants are inputs, as the file may allow."""
        network, names = self._network, set(inputs) if isinstance(inputs, Mapping) else None
        more = frozenset(names or ()) - self.inputs.keys()
        if not more or not more <= network.defaults.keys() or self.inputs.keys() - inputs.keys():
            came = f"is a {type(inputs).__name__}" if names is None else f"has {[*inputs]}"
            raise ValidationError(
                f"{self._title}: `inputs` {came}; expected a dict with {[*self.inputs]}"
            )
        if more not in self._with_defaults:
            constants = {name: x for name, x in network.constants.items() if name not in more}
            described = self.inputs | {name: network.defaults[name] for name in more}
            network = replace(network, inputs=described, constants=constants)
            self._with_defaults[more] = Model(network, self.device, self.name, self._compiler)
        return self._with_defaults[more]

    def _checked(self, name: str, given: Any, info: TensorInfo) -> Any:
        name = visible(name)
        x = given if isinstance(given, Tensor) else host_array(given, name)
        is_alike = getattr(x, "quantization", None) in (None, info.quantization)
        if x.dtype != info.dtype or not is_alike or not _fits(x.shape, info.shape):
            came = x.info if isinstance(x, Tensor) else TensorInfo(x.shape, as_dtype(x.dtype))
            problem = invalid(name, f"has {came}", str(info))
            raise ValidationError(f"{self._title}: {problem}")
        return x if self.device == "cpu" and not isinstance(x, Tensor) else asarray(x, self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels with its weights, since the file may not be where it lands."""
        import cloudpickle  # Many converters are closures, which plain pickle refuses.

        steps, rest = cloudpickle.dumps(self._network.steps), replace(self._network, steps=[])
        return _restored, (steps, rest, self.device, self.name, self._compiler)

    def __repr__(self) -> str:
        return f"<lanewise model {self._title}, on {self.device}>"


def _shortcut(model: Model) -> Callable[[Any], dict[str, Any] | None] | None:
    """A quicker `run` for a model that is one function on the CPU, and for NumPy arrays that fit.

    It returns None for any other inputs.
    """
    if model.device != "cpu" or len(model.segments) != 1:
        return None
    [(segment, function)] = model.segments
    if segment.numbers or set(segment.arrays) != model.inputs.keys():
        return None
    expected = [(x, model.inputs[x].dtype, model.inputs[x].shape) for x in segment.arrays]
    count, places, plain = len(expected), list(enumerate(segment.results)), np.ndarray

    def run(inputs: Any) -> dict[str, Any] | None:
        if type(inputs) is not dict or len(inputs) != count:
            return None
        arrays, outputs = [], {}
        for name, dtype, shape in expected:
            if type(x := inputs.get(name)) is not plain or x.dtype != dtype:
                return None
            if x.shape != shape and not _fits(x.shape, shape):
                return None
            arrays.append(x)
        results = function(*arrays)
        for i, name in places:
            outputs[name] = x if type(x := results[i]) is plain else _on_host(x)
        return outputs

    return run


@lru_cache(256)
def _fits(shape: tuple[int, ...], declared: tuple[int | None, ...]) -> bool:
    return len(shape) == len(declared) and all(n in (None, m) for n, m in zip(declared, shape))


def _on_host(x: Any) -> Any:
    return x.numpy() if isinstance(x, Tensor) else x


def _restored(steps: bytes, network: Network, *options: Any) -> Model:
    return Model(replace(network, steps=pickle.loads(steps)), *options)
