"""The sine and the cosine."""

import math

from lanewise.lang.arithmetic import absolute, multiply_add, select
from lanewise.lang.control import Variable, when
from lanewise.lang.elementary.angles import NEAR_LIMIT, reduce_far, reduce_near
from lanewise.lang.elementary.bits import as_bits, flip_sign, polynomial
from lanewise.lang.elementary.coefficients import COS, SIN
from lanewise.lang.ir import PORTABLE, Value, constant, lanewise
from lanewise.lang.vectors import first_true


def sin(x: Value) -> Value:
    return flip_sign(_advanced_sine(absolute(x), 0), as_bits(x))


def cos(x: Value) -> Value:
    return _advanced_sine(absolute(x), 1)


def _advanced_sine(x: Value, quarters: int) -> Value:
    """sin(x + quarters * pi / 2), for x that is not negative."""
    r, quadrant = reduce_near(x)
    advance = constant(quarters, quadrant.dtype)
    return lanewise("far_sine", x.dtype, _in_quadrant(r, quadrant + advance), x, advance)


def _far_sine(near: Value, x: Value, quarters: Value) -> Value:
    """`near`, but for the lanes where x is too large for it.

    Formulas cannot branch, so to them this is one operation. In a kernel it is skipped unless a
    lane needs it, which makes ordinary angles four times as fast and changes no result.
    """
    is_far = (x > NEAR_LIMIT[x.dtype]) & (x < math.inf)
    result = Variable(near)
    with when(is_far if x.lanes == 1 else first_true(is_far) < x.lanes):
        r, quadrant = reduce_far(x)
        result.value = select(is_far, _in_quadrant(r, quadrant + quarters), near)
    return result.value


PORTABLE["far_sine"] = _far_sine


def _in_quadrant(r: Value, quadrant: Value) -> Value:
    """sin(r + quadrant * pi / 2)."""
    square = r * r
    sine = multiply_add(r * square, polynomial(square, SIN), r)
    cosine = multiply_add(square, polynomial(square, COS), 1)
    last = r.dtype.bits - 1
    return flip_sign(select(quadrant << last < 0, cosine, sine), quadrant << last - 1)
