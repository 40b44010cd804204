"""The exact remainder of two floats."""

import math

from lanewise.lang.arithmetic import absolute, at_least, select
from lanewise.lang.conversion import bitcast, convert
from lanewise.lang.elementary.bits import as_bits, copy_sign, exponent_bias, fraction_bits
from lanewise.lang.ir import Value, constant


def fmod(x: Value, y: Value) -> Value:
    """x - trunc(x / y) * y without any rounding, as in C.

    With x = a * 2**i and y = b * 2**j for integers a and b, it is (a * 2**(i - j) mod b) * 2**j.
    Repeated squaring reaches that power in a fixed number of steps, where long division loops.
    """
    dtype, fraction = x.dtype, fraction_bits(x.dtype)
    (a, i), (b, j) = _fields(x), _fields(y)
    inverse, gap = 1 / convert(at_least(b, 1), dtype), at_least(i - j, 0)

    def reduced(n: Value, estimate: Value | None = None) -> Value:
        """`n` less a multiple of b near `estimate`. It may have wrapped, if the result fits."""
        estimate = convert(n, dtype) if estimate is None else estimate
        return n - convert(estimate * inverse, n.dtype) * b

    def product(p: Value, q: Value) -> Value:
        return reduced(reduced(p * q, convert(p, dtype) * convert(q, dtype)))

    squarings = exponent_bias(dtype).bit_length() - 3  # The top four bits of the gap are a shift.
    power = reduced(constant(1, gap.dtype) << (gap >> squarings))
    for bit in reversed(range(squarings)):
        power = product(power, power << (gap >> bit & 1))
    rest = product(a, power)
    rest += select(rest < 0, b, 0)
    rest += select(rest < 0, b, select(rest >= b, -b, 0))
    size = convert(rest, dtype) * 2.0**-fraction * bitcast(j << fraction, dtype)
    defined = (absolute(x) < math.inf) & (absolute(y) > 0)
    return select(defined, select(i < j, x, copy_sign(size, x)), math.nan)


def _fields(x: Value) -> tuple[Value, Value]:
    """The significand of |x| as an integer, and its biased exponent."""
    bits, fraction = as_bits(absolute(x)), fraction_bits(x.dtype)
    exponent = at_least(bits >> fraction, 1)
    return bits - (exponent - 1 << fraction), exponent
