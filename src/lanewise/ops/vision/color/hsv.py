"""Hue, saturation and value. Bytes count hue in steps of two degrees, and floats in degrees."""

from lanewise import lang
from lanewise.core.dtypes import f32, u8, u16
from lanewise.lang import Value, convert, select


def from_rgb(letter: str, r: Value, g: Value, b: Value, rounding: str) -> Value:
    """The component "h", "s" or "v". Grey has the hue 0, and black the saturation 0."""
    value = lang.maximum(lang.maximum(r, g), b)
    if letter == "v":
        return value
    spread = value - lang.at_most(lang.at_most(r, g), b)
    is_byte = value.dtype is u8
    wide, sixth = (u16, 30) if is_byte else (f32, 60)
    if letter == "s":
        return _quotient(convert(spread, wide) * (255 if is_byte else 1), value, rounding)

    # The hue leaves that of the strongest primary toward the next one, or the one before it.
    is_red, is_green = r == value, g == value
    after = select(is_red, g, select(is_green, b, r))
    before = select(is_red, b, select(is_green, r, g))
    red = select(g < b, lang.constant(6 * sixth, value.dtype), 0)
    primary = select(is_red, red, select(is_green, lang.constant(2 * sixth, red.dtype), 4 * sixth))
    away = (convert(after, wide) - convert(before, wide)) * sixth
    if is_byte:
        hue = _quotient(away + convert(primary, u16) * convert(spread, u16), spread, rounding)
    else:
        hue = _quotient(away, spread, rounding) + primary
    return select(hue == 6 * sixth, 0, hue)


def _quotient(dividend: Value, divisor: Value, rounding: str) -> Value:
    """In the divisor's type, and 0 for 0 / 0. Halves go up."""
    if divisor.dtype.is_float:
        return select(divisor == 0, 0, dividend / divisor)
    if rounding == "nearest":
        dividend += convert(divisor >> 1, u16)
    # The half keeps the quotient clear of whole numbers, so that no target's last bits matter.
    return convert((convert(dividend, f32) + 0.5) / convert(lang.at_least(divisor, 1), f32), u8)


def to_rgb(letter: str, hue: Value, saturation: Value, value: Value, rounding: str) -> Value:
    """The component "r", "g" or "b". It fades from a sixth of a turn off its hue to a third."""
    if hue.dtype.is_float:
        turns = hue * (1 / 360) - "rgb".index(letter) / 3
        fade = lang.clamp(lang.absolute(turns - lang.rint(turns)) * 6 - 1, 0, 1)
        return value - value * saturation * fade
    hue = lang.at_most(hue, hue - 180)  # Under 180, the difference wraps to something larger.
    away = lang.distance(hue, lang.constant(60 * "rgb".index(letter), u8))
    fade = lang.clamp(lang.at_most(away, 180 - away), 30, 60) - 30
    # value * saturation / 255 * fade / 30 with 7 bits of fraction, from factors that fill 16 bits.
    gain = 2**16 // 30
    spread = convert(value, u16) * convert(saturation, u16)
    spread = lang.multiply_high(spread, lang.constant(round(2**39 / (255 * 30 * gain)), u16))
    loss = lang.multiply_high(spread, convert(fade, u16) * gain)
    return convert((convert(value, u16) * 128 + 63 * (rounding == "nearest") - loss) >> 7, u8)
