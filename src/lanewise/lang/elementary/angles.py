"""Takes a positive angle to n pi / 2 + r, with |r| at most pi / 4 and right in every digit."""

import math
from functools import cache
from itertools import pairwise

from lanewise.core.dtypes import DType, f32, f64, unsigned
from lanewise.lang.arithmetic import at_least, multiply_add, select
from lanewise.lang.conversion import bitcast, convert
from lanewise.lang.elementary.bits import (
    as_bits,
    exponent_bias,
    flip_sign,
    fraction_bits,
    nearest_multiple,
    upper_half,
)
from lanewise.lang.ir import Value, constant

# The digits of each part of pi / 2 but the last. n may have the rest of a float's.
_PART_BITS = {f32: 12, f64: 32}
NEAR_LIMIT = {f32: 2.0**12 * 1.5, f64: 2.0**21 * 1.5}
_PRECISION = 1400  # Bits of pi: the range of float64, and the window below.


def reduce_near(x: Value) -> tuple[Value, Value]:
    """r and the low bits of n, for x up to `NEAR_LIMIT`: each product with n is then exact."""
    n, quadrant = nearest_multiple(x, math.pi / 2)
    for part in _half_pi_parts(x.dtype, 4):
        x = multiply_add(n, -part, x)
    return x, quadrant


def reduce_far(x: Value) -> tuple[Value, Value]:
    """The same for any finite x from 1 up, in integers of x's own width (after Payne and Hanek).

    With x = m * 2**e, the digits of 2 / pi that come before place e add only whole turns, and
    those that come three words later are too small to count.
    """
    dtype, fraction, word = x.dtype, fraction_bits(x.dtype), x.dtype.bits
    bits = bitcast(x, unsigned(dtype))
    m = bits & (1 << fraction) - 1 | 1 << fraction
    first, second, third = _window(at_least(as_bits(x) >> fraction, exponent_bias(dtype)), dtype)
    middle = m * second
    low = middle + _upper_product(m, third)
    top = m * first + _upper_product(m, second) + convert(low < middle, low.dtype)

    # `top` counts quarter turns in its first two bits. The rest, taken as signed, is r.
    turns = bitcast(top, as_bits(x).dtype)
    rest = turns << 2 >> 2
    sign = rest >> word - 1
    high, below = rest ^ sign, bitcast((low ^ bitcast(sign, low.dtype)) >> 1, rest.dtype)
    upper = upper_half(convert(high, dtype))
    lower = convert(high - convert(upper, high.dtype), dtype)
    lower = multiply_add(convert(below, dtype), 2.0 ** (1 - word), lower)
    head, tail = _half_pi_parts(dtype, 2)
    size = multiply_add(upper, head, multiply_add(upper, tail, lower * (math.pi / 2)))
    return flip_sign(size * 2.0 ** (2 - word), sign), turns - rest >> word - 2


def _window(exponent: Value, dtype: DType) -> list[Value]:
    """Three words of 2 / pi, from the digit that a unit of m makes half a turn."""
    word, bias, whole = dtype.bits, exponent_bias(dtype), unsigned(dtype)
    place = bitcast(exponent - bias, whole)
    count = (bias + 1) // word + 3
    digits = (1 << _PRECISION + count * word - fraction_bits(dtype) - 2) // _half_pi()
    words = [constant(digits >> i * word & whole.highest, whole) for i in reversed(range(count))]
    while step := (len(words) - 3) // 2:  # Lanes cannot index a table, so shift it by halves.
        later = place & step * word != 0
        words = [select(later, b, a) for a, b in zip(words, words[step:])]
    shift = place & word - 1
    return [a << shift | b >> 1 >> word - 1 - shift for a, b in pairwise(words)]


def _upper_product(a: Value, b: Value) -> Value:
    """The upper word of a * b."""
    half = a.dtype.bits // 2
    mask = (1 << half) - 1
    (a1, a0), (b1, b0) = ((v >> half, v & mask) for v in (a, b))
    inner = a1 * b0 + (a0 * b0 >> half)
    return a1 * b1 + (inner >> half) + (a0 * b1 + (inner & mask) >> half)


def _half_pi_parts(dtype: DType, count: int) -> list[float]:
    """Positive floats that add up to pi / 2."""
    rest, parts = _half_pi(), []
    for _ in range(count - 1):
        dropped = rest.bit_length() - _PART_BITS[dtype]
        parts.append(rest >> dropped << dropped)
        rest -= parts[-1]
    return [part / 2**_PRECISION for part in (*parts, rest)]


@cache
def _half_pi() -> int:
    """pi / 2 * 2**_PRECISION, from the series 1 + 1/3 + (1 * 2)/(3 * 5) + ..."""
    total, term, k = 0, 1 << _PRECISION, 0
    while term:
        total, k = total + term, k + 1
        term = term * k // (2 * k + 1)
    return total
