"""The exponential function."""

import math

from lanewise.core.dtypes import f32, integer
from lanewise.lang.arithmetic import at_least, at_most, multiply_add
from lanewise.lang.conversion import bitcast
from lanewise.lang.elementary.bits import polynomial
from lanewise.lang.ir import Value, constant

# ln 2 in two parts. The first is short enough that its product with an exponent is exact.
_LN2_HIGH = {32: 0.693359375, 64: float.fromhex("0x1.62e42feep-1")}
_LN2_LOW = {32: math.log(2) - 0.693359375, 64: float.fromhex("0x1.a39ef35793c76p-33")}


def exp(x: Value) -> Value:
    """e**x, as 2**n * e**r with |r| at most ln(2) / 2."""
    limit, fraction, bias, degree = (105, 23, 127, 7) if x.dtype is f32 else (750, 52, 1023, 13)
    whole = integer(x.dtype.itemsize, signed=True)
    x = at_most(limit, at_least(-limit, x))  # In this order, NaN passes through.
    rounder = constant(1.5 * 2.0**fraction, x.dtype)
    shifted = multiply_add(x, 1 / math.log(2), rounder)
    n = shifted - rounder
    r = multiply_add(n, -_LN2_HIGH[whole.bits], x)
    r = multiply_add(n, -_LN2_LOW[whole.bits], r)
    result = polynomial(r, [1 / math.factorial(k) for k in range(degree + 1)])
    # Two factors, since 2**n alone would overflow or vanish before the result does.
    exponent = bitcast(shifted, whole) - bitcast(rounder, whole)
    for part in (exponent >> 1, exponent - (exponent >> 1)):
        result *= bitcast((part + bias) << fraction, x.dtype)
    return result
