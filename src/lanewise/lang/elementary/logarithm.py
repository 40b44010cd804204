"""The logarithm, as n ln(2) + 2 atanh(f / (2 + f)) for x = 2**n * (1 + f), and the power."""

import math

from lanewise.core.dtypes import i32
from lanewise.lang.arithmetic import absolute, at_least, at_most, floor, multiply_add, select
from lanewise.lang.conversion import bitcast, convert
from lanewise.lang.elementary.bits import (
    as_bits,
    exponent_bias,
    flip_sign,
    fraction_bits,
    polynomial,
    upper_half,
)
from lanewise.lang.elementary.coefficients import FINE_LOG, LOG, NEARLY_TWO_THIRDS
from lanewise.lang.elementary.exponential import EXP_LIMIT, LN2_HIGH, LN2_LOW, exp_of_sum
from lanewise.lang.ir import Value, constant


def log(x: Value) -> Value:
    """The natural logarithm."""
    return _or_special(x, _regular_log(x))


def log1p(x: Value) -> Value:
    """log(1 + x), with all its digits near 0."""
    rounded = 1 + x
    return _or_special(rounded, _regular_log(rounded) + (x - (rounded - 1)) / rounded)


def power(x: Value, y: Value) -> Value:
    """x ** y, with C's special cases.

    An error in y log|x| becomes the relative error of the result, so that product is kept in two
    floats.
    """
    size, limit = absolute(x), EXP_LIMIT[x.dtype]
    head, tail = _fine_log(size)
    bounded = at_most(2.0**70, at_least(-(2.0**70), y))  # Keeps infinity out of the halves.
    upper = upper_half(bounded)
    high = select((size > 0) & (size < math.inf), upper * head, y * _or_special(size, size))
    low = multiply_add(bounded - upper, head, bounded * tail)
    low = select(absolute(high) < limit, low, 0)
    result = exp_of_sum(at_most(limit, at_least(-limit, high)), low)

    is_whole = floor(y) == y
    is_odd = is_whole & (floor(y * 0.5) * 2 != y)
    result = select(is_odd, flip_sign(result, as_bits(x)), result)
    result = select((x < 0) & (x > -math.inf) & ~is_whole, math.nan, result)
    return select((y == 0) | (x == 1), 1, result)


def _or_special(x: Value, regular: Value) -> Value:
    """log(x), given its value where x is positive and finite."""
    nonpositive = select(x == 0, constant(-math.inf, x.dtype), math.nan)
    return select(x > 0, select(x < math.inf, regular, x), nonpositive)


def _split(x: Value) -> tuple[Value, Value]:
    """n and f, with 1 + f between sqrt(1/2) and sqrt(2)."""
    dtype, fraction = x.dtype, fraction_bits(x.dtype)
    is_subnormal = x < 2.0 ** (1 - exponent_bias(dtype))
    bits = as_bits(select(is_subnormal, x * 2.0**fraction, x))
    n = bits - as_bits(constant(math.sqrt(0.5), dtype)) >> fraction
    raised = select(is_subnormal, constant(fraction, dtype), 0)
    # Through int32, since most vector units cannot convert wider integers.
    return convert(convert(n, i32), dtype) - raised, bitcast(bits - (n << fraction), dtype) - 1


def _regular_log(x: Value) -> Value:
    n, f = _split(x)
    s = f / (2 + f)
    square = s * s
    # 2 s is f - s f. This way the leading term is exact, and the rounding of s hardly counts.
    small = multiply_add(s, multiply_add(square, polynomial(square, LOG), -f), n * LN2_LOW[x.dtype])
    return multiply_add(n, LN2_HIGH[x.dtype], f + small)


def _fine_log(x: Value) -> tuple[Value, Value]:
    """log(x) as a sum, to about 10 more bits than a float has. The first part is an upper half."""
    n, f = _split(x)
    inverse, f_upper = 1 / (2 + f), upper_half(f)
    upper = upper_half(f * inverse)
    lower = (f - 2 * upper - upper * f_upper - upper * (f - f_upper)) * inverse
    s = upper + lower

    # The series is 2 s + 2/3 s**3 + ..., and the upper halves of those two terms are kept exact.
    square = upper * upper
    nearly_cube = upper_half(square) * upper
    cube = upper_half(nearly_cube)
    missing = multiply_add(square - upper_half(square), upper, nearly_cube - cube)
    missing = multiply_add(3 * s * upper, lower, missing)
    small = multiply_add(n, LN2_LOW[x.dtype], multiply_add(missing, NEARLY_TWO_THIRDS, 2 * lower))
    small = multiply_add(cube + missing, polynomial(s * s, FINE_LOG), small)
    whole, third = n * LN2_HIGH[x.dtype], cube * NEARLY_TWO_THIRDS
    head = upper_half(whole + 2 * upper + third + small)
    return head, whole - head + 2 * upper + third + small
