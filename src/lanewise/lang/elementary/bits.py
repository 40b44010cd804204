"""The fields of a float, and other steps that the elementary functions share."""

from lanewise.core.dtypes import DType, f32, integer
from lanewise.lang.arithmetic import absolute, multiply_add
from lanewise.lang.conversion import bitcast
from lanewise.lang.elementary.coefficients import Table
from lanewise.lang.ir import Value, constant


def fraction_bits(dtype: DType) -> int:
    return 23 if dtype is f32 else 52


def exponent_bias(dtype: DType) -> int:
    return 127 if dtype is f32 else 1023


def as_bits(x: Value) -> Value:
    """The bits of a float as a signed integer, which is negative if its sign is."""
    return bitcast(x, integer(x.dtype.itemsize, signed=True))


def flip_sign(x: Value, bits: Value) -> Value:
    """-x where the integer `bits` is negative, and else `x`."""
    return bitcast(as_bits(x) ^ bits & bits.dtype.lowest, x.dtype)


def copy_sign(x: Value, sign: Value) -> Value:
    """|x| with the sign of `sign`."""
    return flip_sign(absolute(x), as_bits(sign))


def upper_half(x: Value) -> Value:
    """`x` cut to half its digits. Products of such halves are exact, with no fused multiply-add."""
    return bitcast(as_bits(x) & -1 << fraction_bits(x.dtype) // 2 + 1, x.dtype)


def nearest_multiple(x: Value, unit: float, offset: int = 0) -> tuple[Value, Value]:
    """The whole number n nearest to x / unit, and an integer whose low bits are n + offset."""
    rounder = 1.5 * 2.0 ** fraction_bits(x.dtype) + offset  # A sum with it keeps no fraction.
    shifted = multiply_add(x, 1 / unit, rounder)
    return shifted - rounder, as_bits(shifted)


def polynomial(x: Value, table: Table) -> Value:
    """Horner's rule."""
    *lower, highest = table[x.dtype]
    total = constant(highest, x.dtype)
    for coefficient in reversed(lower):
        total = multiply_add(total, x, coefficient)
    return total
