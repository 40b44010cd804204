"""The length and the angle of a gradient, as formulas that several operators share."""

import math

from lanewise import lang
from lanewise.core.dtypes import f32, i16, i32, i64, u8, unsigned
from lanewise.lang import Value, convert, select
from lanewise.lang.elementary.bits import nearest_multiple

# Minimax fits of atan(t) / t in t**2, for t from 0 to 1, with the constant term first. Their
# relative errors are 4.4e-6 and 1e-7.
_COARSE_ATAN = (0.99999565, -0.33299458, 0.19563568, -0.12123828, 0.057476282, -0.013480008)
_FINE_ATAN = (
    *(0.9999999, -0.3333199, 0.19969723, -0.14019471),
    *(0.09914262, -0.059485894, 0.024252007, -0.0046931533),
)


def l1_norm(dx: Value, dy: Value) -> Value:
    """|dx| + |dy|. Integers saturate."""
    if dx.dtype.is_float:
        return lang.absolute(dx) + lang.absolute(dy)
    return lang.saturate(lang.saturating_add(lang.absolute(dx), lang.absolute(dy)), dx.dtype)


def l2_norm(dx: Value, dy: Value) -> Value:
    """sqrt(dx**2 + dy**2). For int16 and int32 it is the nearest integer, and saturates."""
    if dx.dtype.is_float:
        return lang.sqrt(dx * dx + dy * dy)
    wide = i32 if dx.dtype is i16 else i64
    x, y = convert(dx, wide), convert(dy, wide)
    square = lang.bitcast(x * x + y * y, unsigned(wide))
    square = lang.bitcast(lang.at_most(square, dx.dtype.highest**2), wide)
    root = convert(lang.sqrt(convert(square, f32)), wide)
    if wide is i64:  # A float32 lacks the last digits, which one of Newton's steps finds.
        root = lang.at_least(root, 1)
        step = convert(square - root * root, f32) / convert(2 * root, f32)
        root += convert(convert(lang.floor(step), i32), wide)
    # This is the nearest integer or the one below, however the target rounds a square root.
    return convert(select(square > root * root + root, root + 1, root), dx.dtype)


def angle(dx: Value, dy: Value, turn: float = math.tau, signed: bool = True) -> Value:
    """atan2(dy, dx) as float32, in units of which `turn` make a circle.

    A negative angle gains a turn, or half of one unless it is `signed`.
    """
    is_float, x, y = dx.dtype.is_float, convert(dx, f32), convert(dy, f32)
    across, down = lang.absolute(x), lang.absolute(y)
    is_steep = down > across
    if is_float:
        low, high = select(is_steep, across, down), select(is_steep, down, across)
        slope = select(low == high, convert(high != 0, f32), low / high)  # Both may be infinite.
    else:
        slope = lang.at_most(across, down) / lang.at_least(lang.at_least(across, down), 1)
    *terms, last = (c * turn / math.tau for c in (_FINE_ATAN if is_float else _COARSE_ATAN))
    total, square = lang.constant(last, f32), slope * slope
    for term in reversed(terms):
        # Only some targets fuse the two steps, and integer results must be the same on all.
        total = lang.multiply_add(total, square, term) if is_float else total * square + term
    total *= slope
    total = select(is_steep, turn / 4 - total, total)
    total = select(x < 0, turn / 2 - total, total)
    return select(y < 0, (turn if signed else turn / 2) - total, total)


def phase_byte(dx: Value, dy: Value, signed: bool) -> Value:
    """The nearest of 256 steps around the circle if `signed`, else of the degrees 0 to 180."""
    steps = angle(dx, dy, 256 if signed else 360, signed)
    return convert(nearest_multiple(steps, 1)[1], u8)
