"""The fields of a float, and other steps that the elementary functions share."""

from collections.abc import Sequence

from lanewise.core.dtypes import DType, f32, integer
from lanewise.lang.arithmetic import absolute, multiply_add
from lanewise.lang.conversion import bitcast
from lanewise.lang.ir import Value, constant


def fraction_bits(dtype: DType) -> int:
    return 23 if dtype is f32 else 52


def exponent_bias(dtype: DType) -> int:
    return 127 if dtype is f32 else 1023


def as_bits(x: Value) -> Value:
    """The bits of a float as a signed integer, which is negative if its sign is."""
    return bitcast(x, integer(x.dtype.itemsize, signed=True))


def power_of_two(n: Value, dtype: DType) -> Value:
    """2**n, for an integer `n` that gives a normal float."""
    return bitcast((n + exponent_bias(dtype)) << fraction_bits(dtype), dtype)


def flip_sign(x: Value, bits: Value) -> Value:
    """-x where the integer `bits` is negative, and else `x`."""
    return bitcast(as_bits(x) ^ bits & bits.dtype.lowest, x.dtype)


def copy_sign(x: Value, sign: Value) -> Value:
    return flip_sign(absolute(x), as_bits(sign))


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Horner's rule. The constant term comes first."""
    total = constant(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = multiply_add(total, x, coefficient)
    return total
