"""The value of an image between its pixels: which pixels a position reads, and how they blend.

Everything here serves any number of lanes, and fuses no multiplication with an addition, so that
all targets agree.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType, f32, i16, i32, u8
from lanewise.lang import Value, at_least, at_most, bitcast, clamp, convert, select
from lanewise.schedules.lanes import zeros

_BYTE_BITS = 14  # Bytes blend across as integers, by weights that fit an int16.


class Spot(NamedTuple):
    """Where a position lies along one axis. Its taps are always inside the image."""

    first: Value
    fraction: Value
    """The weight of the second tap."""
    cover: Value
    """The share of the result that comes from the image, and not from a constant border."""


class Sampling(NamedTuple):
    """The steps from a position to a pixel, in their order."""

    dtype: DType
    channels: int
    is_bilinear: bool
    border: str
    truncates: bool

    @property
    def side(self) -> int:
        """The taps along each axis."""
        return 1 + self.is_bilinear

    @property
    def pixel_bytes(self) -> int:
        return self.channels * self.dtype.itemsize

    @property
    def _bits(self) -> int:
        """Until they are rounded, blends are too large by 2 to this power."""
        return _BYTE_BITS if self.dtype is u8 and self.is_bilinear else 0

    def locate(self, position: Value, extent: Value) -> Spot:
        size = convert(extent, f32)
        if not self.is_bilinear:
            position = lang.floor(position) if self.truncates else lang.rint(position)
        if self.border in ("reflect", "symmetric"):
            # A mirrored image repeats, so the position moves to the period around its first edge.
            repeats = int(self.border == "symmetric")
            period = at_least(2 * (size + (repeats - 1)), 1)
            position -= lang.rint((position + repeats / 2) * (1 / period)) * period
            position = at_least(position, -repeats - position)
        inside = clamp(position, 0, size - 1)
        first = convert(inside, i32)
        if self.is_bilinear:
            first = at_most(first, convert(at_least(extent - 2, 0), i32))
            cover = at_least(1 - lang.absolute(position - inside), 0)
        else:
            cover = convert(position == inside, f32)
        return Spot(first, inside - convert(first, f32), cover)

    def cover(self, x: Value, y: Value) -> Value:
        """A pixel's cover, from those along both axes."""
        return x * y if self.is_bilinear else convert((x > 0) & (y > 0), f32)

    def weight(self, fraction: Value) -> Value:
        """What `across` takes. For bytes, that is the left and the right weight in one word."""
        if not self._bits:
            return fraction
        right = _nearest_integer(fraction, self._bits)
        return right * 0xFFFF + (1 << self._bits)

    def across(self, taps: Callable[[Sequence[int]], Value], weight: Value) -> Value:
        """Blend one row's taps. `taps` gives each lane's left (0) or right (1) one, or both."""
        if not self.is_bilinear:
            return taps([0])
        if not self._bits:
            return self._between(convert(taps([0]), f32), convert(taps([1]), f32), weight)
        factor = i16 if weight.lanes > 1 else i32  # Only vectors have a product of pairs.
        pairs = (convert(x, factor) for x in (taps([0, 1]), lang.split(weight, i16)))
        return convert(lang.dot(zeros(i32, weight.lanes), *pairs), f32)

    def down(self, rows: Sequence[Value], fraction: Value) -> Value:
        return self._between(rows[0], rows[1], fraction) if self.is_bilinear else rows[0]

    def faded(self, blend: Value, cover: Value, value: Value) -> Value:
        """Mix in the `value` of a constant border."""
        if not self.is_bilinear:
            return select(cover > 0, blend, value)
        outside = convert(value, f32) * (1 << self._bits)
        # Selecting keeps a NaN on one side of the edge from spreading over the other.
        mixed = select(cover > 0, self._between(outside, blend, cover), outside)
        return select(cover < 1, mixed, blend)

    def rounded(self, blend: Value) -> Value:
        if not self.is_bilinear or self.dtype.is_float:
            return blend
        if self.truncates:
            return convert(convert(blend, i32) >> self._bits, self.dtype)
        return convert(_nearest_integer(blend, -self._bits), self.dtype)

    def _between(self, a: Value, b: Value, weight: Value) -> Value:
        """Integers must stay level where they are equal, and floats be exact at both ends."""
        if self.dtype.is_integer:
            return a + (b - a) * weight
        # An infinity must not spread through a weight of 0.
        return select(weight == 1, 0, a * (1 - weight)) + select(weight == 0, 0, b * weight)


def _nearest_integer(x: Value, bits: int) -> Value:
    """Round x * 2**bits, which a sum with a large float leaves in its low bits."""
    large = lang.constant(2.0 ** (23 - bits), f32)
    return bitcast(x + large, i32) - bitcast(large, i32)
