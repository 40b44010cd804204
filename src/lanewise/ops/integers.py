"""Integer formulas that are exact over the whole range of a type, and never trap."""

from lanewise import lang
from lanewise.core.dtypes import DType, f32, i32, integer, u16, u32, unsigned
from lanewise.lang import Value, bitcast, convert, select


def widened(x: Value) -> Value:
    """`x` in twice the bits, where a product fits."""
    return convert(x, integer(2 * x.dtype.itemsize, x.dtype.is_signed))


def saturating_multiply(a: Value, b: Value) -> Value:
    dtype = a.dtype
    if dtype.bits < 64:
        return lang.saturate(widened(a) * widened(b), dtype)
    p, q = lang.absolute(a), lang.absolute(b)
    small, large = lang.minimum(p, q), lang.maximum(p, q)
    upper = small * (large >> 32) + (small * (large & 0xFFFFFFFF) >> 32)
    too_large = (small >> 32 != 0) | (upper >> (32 - dtype.is_signed) != 0)
    limit = select((a < 0) ^ (b < 0), lang.constant(dtype.lowest, dtype), dtype.highest)
    return select(too_large, limit, a * b)


def rounded_shift(x: Value, count: Value, rounding: str) -> Value:
    """x / 2**count, to "nearest" (halves to even) or "toward_zero". `count` is under the width."""
    mask = (lang.constant(1, x.dtype) << count) - 1
    whole, rest = x >> count, x & mask
    if rounding == "toward_zero":
        return whole + convert((x < 0) & (rest != 0), x.dtype)
    return whole + convert(rest > (mask >> 1) + (~whole & mask & 1), x.dtype)


def floor_quotient(a: Value, b: Value, wrap: bool = True) -> Value:
    """floor(a / b), and 0 where `b` is 0. Only the lowest value over -1 can overflow.

    Vector units divide only floats, so all but the widest types go through float32.
    """
    dtype = a.dtype
    if dtype.bits <= 16:
        # The half keeps the quotient clear of whole numbers, so no rounding carries it across one.
        p, q = convert(a, f32), convert(b, f32)
        ratio = (p + select(q < 0, lang.constant(-0.5, f32), 0.5)) * select(q == 0, 0, 1 / q)
        return (convert if wrap else lang.saturate)(convert(lang.floor(ratio), i32), dtype)
    dividend, divisor = lang.absolute(a), lang.at_least(lang.absolute(b), 1)
    size = dividend / divisor if dtype.bits == 64 else _quotient32(dividend, divisor)
    if dtype.is_signed:
        below = -bitcast(size, dtype) - convert(size * divisor != dividend, dtype)
        above = bitcast(size, dtype) if wrap else lang.saturate(size, dtype)
        size = select(a ^ b < 0, below, above)
    return select(b == 0, 0, size)


def _quotient32(a: Value, b: Value) -> Value:
    """a / b in uint32, from two estimates that are never too high. Together they lack at most 1."""
    inverse = (1 - 2**-20) / convert(b, f32)
    first = convert(convert(a, f32) * inverse, u32)
    rest = a - first * b
    second = convert(convert(convert(rest, f32) * inverse, i32), u32)
    return first + second + convert(rest - second * b >= b, u32)


def inverse_of(divisor: int, dtype: DType) -> tuple[int, int] | None:
    """The factor and the shift for `quotient_by_inverse`, where that is the quicker way."""
    if not 2 <= divisor <= dtype.highest or not (dtype.bits == 8 or dtype is i32):
        return None
    shift = 16 if dtype.bits == 8 else 31 + (divisor - 1).bit_length()
    return -(-(1 << shift) // divisor), shift


def quotient_by_inverse(a: Value, factor: Value, shift: Value) -> Value:
    """floor(a / divisor). The factor is rounded up by too little to carry any quotient over."""
    sign = a >> a.dtype.bits - 1 if a.dtype.is_signed else 0  # floor(a / d) is ~(~a / d).
    size = bitcast(a ^ sign, unsigned(a.dtype))
    if a.dtype.bits == 8:  # A constant shift makes it the upper half of a 16-bit product.
        product = convert(size, u32) * convert(convert(factor, u16), u32)
        return convert(product >> 16, a.dtype) ^ sign
    return convert(widened(size) * widened(factor) >> widened(shift), a.dtype) ^ sign


def floor_remainder(a: Value, b: Value) -> Value:
    """What `floor_quotient` leaves. It has the sign of `b`, and is 0 where `b` is 0."""
    return select(b == 0, 0, a - floor_quotient(a, b) * b)


def integer_power(base: Value, exponent: Value, wrap: bool) -> Value:
    """base ** exponent, by squaring. A negative exponent truncates: 0 unless |base| is 1."""
    dtype, count = base.dtype, bitcast(exponent, unsigned(base.dtype))
    times, steps = Value.__mul__ if wrap else saturating_multiply, dtype.bits
    if not wrap:  # A base that grows saturates by the power `bits`; beyond, only parity matters.
        count = lang.at_most(count, dtype.bits | count & 1)
        steps = dtype.bits.bit_length()
    result, square = lang.constant(1, dtype), base
    for bit in range(steps):
        square = times(square, square) if bit else square
        result = select(count >> bit & 1 != 0, times(result, square), result)
    return select((exponent < 0) & (lang.absolute(base) != 1), 0, result)


def shifted_left(x: Value, count: Value) -> Value:
    """A count that is negative, or not under the width, shifts every bit out."""
    bits = x.dtype.bits
    return select(bitcast(count, unsigned(x.dtype)) < bits, x << (count & bits - 1), 0)


def shifted_right(x: Value, count: Value) -> Value:
    """floor(x / 2**count), with the same counts as `shifted_left`."""
    last, size = x.dtype.bits - 1, bitcast(count, unsigned(x.dtype))
    shifted = x >> bitcast(lang.at_most(size, last), x.dtype)
    return shifted if x.dtype.is_signed else select(size > last, 0, shifted)


def saturating_shift(x: Value, count: Value) -> Value:
    """x * 2**count, saturated. `count` is under the width."""
    lowest, highest = (lang.constant(n, x.dtype) for n in (x.dtype.lowest, x.dtype.highest))
    return select(x > highest >> count, highest, lang.at_least(x, lowest >> count) << count)
