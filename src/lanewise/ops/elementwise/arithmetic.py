"""Sums and differences of two operands, which broadcast."""

import math
from operator import or_
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import as_dtype, f32
from lanewise.core.quantization import Quantization, fitted
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import Value, convert
from lanewise.ops.promotion import combine, require_broadcast, wraps
from lanewise.ops.quantized import to_steps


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


def _quantized_sum(a: Operand, b: Operand, sign: int, dtype: Any, out: Any) -> Array | None:
    """a + sign * b straight in the output's steps, where each has one scale for its bytes."""
    if not (isinstance(a, Array) and isinstance(b, Array) and isinstance(out, Quantization)):
        return None
    p, q, wanted = a.quantization, b.quantization, a.dtype if dtype is None else as_dtype(dtype)
    if p is None or q is None or {p.axis, q.axis, out.axis} != {None}:
        return None
    u, v = (float(np.float32(x.scale)) / float(np.float32(out.scale)) for x in (p, q))
    # With larger factors, the zero points would cancel too much of the sum.
    if a.dtype.bits + b.dtype.bits > 16 or max(u, v) > 16:
        return None
    require_broadcast({"a": a, "b": b})
    out = fitted(out, (), wanted)

    @lang.always_fused()
    def steps(x: Value, y: Value, u: Value, v: Value, shift: Value, zero: Value) -> Value:
        partial = lang.multiply_add(convert(y, f32), v, shift)
        return to_steps(lang.multiply_add(convert(x, f32), u, partial), zero, wanted, fits=True)

    numbers = u, sign * v, -u * p.zero_point - sign * v * q.zero_point, out.zero_point
    return Array(elementwise(steps, a, b, *(literal(n, f32) for n in numbers)).node, out)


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
    if (steps := _quantized_sum(a, b, 1, dtype, quantization)) is not None:
        return steps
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
    if (steps := _quantized_sum(a, b, -1, dtype, quantization)) is not None:
        return steps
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
