"""Operators on several operands that broadcast. ONNX's integers wrap."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Literal

import lanewise as lw
from lanewise.core.dtypes import i64
from lanewise.formats.formulas import truncated_quotient, truncated_remainder
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import known
from lanewise.graph.array import Array


def as_type(x: Array, dtype: Any) -> Any:
    return x if x.dtype is dtype else lw.cast(x, dtype, overflow="wrap")


def widened(x: Array) -> Any:
    """A 16-bit float as float32, so that a formula of several steps rounds only once."""
    return as_type(x, x.dtype.arithmetic)


def as_number(x: Array | None, beside: Array) -> Any:
    """A constant of one element as a Python number, for which operators have quicker forms."""
    value = known(x)
    return x if value is None or value.size != 1 or value.ndim > beside.ndim else value.item()


def _binary(name: str, function: Callable[[Array, Array], Any], since: int = 7) -> None:
    converts(name, since=since)(lambda a, b: function(a, b))


def _variadic(name: str, function: Callable[[Array, Array], Any]) -> None:
    converts(name, since=6)(lambda *inputs: reduce(function, inputs))


_binary("Add", partial(lw.add, overflow="wrap"))
_binary("Sub", partial(lw.subtract, overflow="wrap"))
_binary("Mul", partial(lw.multiply, overflow="wrap"))
_binary("PRelu", lw.prelu)
_binary("Equal", lw.equal)
_binary("Greater", lw.greater)
_binary("GreaterOrEqual", lw.greater_equal)
_binary("Less", lw.less)
_binary("LessOrEqual", lw.less_equal)
_binary("And", lw.logical_and)
_binary("Or", lw.logical_or)
_binary("Xor", lw.bitwise_xor)
_binary("BitwiseAnd", lw.bitwise_and)
_binary("BitwiseOr", lw.bitwise_or)
_binary("BitwiseXor", lw.bitwise_xor)
_variadic("Max", lw.maximum)
_variadic("Min", lw.minimum)
_variadic("Sum", lw.add)


@converts("Mean", since=6)
def mean(*inputs: Array) -> Any:
    return as_type(reduce(lw.add, map(widened, inputs)) / len(inputs), inputs[0].dtype)


@converts("Div", since=7)
def divide(a: Array, b: Array) -> Any:
    return lw.divide(a, b) if a.dtype.is_float else truncated_quotient(a, b)


@converts("Mod")
def modulo(a: Array, b: Array, *, fmod: Literal[0, 1] = 0) -> Any:
    return truncated_remainder(a, b) if fmod else lw.remainder(a, b)


@converts("Pow", since=7)
def power(x: Array, y: Array) -> Any:
    """The exponent may have any type. The result has that of `x`."""
    exponent = as_number(y, x)
    if isinstance(exponent, int | float) and exponent in (1, 2, 3):
        return lw.power(x, int(exponent), overflow="wrap")
    if isinstance(exponent, int | float) and x.dtype.is_float:
        return lw.power(x, exponent)
    if x.dtype.is_integer and y.dtype.is_integer and y.dtype is not x.dtype:
        y = as_type(y, i64)  # No integer type holds both uint64 and a signed one.
    return as_type(lw.power(x, y, overflow="wrap"), x.dtype)


@converts("BitShift")
def bit_shift(x: Array, y: Array, *, direction: Literal["LEFT", "RIGHT"]) -> Any:
    return x << y if direction == "LEFT" else x >> y


@converts("Where")
def where(condition: Array, x: Array, y: Array) -> Any:
    return lw.where(condition, x, y)


@converts("Clip", since=6)
def clip(x: Array, min: Array | None = None, max: Array | None = None) -> Any:
    return lw.clip(x, as_number(min, x), as_number(max, x))
