"""RGB, grey and YUV as affine maps of each other, and how a row of such a map is computed."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from operator import add
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType, f32, i16, u8, u16
from lanewise.lang import Value, convert
from lanewise.ops.vision.sums import as_pixel, divided, holding

STANDARDS = {"bt709": ("0.2126", "0.0722"), "bt601": ("0.299", "0.114")}
"""The shares of red and of blue in luma."""
RANGES = ("full", "limited")

# Only sums from YUV go under zero. Their luma, and the rest of them, each stay within 512.
_SIGNED_FRACTION = 6


class Affine(NamedTuple):
    """`offset` plus a weighted sum of components. It is exact, so what cancels costs nothing."""

    weights: dict[str, Fraction]
    offset: Fraction = Fraction(0)

    @staticmethod
    def of(letter: str) -> "Affine":
        return Affine({letter: Fraction(1)})

    def bounds(self, highest: int) -> tuple[Fraction, Fraction]:
        """Its lowest and highest value, for components from 0 to `highest`."""
        ends = [weight * highest for weight in self.weights.values()]
        down, up = sum(k for k in ends if k < 0), sum(k for k in ends if k > 0)
        return self.offset + down, self.offset + up


def _mix(*terms: tuple[Fraction | int, Affine], offset: Fraction | int = 0) -> Affine:
    letters = dict.fromkeys(letter for _, x in terms for letter in x.weights)
    weights = {c: Fraction(sum(k * x.weights.get(c, 0) for k, x in terms)) for c in letters}
    total = Fraction(offset + sum(k * x.offset for k, x in terms))
    return Affine({c: weight for c, weight in weights.items() if weight}, total)


def white(dtype: DType) -> int:
    return 1 if dtype.is_float else int(dtype.highest)


def matrix(source: str, dtype: DType, standard: str, range: str) -> dict[str, Affine]:
    """Each of r, g, b, l (grey), y, u and v in terms of the components of the model `source`."""
    red, blue = map(Fraction, STANDARDS[standard])
    green = 1 - red - blue
    code = Fraction(1, 255) if dtype.is_float else Fraction(1 << (dtype.bits - 8))
    middle = Fraction(1, 2) if dtype.is_float else 128 * code
    black, luma_gain, chroma_gain = Fraction(0), Fraction(1), Fraction(1)
    if range == "limited":
        black = 16 * code
        luma_gain, chroma_gain = 219 * code / white(dtype), 224 * code / white(dtype)
    u_gain, v_gain = chroma_gain / (2 - 2 * blue), chroma_gain / (2 - 2 * red)

    if source == "yuv":
        y, u, v = map(Affine.of, source)
        gray = _mix((1 / luma_gain, y), offset=-black / luma_gain)
        r = _mix((1, gray), (1 / v_gain, v), offset=-middle / v_gain)
        b = _mix((1, gray), (1 / u_gain, u), offset=-middle / u_gain)
        g = _mix((1 / green, gray), (-red / green, r), (-blue / green, b))
    else:
        r, g, b = map(Affine.of, "lll" if source == "l" else source)
    gray = _mix((red, r), (green, g), (blue, b))
    y = _mix((luma_gain, gray), offset=black)
    u = _mix((u_gain, b), (-u_gain, gray), offset=middle)
    v = _mix((v_gain, r), (-v_gain, gray), offset=middle)
    return dict(zip("rgblyuv", (r, g, b, gray, y, u, v)))


Samples = dict[str, list[list[Value]]]
"""For each component, the rows of its values in a block of pixels."""


def evaluate(row: Affine, samples: Samples, dtype: DType, rounding: str) -> Value:
    """What `row` makes of the mean of a block, rounded once.

    Toward zero it follows ACL: each pixel is truncated, then pairs side by side are averaged with
    halves going up, and then their results with halves going down.
    """
    if not row.weights:
        return lang.constant(float(row.offset) if dtype.is_float else int(row.offset), dtype)
    if rounding == "nearest" or dtype.is_float:
        flat = {c: [x for line in samples[c] for x in line] for c in row.weights}
        return _applied(row, flat, dtype, "nearest")

    def pixel(values: Sequence[Value]) -> Value:
        return _applied(row, {c: [x] for c, x in zip(row.weights, values)}, dtype, rounding)

    lines = zip(*(samples[c] for c in row.weights))
    return _mean([_mean([pixel(x) for x in zip(*line)]) for line in lines], rounding)


def _applied(row: Affine, values: dict[str, list[Value]], dtype: DType, rounding: str) -> Value:
    if row == Affine.of(first := next(iter(row.weights))):
        return _mean(values[first])
    if dtype is u8 and rounding == "nearest":
        return _in_fixed_point(row, values)
    return _in_floats(row, values, dtype, rounding)


def _total(values: Sequence[Value], dtype: DType) -> Value:
    return functools.reduce(add, (convert(x, dtype) for x in values))


def _mean(values: Sequence[Value], rounding: str = "nearest") -> Value:
    dtype, count = values[0].dtype, len(values)
    if count == 1:
        return values[0]
    return divided(_total(values, holding(dtype, count)), count, dtype, rounding)


def _in_floats(row: Affine, values: dict[str, list[Value]], dtype: DType, rounding: str) -> Value:
    terms = [_total(values[c], f32) * float(k / len(values[c])) for c, k in row.weights.items()]
    # Where terms cancel, as they do for grey, a sum may fall just short of a whole number.
    offset = float(row.offset) + white(dtype) * 2**-20 * (rounding == "toward_zero")
    total = functools.reduce(add, terms)
    low, high = row.bounds(white(dtype))
    may_overshoot = low < 0 or high > white(dtype)
    return as_pixel(total + offset if offset else total, dtype, rounding, may_overshoot)


def _in_fixed_point(row: Affine, values: dict[str, list[Value]]) -> Value:
    """Bytes in 16-bit lanes, with as many bits of fraction as the range of the sum leaves."""
    low, high = row.bounds(255)
    bits = 16 - math.ceil(high).bit_length() if low >= 0 else _SIGNED_FRACTION
    terms, offset = [], (row.offset + Fraction(1, 2)) * 2**bits - Fraction(1, 2)
    for letter, weight in row.weights.items():
        term, loss = _scaled(values[letter], abs(weight) * 2**bits)
        terms.append(term if weight > 0 else -term)
        offset += loss if weight > 0 else -loss
    first, rest = terms[0], sum(terms[1:], lang.constant(round(offset) % 2**16, u16))
    if low >= 0:
        return lang.saturate((first + rest) >> bits, u8)
    return lang.saturate(lang.saturating_add(convert(first, i16), convert(rest, i16)) >> bits, u8)


def _scaled(values: Sequence[Value], gain: Fraction) -> tuple[Value, Fraction]:
    """The mean of some bytes times `gain`, and how far short of that a middling one falls."""
    total = _total(values, u16)
    if (gain / len(values)).denominator == 1:
        return total * int(gain / len(values)), Fraction(0)
    factor = round(gain * 256)
    loss = Fraction(1, 2) + 128 * (gain - Fraction(factor, 256))
    return lang.multiply_high(total * (256 // len(values)), factor), loss
