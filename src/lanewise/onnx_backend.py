"""ONNX's standard interface for back ends. Its device "CUDA" is our "opencl"."""

from collections.abc import Mapping
from typing import Any

import onnx
from onnx.backend.base import BackendRep, namedtupledict

from lanewise.backends import backend_for
from lanewise.core.errors import Error, invalid
from lanewise.core.tensor import host_array
from lanewise.formats.model import Model
from lanewise.formats.onnx import from_proto

_DEVICES = {"CPU": "cpu", "CUDA": "opencl", "OPENCL": "opencl"}


class Prepared(BackendRep):  # type: ignore[misc]
    def __init__(self, model: Model, outputs: list[str]) -> None:
        """A graph may list an output twice."""
        self.model, self._names = model, outputs
        self._outputs = namedtupledict("Outputs", outputs)

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """`inputs` are a dict, a list in the model's order, or its one array."""
        outputs = self.model.run(_by_name(inputs, list(self.model.inputs)))
        result: tuple[Any, ...] = self._outputs(*(outputs[name] for name in self._names))
        return result


def _by_name(inputs: Any, names: list[str]) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    listed = inputs if isinstance(inputs, tuple | list) else [inputs]
    if len(listed) != len(names):
        raise invalid("inputs", f"are {len(listed)}", str(names))
    return dict(zip(names, listed))


def _device(name: str) -> str:
    if (device := _DEVICES.get(str(name).partition(":")[0].upper())) is None:
        raise invalid("device", f"is {name!r}", " or ".join(_DEVICES))
    backend_for(device)
    return device


def supports_device(device: str) -> bool:
    try:
        return bool(_device(device))
    except Error:
        return False


def is_compatible(model: Any, device: str = "CPU", **_: Any) -> bool:
    return not from_proto(model).unsupported


def prepare(model: Any, device: str = "CPU", **_: Any) -> Prepared:
    ready = Model(from_proto(model), _device(device), model.graph.name or "model")
    return Prepared(ready, [x.name for x in model.graph.output])


def run_model(model: Any, inputs: Any, device: str = "CPU", **_: Any) -> tuple[Any, ...]:
    return prepare(model, device).run(inputs)


def run_node(
    node: Any, inputs: Any, device: str = "CPU", opset_version: int | None = None, **_: Any
) -> tuple[Any, ...]:
    helper, inputs = onnx.helper, _by_name(inputs, [name for name in node.input if name])
    inputs = {name: host_array(x, name) for name, x in inputs.items()}
    described = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opset = helper.make_opsetid("", opset_version or onnx.defs.onnx_opset_version())
    graph = helper.make_graph([node], node.op_type, described, outputs)
    return run_model(helper.make_model(graph, opset_imports=[opset]), inputs, device)
