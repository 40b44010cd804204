"""Declares an operator: one function gives the call, `validate`, `configure` and tracing."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from types import UnionType
from typing import Any, TypeAlias, get_args

import numpy as np

from lanewise.core.border import BorderSize
from lanewise.core.dtypes import DType, as_dtype, promote
from lanewise.core.errors import invalid
from lanewise.core.extents import Extent
from lanewise.core.tensor import Tensor, host_array
from lanewise.graph.arguments import is_traced, mapped
from lanewise.graph.array import Array
from lanewise.graph.function import CallOption, Function
from lanewise.graph.nodes import Rearrange, current_origin
from lanewise.graph.trace import Call, Program, as_array, current_trace

Operand: TypeAlias = Array | int | float
"""An array, or a Python number that takes its type from the other operands."""


class Operator(Function):
    """Parameters annotated `Array`, `Operand` or `Sequence[Array]` arrive as traced arrays."""

    def __init__(
        self,
        body: Callable[..., Any],
        acl: str = "",
        types: str = "any",
        in_place: bool = False,
        border: Callable[..., BorderSize] | None = None,
    ) -> None:
        super().__init__(body)
        self.acl, self.types, self.in_place, self._border = acl, types, in_place, border

    @property
    def __signature__(self) -> inspect.Signature:
        """For `help`. It leaves out the annotations, which describe what the body receives."""
        own, result = self._signature.parameters, self._signature.return_annotation
        results = get_args(result) if isinstance(result, UnionType) else [result]
        has_one = not {Array, Any, inspect.Signature.empty}.isdisjoint(results)
        names = ["out", "window", "device"] if has_one else ["device"]
        added = [
            CallOption(x, CallOption.KEYWORD_ONLY, default=None) for x in names if x not in own
        ]
        bare = [x.replace(annotation=x.empty) for x in own.values()]
        return inspect.Signature(sorted(bare + added, key=lambda x: x.kind))

    def _apply(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        trace, bound = current_trace(), self._bound(args, kwargs)
        bound.apply_defaults()
        parameters = self._signature.parameters
        arguments = {
            name: _coerced(self._simple(name, item), name, parameters[name].annotation)
            for name, item in bound.arguments.items()
        }
        if self.in_place and isinstance((target := next(iter(arguments.values()))).node, Rearrange):
            raise invalid(next(iter(arguments)), "is a view", "a whole array, inside lw.compile")
        trace.depth += 1
        outer = current_origin.set(current_origin.get() or (self.__name__,))
        try:
            result = self._body(**arguments)
        finally:
            trace.depth -= 1
            current_origin.reset(outer)
        if trace.depth == 0:
            trace.calls.append(Call(self, mapped(_snapshot, arguments), mapped(_snapshot, result)))
        if self.in_place:
            target.node = result.node
        return mapped(_snapshot, result)

    def _simple(self, name: str, item: Any) -> Any:
        """A NumPy array given as an option becomes a list, and a list given as an array, one."""
        parameter = self._signature.parameters.get(name)
        if parameter is None or parameter.annotation == Sequence[Array]:
            return item
        if Array not in (parameter.annotation, *get_args(parameter.annotation)):
            return item.tolist() if isinstance(item, np.ndarray) else item
        if isinstance(item, tuple | list) and not is_traced(item):
            return host_array(item, name)
        return item

    def _widening(self, program: Program, out: Any, options: dict[str, Any]) -> DType | None:
        parameter = self._signature.parameters.get("dtype")
        is_free = parameter and parameter.default is None and options.get("dtype") is None
        if not is_free or not isinstance(out, np.ndarray | Tensor) or out.dtype.kind not in "iu":
            return None
        own, theirs = program.outputs[0].dtype, as_dtype(out.dtype)
        is_wider = own.is_integer and own is not theirs and promote(own, theirs) is theirs
        return theirs if is_wider and program.quantizations[0] is None else None

    def _apply_nested(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        # Only the operator that the user called puts its name to an error.
        apply = self._apply if current_trace().depth else super()._apply_nested
        return apply(args, kwargs)

    def _border_size(self, args: Sequence[Any], kwargs: dict[str, Any]) -> BorderSize:
        bound = self._bound(args, kwargs)
        bound.apply_defaults()
        return self._border(**bound.arguments) if self._border else BorderSize()

    def _maker(self) -> Callable[[Callable[..., Any]], Function]:
        return operator(self.acl, self.types, self.in_place, self._border, type(self))

    def __repr__(self) -> str:
        return f"<lanewise operator {self.__name__}>"


def operator(
    acl: str = "",
    types: str = "any",
    in_place: bool = False,
    border: Callable[..., BorderSize] | None = None,
    kind: type[Operator] = Operator,
) -> Callable[[Callable[..., Any]], Operator]:
    """Declare an operator.

    `acl` (the classes that it replaces) and `types` go to the operator table. An `in_place`
    operator writes to its first argument. `border` takes the operator's arguments, and gives a
    configured kernel's `border_size`. `kind` is a subclass that adapts the call.
    """
    return partial(kind, acl=acl, types=types, in_place=in_place, border=border)


def _coerced(item: Any, name: str, annotation: Any) -> Any:
    if annotation == Operand and type(item) in (bool, int, float, Extent):
        return item
    if annotation in (Array, Operand) or (annotation == Array | None and item is not None):
        return as_array(item, name)
    if annotation == Sequence[Array]:
        parts = item if isinstance(item, tuple | list) else as_array(item, name)
        return [as_array(part, name) for part in parts]
    return item


def _snapshot(item: Any) -> Any:
    """A handle of its own, which an in-place operator on another will not redirect."""
    return Array(item.node, item.quantization) if isinstance(item, Array) else item
