"""The sign of a number, and its rounding to a whole one."""

from typing import Any

from lanewise import lang
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.lang import Value
from lanewise.ops.promotion import Body, combine, wraps


def _unchanged(v: Value) -> Value:
    return v


def _negation(overflow: str) -> Body:
    return Value.__neg__ if wraps(overflow) else lambda v: lang.saturating_sub(0, v)


@operator(acl="NegLayer", types="numbers, quantized")
def negative(
    x: Array,
    *,
    dtype: Any = None,
    overflow: str = "saturate",
    quantization: Quantization | None = None,
) -> Array:
    """Return -x. Integers saturate, so unsigned ones give 0, unless `overflow="wrap"`.

    >>> lw.negative(np.int8([5, -128]))
    array([ -5, 127], dtype=int8)
    """
    return combine({"x": x}, Value.__neg__, _negation(overflow), dtype, quantization)


@operator(acl="AbsLayer", types="any, quantized")
def abs(
    x: Array,
    *,
    dtype: Any = None,
    overflow: str = "saturate",
    quantization: Quantization | None = None,
) -> Array:
    """Return |x|. A signed type's lowest value saturates, unless `overflow="wrap"`.

    >>> lw.abs(np.int8([-5, 5, -128]))
    array([  5,   5, 127], dtype=int8)
    """
    negated = _negation(overflow)

    def integers(v: Value) -> Value:
        return lang.maximum(v, negated(v)) if v.dtype.is_signed else v

    return combine({"x": x}, lang.absolute, integers, dtype, quantization, booleans=_unchanged)


def _whole(x: Array, rounding: Body, dtype: Any, quantization: Any) -> Array:
    return combine({"x": x}, rounding, _unchanged, dtype, quantization, booleans=_unchanged)


@operator(acl="RoundLayer", types="any, quantized")
def round(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the nearest whole number. Halves go to the even one.

    >>> lw.round(np.float32([0.5, 1.5, -2.6]))
    array([ 0.,  2., -3.], dtype=float32)
    """
    return _whole(x, lang.rint, dtype, quantization)


@operator(acl="Floor", types="any, quantized")
def floor(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the largest whole number that is not above x.

    >>> lw.floor(np.float32([1.5, -1.5]))
    array([ 1., -2.], dtype=float32)
    """
    return _whole(x, lang.floor, dtype, quantization)


@operator(types="any, quantized")
def ceil(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the smallest whole number that is not below x.

    >>> lw.ceil(np.float32([1.5, -1.5]))
    array([ 2., -1.], dtype=float32)
    """
    return _whole(x, lambda v: -lang.floor(-v), dtype, quantization)


@operator(types="any, quantized")
def sign(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return -1, 0 or 1 as x is below, at or above 0. NaN stays NaN.

    >>> lw.sign(np.float32([-3, 0, 0.5]))
    array([-1.,  0.,  1.], dtype=float32)
    """

    def unit(v: Value) -> Value:
        found = lang.convert(v > 0, v.dtype) - lang.convert(v < 0, v.dtype)
        return lang.select(lang.is_nan(v), v, found) if v.dtype.is_float else found

    return combine({"x": x}, unit, unit, dtype, quantization, booleans=_unchanged)
