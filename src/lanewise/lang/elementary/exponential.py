"""The exponential, as 2**n * e**r with |r| at most ln(2) / 2, and the functions built on it.

Every clamp here has its bound first, which lets NaN through.
"""

import math

from lanewise.core.dtypes import f32, f64
from lanewise.lang.arithmetic import absolute, at_least, at_most, multiply_add
from lanewise.lang.conversion import bitcast
from lanewise.lang.elementary.bits import (
    as_bits,
    exponent_bias,
    flip_sign,
    fraction_bits,
    nearest_multiple,
    polynomial,
)
from lanewise.lang.elementary.coefficients import ERF, EXP
from lanewise.lang.ir import Value

# ln 2 in two parts. The first is short enough that its product with an exponent is exact.
LN2_HIGH = {f32: 0.693359375, f64: float.fromhex("0x1.62e42feep-1")}
LN2_LOW = {f32: math.log(2) - 0.693359375, f64: float.fromhex("0x1.a39ef35793c76p-33")}
# Beyond these, e**x is 0 or infinite.
EXP_LIMIT = {f32: 105, f64: 750}


def exp(x: Value) -> Value:
    """e**x."""
    limit = EXP_LIMIT[x.dtype]
    x = at_most(limit, at_least(-limit, x))
    return _scaled(*_reduced(x, 2 * exponent_bias(x.dtype)))


def exp_of_sum(high: Value, low: Value) -> Value:
    """e**(high + low), for a small `low` that the sum would round, and `high` within the limit."""
    n, exponent = nearest_multiple(high + low, math.log(2), 2 * exponent_bias(high.dtype))
    high, low = multiply_add(n, -LN2_HIGH[n.dtype], high), multiply_add(n, -LN2_LOW[n.dtype], low)
    r = high + low
    return _scaled(high + multiply_add(r * r, polynomial(r, EXP), low), exponent)


def expm1(x: Value) -> Value:
    """e**x - 1, with all its digits near 0."""
    return 2 * _half_expm1(at_most(89 if x.dtype is f32 else 710, at_least(-40, x)))


def tanh(x: Value) -> Value:
    half = _half_expm1(2 * at_most(20, absolute(x)))
    return flip_sign(half / (half + 1), as_bits(x))


def erf(x: Value) -> Value:
    """1 - e**-t for a polynomial t(x): one formula that is accurate both near 0 and near 1."""
    size = at_most(4 if x.dtype is f32 else 6, absolute(x))
    t = multiply_add(size, polynomial(size, ERF), size)
    return flip_sign(absolute(2 * _half_expm1(-t)), as_bits(x))


def _reduced(x: Value, offset: int) -> tuple[Value, Value]:
    """e**r - 1, and n + offset in the low bits of an integer."""
    n, exponent = nearest_multiple(x, math.log(2), offset)
    r = multiply_add(n, -LN2_LOW[x.dtype], multiply_add(n, -LN2_HIGH[x.dtype], x))
    return multiply_add(r * r, polynomial(r, EXP), r), exponent


def _scaled(excess: Value, exponent: Value) -> Value:
    """(1 + excess) * 2**n, where `exponent` holds n plus twice the bias.

    It takes two factors, since 2**n alone would overflow or vanish before the result does.
    """
    dtype, fraction = excess.dtype, fraction_bits(excess.dtype)
    first = exponent >> 1 << fraction
    one, other = bitcast(first, dtype), bitcast((exponent << fraction) - first, dtype)
    return multiply_add(excess, one, one) * other


def _half_expm1(x: Value) -> Value:
    """(e**x - 1) / 2, where 2**(n - 1) is a normal float."""
    excess, exponent = _reduced(x, exponent_bias(x.dtype) - 1)
    scale = bitcast(exponent << fraction_bits(x.dtype), x.dtype)
    return multiply_add(excess, scale, scale - 0.5)
