"""Logarithms."""

import math

from lanewise.lang.arithmetic import absolute, floor, select
from lanewise.lang.conversion import bitcast, convert
from lanewise.lang.elementary.bits import as_bits, fraction_bits, polynomial
from lanewise.lang.elementary.exponential import exp
from lanewise.lang.ir import Value, constant


def log(x: Value) -> Value:
    fraction = fraction_bits(x.dtype)
    n = as_bits(x) - as_bits(constant(math.sqrt(0.5), x.dtype)) >> fraction
    m = bitcast(as_bits(x) - (n << fraction), x.dtype)
    s = (m - 1) / (m + 1)
    series = polynomial(s * s, [2 / (2 * k + 1) for k in range(11)])
    return select(x == 0, -math.inf, convert(n, x.dtype) * math.log(2) + s * series)


def power(x: Value, y: Value) -> Value:
    size = select(y == 0, 1, exp(y * log(absolute(x))))
    signed = select(floor(y * 0.5) * 2 == y, size, -size)
    return select(x < 0, select(floor(y) == y, signed, math.nan), size)
