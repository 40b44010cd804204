"""Weighted sums of pixels: the types that hold them exactly, and the way back to a pixel."""

import functools
import math
from collections.abc import Sequence
from operator import add

from lanewise import lang
from lanewise.core.dtypes import DType, f32, i32, integer
from lanewise.core.errors import invalid
from lanewise.lang import Value, convert

# Truncation must not take a sum of equal pixels that is a few roundings short to the next lower.
_NUDGE = 1 + 2.0**-21
_WHOLE = 1.5 * 2**23  # Added to a float32, this leaves the nearest integer in the low bits.


def holding(dtype: DType, weight: int, is_signed: bool = False) -> DType:
    """The narrowest type for sums of pixels whose weights come to `weight`, with room to round."""
    if dtype.is_float:
        return dtype
    most = (dtype.highest + 1 + dtype.is_signed) * weight - 1
    types = [integer(size, is_signed or dtype.is_signed) for size in (2, 4, 8)]
    if most > types[-1].highest:
        raise invalid("size", "is too large", f"one whose sums of {dtype} fit in 64 bits")
    return next(wide for wide in types if most <= wide.highest)


def weighted(pixels: Sequence[Value], weights: Sequence[int], dtype: DType) -> Value:
    """The sum in `dtype`. Pixels whose weights differ only in sign share a multiplication."""
    terms = []
    for size in sorted({abs(weight) for weight in weights} - {0}):
        signed = [(convert(x, dtype), w) for x, w in zip(pixels, weights) if abs(w) == size]
        (total, first), *rest = sorted(signed, key=lambda pair: -pair[1])
        for x, weight in rest:
            total = total + x if weight == first else total - x
        terms.append(total if first == 1 else total * first)
    return functools.reduce(add, terms)


def binomial(size: int) -> list[int]:
    """A row of Pascal's triangle."""
    return [math.comb(size - 1, k) for k in range(size)]


def divided(total: Value, divisor: int, dtype: DType, rounding: str) -> Value:
    """A mean as a pixel. Halves go away from zero."""
    if dtype.is_float:
        return total * (1 / divisor)
    if rounding == "nearest":
        half = lang.constant(divisor // 2, total.dtype)
        total += lang.select(total < 0, -half, half) if total.dtype.is_signed else half
    return convert(total / divisor, dtype)


def as_pixel(x: Value, dtype: DType, rounding: str, may_overshoot: bool = False) -> Value:
    """A float32 as a pixel of up to 16 bits, or a float. To "nearest", halves go to even."""
    if not dtype.is_integer:
        return convert(x, dtype)
    assert x.dtype is f32
    if rounding != "nearest":
        x = lang.floor(x + 0.5) if rounding == "half_up" else x * _NUDGE
    x = lang.clamp(x, dtype.lowest, dtype.highest) if may_overshoot else x
    return convert(lang.bitcast(x + _WHOLE, i32) if rounding == "nearest" else x, dtype)
