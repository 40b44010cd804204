"""The exponential, as 2**n * e**r with |r| at most ln(2) / 2, and the functions built on it.

Every clamp here has its bound first, which lets NaN through.
"""

import math

from lanewise.core.dtypes import f32, f64
from lanewise.lang.arithmetic import absolute, at_least, at_most, ldexp, multiply_add, rint, select
from lanewise.lang.conversion import bitcast
from lanewise.lang.elementary.bits import (
    as_bits,
    exponent_bias,
    flip_sign,
    fraction_bits,
    nearest_multiple,
    polynomial,
)
from lanewise.lang.elementary.coefficients import (
    ERF,
    EXP,
    EXP2,
    FALLING_EXP,
    NORMAL_TAIL,
    PLAIN_EXP,
)
from lanewise.lang.ir import Value

# ln 2 in two parts. The first is short enough that its product with an exponent is exact.
LN2_HIGH = {f32: 0.693359375, f64: float.fromhex("0x1.62e42feep-1")}
LN2_LOW = {f32: math.log(2) - 0.693359375, f64: float.fromhex("0x1.a39ef35793c76p-33")}
# Beyond these, e**x is 0 or infinite.
EXP_LIMIT = {f32: 105, f64: 750}


def exp(x: Value) -> Value:
    """e**x."""
    limit = EXP_LIMIT[x.dtype]
    n, _, r = _reduced(at_most(limit, at_least(-limit, x)))
    return ldexp(polynomial(r, PLAIN_EXP), n)


def exp_of_sum(high: Value, low: Value) -> Value:
    """e**(high + low), for a small `low` that the sum would round, and `high` within the limit."""
    n, _ = nearest_multiple(high + low, math.log(2))
    r = multiply_add(n, -LN2_HIGH[n.dtype], high) + multiply_add(n, -LN2_LOW[n.dtype], low)
    return ldexp(1 + multiply_add(r * r, polynomial(r, EXP), r), n)


def negative_exp2(x: Value) -> Value:
    """2**x for an `x` that is not positive, in little more than half the steps of `exp`."""
    return _exp2(at_least(-EXP_LIMIT[x.dtype] / math.log(2), x))


def sigmoid_divisor(x: Value) -> Value:
    """1 + e**-x. No tiny power counts here, so 2**n is a single float, infinite at the bound."""
    bounded = at_most(40, at_least(-89 if x.dtype is f32 else -710, x))
    n, exponent = nearest_multiple(bounded, -math.log(2), exponent_bias(x.dtype))
    r = multiply_add(n, LN2_LOW[x.dtype], multiply_add(n, LN2_HIGH[x.dtype], bounded))
    scale = bitcast(exponent << fraction_bits(x.dtype), x.dtype)
    return multiply_add(polynomial(r, FALLING_EXP), scale, 1)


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


def normal_cdf(x: Value) -> Value:
    """(1 + erf(x / sqrt(2))) / 2, to within a unit in the last place of 1."""
    size = absolute(x)
    tail = select(size > (5.5 if x.dtype is f32 else 8.5), 0, _exp2(polynomial(size, NORMAL_TAIL)))
    return select(x < 0, tail, 1 - tail)


def _exp2(x: Value) -> Value:
    n = rint(x)
    return ldexp(polynomial(x - n, EXP2), n)


def _reduced(x: Value, offset: int = 0) -> tuple[Value, Value, Value]:
    """n, an integer with n + offset in its low bits, and r."""
    n, bits = nearest_multiple(x, math.log(2), offset)
    return n, bits, multiply_add(n, -LN2_LOW[x.dtype], multiply_add(n, -LN2_HIGH[x.dtype], x))


def _half_expm1(x: Value) -> Value:
    """(e**x - 1) / 2, where 2**(n - 1) is a normal float."""
    _, exponent, r = _reduced(x, exponent_bias(x.dtype) - 1)
    scale = bitcast(exponent << fraction_bits(x.dtype), x.dtype)
    return multiply_add(multiply_add(r * r, polynomial(r, EXP), r), scale, scale - 0.5)
