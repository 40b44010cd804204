"""The kernel language's instructions, and the builder that collects them.

Running a Python function on `Value`s appends instructions to the current builder. Python's own
control flow runs once, while the kernel is generated; `lang.control` has the kernel's.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lanewise.core.dtypes import DType, boolean, f32, i64
from lanewise.lang.target import Target

VOID = DType("void", "v", 0)
# Addresses, by OpenCL's memory spaces. A CPU does not tell them apart.
GLOBAL, LOCAL, PRIVATE = (DType(space, "p", 8) for space in ("global", "local", "private"))

# Definitions, in the language itself, of operations for which a target may have no instruction.
PORTABLE: dict[str, Callable[..., Value]] = {}


@dataclass
class Function:
    """Generated code. With no target it is a formula, whose operations are not yet expanded."""

    name: str
    target: Target | None
    parameters: list[Value] = field(default_factory=list)
    body: list[Value] = field(default_factory=list)
    group_size: int = 1


_current: ContextVar[Function] = ContextVar("function")


@contextmanager
def building(name: str, target: Target | None) -> Iterator[Function]:
    function = Function(name, target)
    token = _current.set(function)
    try:
        yield function
    finally:
        _current.reset(token)


def current() -> Function:
    return _current.get()


def emit(op: str, dtype: DType, *args: Value, lanes: int = 1, detail: Any = None) -> Value:
    """Append one instruction, or its portable definition if the target lacks it."""
    function = _current.get()
    if op in PORTABLE and function.target and op not in function.target.instructions:
        return PORTABLE[op](*args)
    value = Value(op, dtype, lanes, args, detail, len(function.body))
    function.body.append(value)
    return value


def parameter(dtype: DType) -> Value:
    value = emit("parameter", dtype, detail=len(current().parameters))
    current().parameters.append(value)
    return value


def constant(number: Any, dtype: DType) -> Value:
    if dtype.is_half:
        raise TypeError(f"{dtype} is for storage only; cast a float32 constant")
    if dtype.is_float:
        # As text, so that NaN equals itself and 0.0 differs from -0.0 in a cache key.
        exact = float(np.float32(number) if dtype is f32 else number)
        return emit("constant", dtype, detail=exact.hex())
    if not dtype.lowest <= operator.index(number) <= dtype.highest:
        raise OverflowError(f"{number} is no {dtype}")
    return emit("constant", dtype, detail=int(number))


def as_value(item: Any, dtype: DType = i64) -> Value:
    return item if isinstance(item, Value) else constant(item, dtype)


def splat(value: Value, lanes: int) -> Value:
    """Repeat a scalar in every lane. A vector of that width passes through."""
    if value.lanes == lanes:
        return value
    if value.lanes != 1:
        raise TypeError(f"{value.lanes} lanes meet {lanes}")
    return emit("splat", value.dtype, value, lanes=lanes)


def lanewise(op: str, dtype: DType, *args: Value, detail: Any = None) -> Value:
    """Emit an operation that treats each lane alone. Scalar operands are repeated."""
    lanes = 1
    for arg in args:  # Quicker than `max`, and a network's kernels have 40,000 instructions.
        if arg.lanes > lanes:
            lanes = arg.lanes
    if lanes > 1:
        args = tuple([splat(arg, lanes) for arg in args])
    return emit(op, dtype, *args, lanes=lanes, detail=detail)


def matched(*items: Any) -> list[Value]:
    """Give Python numbers the type of the values beside them. Nothing else is promoted."""
    dtype = next((item.dtype for item in items if isinstance(item, Value)), i64)
    return [_of_type(item, dtype) for item in items]


def _of_type(item: Any, dtype: DType) -> Value:
    if not isinstance(item, Value):
        return constant(item, dtype)
    if item.dtype is not dtype:
        raise TypeError(f"operands differ in type: {dtype} and {item.dtype}")
    return item


def _binary(
    op: str, swap: bool = False, result: DType | None = None
) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        if self.dtype.is_half:
            raise TypeError(f"{self.dtype} is for storage only; cast it to float32")
        other = _of_type(other, self.dtype)
        a, b = (other, self) if swap else (self, other)
        if a.lanes == b.lanes:
            return emit(op, result or a.dtype, a, b, lanes=a.lanes)
        return lanewise(op, result or a.dtype, a, b)

    return method


class Value:
    """One instruction, and the scalar or vector that it yields.

    Integer arithmetic wraps. Integer `/` and `%` truncate, and need a divisor that cannot trap.
    `//` is the quicker division of two indices that are known not to be negative.
    """

    __slots__ = ("args", "detail", "dtype", "lanes", "number", "op")
    __array_ufunc__ = None  # NumPy's scalars defer to the reflected operators below.

    def __init__(
        self, op: str, dtype: DType, lanes: int, args: tuple[Value, ...], detail: Any, number: int
    ) -> None:
        self.op, self.dtype, self.lanes = op, dtype, lanes
        self.args, self.detail, self.number = args, detail, number

    __add__, __radd__ = _binary("add"), _binary("add", swap=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swap=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", swap=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", swap=True)
    __floordiv__, __rfloordiv__ = _binary("index_div"), _binary("index_div", swap=True)
    __mod__ = _binary("rem")
    __and__ = __rand__ = _binary("and")
    __or__ = __ror__ = _binary("or")
    __xor__ = __rxor__ = _binary("xor")
    __lshift__, __rshift__ = _binary("shl"), _binary("shr")
    __eq__, __ne__ = _binary("eq", result=boolean), _binary("ne", result=boolean)  # type: ignore[assignment]
    __lt__, __gt__ = _binary("lt", result=boolean), _binary("lt", swap=True, result=boolean)
    __le__, __ge__ = _binary("le", result=boolean), _binary("le", swap=True, result=boolean)

    def __neg__(self) -> Value:
        return lanewise("neg", self.dtype, self) if self.dtype.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ (-1 if self.dtype.is_signed else self.dtype.highest)

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is unknown while it is generated; use when() or select()")
