"""Products of operands, which broadcast."""

import math
from operator import and_
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import DType, f32, f64, i64, integer
from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.graph.primitives import constant, indexed, literal
from lanewise.lang import Value, convert
from lanewise.ops.checks import as_real, require_float, require_rounding
from lanewise.ops.integers import rounded_shift, saturating_multiply, widened
from lanewise.ops.promotion import (
    Body,
    combine,
    first_quantized,
    require_broadcast,
    result_type,
    wraps,
)


@operator(acl="PixelWiseMultiplication", types="any, quantized")
def multiply(
    a: Operand,
    b: Operand,
    *,
    scale: float = 1,
    dtype: Any = None,
    overflow: str = "saturate",
    rounding: str = "nearest",
    quantization: Quantization | None = None,
) -> Array:
    """Return a * b * scale. Integers saturate, unless `overflow="wrap"`; `dtype` widens the result.

    A scaled product of plain integers is rounded to nearest (halves to even), or truncated with
    `rounding="toward_zero"`. It is exact for a scale of 1 / 2**n on types of up to 32 bits, and for
    1 / 255 on those of up to 16. Other scales are applied in floating point.

    >>> lw.multiply(np.uint8([3, 200]), 2)
    array([  6, 255], dtype=uint8)
    >>> lw.multiply(np.uint8([255, 100]), np.uint8([77, 128]), scale=1 / 255)
    array([77, 50], dtype=uint8)
    """
    require_rounding(rounding)
    operands, wrap, scale = {"a": a, "b": b}, wraps(overflow), as_real("scale", scale)
    if scale == 1:
        integers = Value.__mul__ if wrap else saturating_multiply
        return combine(operands, Value.__mul__, integers, dtype, quantization, booleans=and_)
    wanted = f32 if first_quantized(operands) is not None else result_type(operands, dtype)
    if not wanted.is_integer:
        return combine(operands, _scaled, _scaled, dtype, quantization, parameters=[scale])
    body, parameters = _scaled_integers(wanted, scale, rounding, wrap)
    return combine(operands, body, body, dtype, quantization, parameters=parameters)


def _scaled(p: Value, q: Value, scale: Value) -> Value:
    return p * q * scale


def _scaled_integers(
    dtype: DType, scale: float, rounding: str, wrap: bool
) -> tuple[Body, list[Array]]:
    """The formula of a scaled product, and the numbers that it takes after the two factors."""
    narrow, work = convert if wrap else lang.saturate, f32 if dtype.bits == 8 else f64

    def by_shift(p: Value, q: Value, count: Value) -> Value:
        return narrow(rounded_shift(widened(p) * widened(q), count, rounding), dtype)

    def by_ratio(p: Value, q: Value, above: Value, below: Value) -> Value:
        exact = _scaled(convert(p, work), convert(q, work), above) / below
        whole = lang.rint(exact) if rounding == "nearest" else exact
        return narrow(lang.saturate(whole, i64 if wrap else dtype), dtype)

    fraction, exponent = math.frexp(scale)
    if fraction == 0.5 and dtype.bits < 64 and 0 < 1 - exponent < 2 * dtype.bits:
        return by_shift, [literal(1 - exponent, integer(2 * dtype.itemsize, dtype.is_signed))]
    # No float is 1 / 255, and a product with the nearest one could truncate to 1 too little.
    divisor = round(1 / scale) if 2**-16 < scale < 1 else 1
    ratio = (1, divisor) if math.isclose(scale * divisor, 1, rel_tol=2**-23) else (scale, 1)
    return by_ratio, [literal(number, work) for number in ratio]


@operator(acl="ComplexPixelWiseMultiplication", types="floats")
def complex_multiply(a: Array, b: Array) -> Array:
    """Multiply complex numbers, whose real and imaginary parts lie along a last axis of 2.

    >>> lw.complex_multiply(np.float32([[1, 2]]), np.float32([[3, 4]]))
    array([[-5., 10.]], dtype=float32)
    """
    for name, x in ("a", a), ("b", b):
        require_float(name, x)
        if x.shape[-1:] != (2,):
            raise invalid(name, f"has shape {x.shape}", "a last axis of 2: real and imaginary")
    require_broadcast({"a": a, "b": b})

    def product(p: Value, q: Value, own: Value, other: Value, sign: Value) -> Value:
        return p * own + q * other * convert(sign, p.dtype)

    # (p + q i) b is p b + q (i b), and i b is b with its parts swapped and one negated.
    parts: dict[str, Operand] = {
        "real": indexed(a, (..., slice(0, 1))),
        "imaginary": indexed(a, (..., slice(1, 2))),
        "b": b,
        "swapped": indexed(b, (..., slice(None, None, -1))),
    }
    return combine(parts, product, parameters=[constant(np.array([-1, 1], np.float32))])


@operator(acl="AddMulAdd", types="numbers, quantized")
def add_mul_add(
    a: Operand,
    b: Operand,
    multiplier: Operand,
    addend: Operand,
    *,
    dtype: Any = None,
    quantization: Quantization | None = None,
) -> Array:
    """Return (a + b) * multiplier + addend: a residual sum and its batch normalization.

    Plain integers saturate at each step. Quantized operands are rounded only once, at the end.

    >>> lw.add_mul_add(np.float32([[1, 2]]), np.float32([[3, 4]]), np.float32([2, 10]), 0.5)
    array([[ 8.5, 60.5]], dtype=float32)
    """

    def integers(p: Value, q: Value, m: Value, c: Value) -> Value:
        return lang.saturating_add(saturating_multiply(lang.saturating_add(p, q), m), c)

    operands = {"a": a, "b": b, "multiplier": multiplier, "addend": addend}
    return combine(operands, lambda p, q, m, c: (p + q) * m + c, integers, dtype, quantization)
