"""Sums and differences of two operands, which broadcast."""

import math
from operator import or_
from typing import Any

from lanewise import lang
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.lang import Value
from lanewise.ops.promotion import combine, wraps


@operator(acl="ElementwiseSquaredDiff", types="numbers, quantized")
def squared_difference(
    a: Operand,
    b: Operand,
    *,
    dtype: Any = None,
    overflow: str = "saturate",
    quantization: Quantization | None = None,
) -> Array:
    """Return (a - b)**2. Integers saturate, unless `overflow="wrap"`; `dtype` widens the result.

    >>> lw.squared_difference(np.uint8([1, 200]), np.uint8([4, 0]))
    array([  9, 255], dtype=uint8)
    """

    def squared(p: Value, q: Value) -> Value:
        return (p - q) * (p - q)

    def saturated(p: Value, q: Value) -> Value:
        gap = lang.distance(p, q)
        square = lang.bitcast(gap * gap, p.dtype)
        return lang.select(gap > math.isqrt(p.dtype.highest), p.dtype.highest, square)

    integers = squared if wraps(overflow) else saturated
    return combine({"a": a, "b": b}, squared, integers, dtype, quantization)


@operator(acl="ArithmeticAddition", types="any, quantized")
def add(
    a: Operand,
    b: Operand,
    *,
    dtype: Any = None,
    overflow: str = "saturate",
    quantization: Quantization | None = None,
) -> Array:
    """Return a + b. Integers saturate, unless `overflow="wrap"`; `dtype` widens the result.

    >>> lw.add(np.uint8([1, 200]), 100)
    array([101, 255], dtype=uint8)
    """
    integers = Value.__add__ if wraps(overflow) else lang.saturating_add
    operands = {"a": a, "b": b}
    return combine(operands, Value.__add__, integers, dtype, quantization, booleans=or_)


@operator(acl="ArithmeticSubtraction", types="numbers, quantized")
def subtract(
    a: Operand,
    b: Operand,
    *,
    dtype: Any = None,
    overflow: str = "saturate",
    quantization: Quantization | None = None,
) -> Array:
    """Return a - b. Integers saturate, unless `overflow="wrap"`; `dtype` widens the result.

    >>> lw.subtract(np.uint8([1, 200]), 100, dtype="int16")
    array([-99, 100], dtype=int16)
    """
    integers = Value.__sub__ if wraps(overflow) else lang.saturating_sub
    return combine({"a": a, "b": b}, Value.__sub__, integers, dtype, quantization)


@operator(acl="AbsoluteDifference", types="numbers, quantized")
def absdiff(
    a: Operand, b: Operand, *, dtype: Any = None, quantization: Quantization | None = None
) -> Array:
    """Return |a - b|. Signed integers saturate; `dtype` widens the result.

    >>> lw.absdiff(np.uint8([1, 200]), np.uint8([4, 0]))
    array([  3, 200], dtype=uint8)
    """

    def floats(p: Value, q: Value) -> Value:
        return lang.absolute(p - q)

    def integers(p: Value, q: Value) -> Value:
        return lang.saturate(lang.distance(p, q), p.dtype)

    return combine({"a": a, "b": b}, floats, integers, dtype, quantization)
