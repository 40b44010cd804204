"""A function configured for fixed shapes and types on one device."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.core.border import BorderSize
from lanewise.core.errors import ValidationError, invalid
from lanewise.core.extents import Sizes
from lanewise.core.info import TensorInfo
from lanewise.core.layout import Layout, dense_strides
from lanewise.core.tensor import Tensor, as_tensor
from lanewise.core.window import Window
from lanewise.graph.arguments import is_traced, leaves
from lanewise.graph.binding import Arrangement, is_parallelisable
from lanewise.graph.grouping.pipelines import Pipeline
from lanewise.graph.runner import Request, Runner
from lanewise.graph.trace import Program


class Kernel(Runner):
    """What `configure` returns. Call it with an array for each `TensorInfo` that it was given.

    It also takes `out=`, and with that `window=`, a sub-window of `window` to compute on the
    calling thread.

    >>> add = lw.add.configure(lw.TensorInfo((2,), "uint8"), 1)
    >>> add(np.uint8([1, 255]))
    array([  2, 255], dtype=uint8)
    """

    def __init__(
        self,
        name: str,
        program: Program,
        sizes: Sizes,
        inputs: Sequence[tuple[str, TensorInfo]],
        device: str,
        in_place: bool,
        border_size: BorderSize,
        configure_again: Callable[[], "Kernel"],
    ) -> None:
        super().__init__(name)
        self._configure_again = configure_again
        self.program, self.sizes, self.inputs = program, sizes, inputs
        self._in_place = in_place and bool(inputs)
        self.device, self.border_size = device, border_size
        pipelines = [node for node in program.nodes if isinstance(node, Pipeline)]
        if len(pipelines) == 1:
            self.border_size = pipelines[0].border_size()
        self.is_parallelisable = is_parallelisable(program)
        layouts = tuple(Layout(x.shape, dense_strides(x.shape), 0) for _, x in inputs)
        _, outputs = self._bind(program, sizes, device, Arrangement(layouts))
        self.output = program.result(outputs, sizes)
        self.window = Window.covering(outputs[0].shape if program.returns_one else ())

    def _call(self, *args: Any, **kwargs: Any) -> Any:
        with self._naming_errors():
            names = list(dict.fromkeys(name for name, _ in self.inputs))
            named = {name: x for name, x in kwargs.items() if name not in ("out", "window")}
            given = leaves([*args, *(named[name] for name in names[len(args) :] if name in named)])
            if len(given) != len(self.inputs) or named.keys() - names[len(args) :]:
                came = f"{len(args)} arguments" + "".join(f" and `{name}`" for name in named)
                raise ValidationError(f"got {came}; expected arrays for {names}")
            inputs = [self._checked(x, *expected) for x, expected in zip(given, self.inputs)]
            out, out_name = kwargs.get("out"), "out"
            if self._in_place and out is None:
                out, out_name = given[0], names[0]
            request = Request(
                call=(args, kwargs),
                program=self.program,
                sizes=self.sizes,
                given=given,
                inputs=inputs,
                device=self.device,
                gives_tensors=any(isinstance(x, Tensor) for x in given),
                out=out,
                window=kwargs.get("window"),
                out_name=out_name,
            )
            return self._run(request)

    def _checked(self, given: Any, name: str, info: TensorInfo) -> Tensor:
        if is_traced(given):
            raise invalid(
                name, "is traced", "an array; inside lw.compile, call the operator itself"
            )
        x = as_tensor(given, name)
        quantization = x.quantization or info.quantization  # A plain array holds stored values.
        if (x.shape, x.dtype, quantization) != (info.shape, info.dtype, info.quantization):
            raise invalid(name, f"has {x.info}", f"{info}, as configured")
        if isinstance(given, Tensor) and x.device != self.device:
            raise invalid(name, f"is on {x.device}", f"a tensor on {self.device}, as configured")
        return x

    def __reduce__(self) -> tuple[Any, ...]:
        """It is configured anew where it lands, for that processor."""
        return operator.call, (self._configure_again,)

    def __repr__(self) -> str:
        return f"<{self.__name__}, configured for {self.device}>"
