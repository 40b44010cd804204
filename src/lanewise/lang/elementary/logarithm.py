"""The logarithm, as n ln(2) + 2 atanh(f / (2 + f)) for x = 2**n * (1 + f), and the power.

Zero, infinity and negative numbers need no care: their n is infinite, or their f is NaN.
"""

import math

from lanewise.core.dtypes import f32
from lanewise.lang.arithmetic import (
    absolute,
    at_least,
    at_most,
    exponent,
    floor,
    is_nan,
    mantissa,
    multiply_add,
    residual,
    select,
)
from lanewise.lang.elementary.bits import as_bits, flip_sign, polynomial
from lanewise.lang.elementary.coefficients import FINE_LOG, LOG
from lanewise.lang.elementary.exponential import EXP_LIMIT, LN2_HIGH, LN2_LOW, exp_of_sum
from lanewise.lang.ir import Value


def log(x: Value) -> Value:
    """The natural logarithm."""
    f = mantissa(x) - 1
    s = f / (2 + f)
    square = s * s
    # 2 s is f - s f. This way the leading term is exact, and the rounding of s hardly counts.
    near_one = multiply_add(s, multiply_add(square, polynomial(square, LOG), -f), f)
    return multiply_add(exponent(x), math.log(2), near_one)


def log1p(x: Value) -> Value:
    """log(1 + x), with all its digits near 0."""
    rounded = 1 + x
    correction = (x - (rounded - 1)) / rounded
    return log(rounded) + select(is_nan(correction), 0, correction)


def power(x: Value, y: Value) -> Value:
    """x ** y, with C's special cases.

    An error in y log|x| becomes the relative error of the result, so that product is kept in two
    floats.
    """
    limit = EXP_LIMIT[x.dtype]
    head, tail = _fine_log(absolute(x))
    high = y * head
    low = select(absolute(high) < limit, multiply_add(y, tail, -residual(high, y, head)), 0)
    high = select((y != 0) & (head != 0), high, 0)  # Even if the other is infinite or NaN.
    result = exp_of_sum(at_most(limit, at_least(-limit, high)), low)

    is_whole = floor(y) == y
    is_odd = is_whole & (floor(y * 0.5) != y * 0.5)
    result = select(is_odd, flip_sign(result, as_bits(x)), result)
    return select((x < 0) & (head < math.inf) & ~is_whole, math.nan, result)


def _fine_log(x: Value) -> tuple[Value, Value]:
    """log(x) as a sum, to about 10 more bits than a float has."""
    n, f = exponent(x), mantissa(x) - 1
    inverse = 1 / (2 + f)
    s = f * inverse
    lacking = residual(f - (s + s), s, f) * inverse

    # atanh(s) is s + s**3 / 3 + ..., and what rounding takes from those two terms is put back.
    square = s * s
    cube = square * s
    half = multiply_add(cube, 1 / 3, s)
    surplus = multiply_add(residual(square, s, s), s, residual(cube, square, s))
    # The slope of atanh is 1 + s**2 + s**4 + ..., and the larger powers of float64 notice s**4.
    slope = square if x.dtype is f32 else multiply_add(square, square, square)
    small = multiply_add(lacking, slope, lacking) - residual(half - s, cube, 1 / 3)
    small = multiply_add(cube, polynomial(square, FINE_LOG), multiply_add(surplus, -1 / 3, small))

    whole, rest = n * LN2_HIGH[x.dtype], half + half
    head = whole + rest
    return head, multiply_add(small, 2, multiply_add(n, LN2_LOW[x.dtype], whole - head + rest))
