"""The sums over a point's window that Lucas-Kanade needs.

`describe` reads the first frame around a point, keeps the window's gradients, and returns the sums
of gx * gx, gx * gy, gy * gy, gx * a and gy * a. `correlate` returns the sums of gx * b, and then of
gy * b, for the second frame at the four whole positions around an estimate. Gradients are Scharr's,
unscaled, and 0 outside the image.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import f32, i32, u32
from lanewise.lang import Index, Pointer, Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, floor_power_of_two, round_up
from lanewise.schedules.borders import fold
from lanewise.schedules.lanes import lane_sums, zeros
from lanewise.schedules.operands import Ref

CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))
"""The (down, right) of the pixels that a bilinear sample blends."""

Around = dict[tuple[int, int], Value]
"""Values by their (down, right)."""


class Frame(NamedTuple):
    """An image whose rows have their channels interleaved, and what lies beyond it."""

    rows: Ref
    height: Value
    width: Value
    channels: int
    border: str
    outside: Value

    def pixel(self, y: Value, x: Value, channel: Index) -> Value:
        row, column = fold(y, self.height, self.border), fold(x, self.width, self.border)
        found = lang.convert(self.rows.element(row, column * self.channels + channel), f32)
        if self.border == "constant":
            return lang.select((row == y) & (column == x), found, self.outside)
        return found


def weighted(weights: Sequence[Value], terms: Sequence[Value]) -> Value:
    total = weights[0] * terms[0]
    for weight, term in zip(weights[1:], terms[1:]):
        total = lang.multiply_add(weight, term, total)
    return total


def _scharr(near: Around) -> tuple[Value, Value]:
    """The gradient at `near[1, 1]`."""
    falling, rising = near[2, 2] - near[0, 0], near[0, 2] - near[2, 0]
    return (
        lang.multiply_add(falling + rising, 3, (near[1, 2] - near[1, 0]) * 10),
        lang.multiply_add(falling - rising, 3, (near[2, 1] - near[0, 1]) * 10),
    )


def _zeros(count: int, lanes: int = 1) -> list[Variable]:
    return [Variable(lang.constant(0, f32), lanes) for _ in range(count)]


def _add_products(sums: Sequence[Variable], factors: Sequence[tuple[Value, Value]]) -> None:
    for total, (p, q) in zip(sums, factors):
        total.value = lang.multiply_add(p, q, total.value)


def _moments(gx: Value, gy: Value, a: Value) -> list[tuple[Value, Value]]:
    return [(gx, gx), (gx, gy), (gy, gy), (gx, a), (gy, a)]


class VectorWindow:
    """On a CPU. The window is copied to one flat run of floats, so its width wastes few lanes."""

    def __init__(self, height: int, width: int, channels: int) -> None:
        self.height, self.width, self.channels = height, width, channels
        self.lanes = lanes = lang.current_target().lanes(f32)
        self.pitch = (width + 3) * channels  # Sampling takes one pixel more, and gradients two.
        margin = round_up(self.pitch, lanes)  # For what `_copy` spills.
        room = (height + 4) * self.pitch + margin + 2 * lanes
        self.pixels, self.samples, self.gx, self.gy = (lang.private(f32, room) for _ in range(4))
        self.rows, self.columns = lang.private(i32, room), lang.private(i32, room)
        self.zero = zeros(f32, lanes)
        for at in lang.loop(0, room - lanes + 1, lanes):
            for buffer in (self.pixels, self.samples):
                (buffer + at).store(self.zero)
            place = lang.iota(i32, lanes) + lang.convert(at, i32)
            (self.rows + at).store(place // self.pitch)
            (self.columns + at).store(place % self.pitch)
        self.pixels += margin

    def describe(self, a: Frame, top: Value, left: Value, weights: Sequence[Value]) -> list[Value]:
        self._copy(a, top - 1, left - 1, self.height + 3, self.width + 3)
        # The last vectors reach past the window, where a spilled NaN would outlast its point.
        (self.pixels + (self.height + 3) * self.pitch).store(self.zero)
        for at in lang.loop(0, (self.height + 2) * self.pitch, self.lanes):
            near = self._around(self.pixels + at, 2)
            (self.samples + at).store(weighted(weights, [*near.values()]))

        def within(places: Pointer, start: Value, length: int, extent: Value, step: int) -> Value:
            first, end = (lang.clamp(n, 0, length) * step for n in (-start, extent - start))
            ahead = lang.bitcast(places.load(self.lanes), u32) - lang.convert(first, u32)
            return ahead < lang.convert(end - first, u32)

        sums = _zeros(5, self.lanes)
        for at in lang.loop(0, self.height * self.pitch, self.lanes):
            counts = within(self.rows + at, top, self.height, a.height, 1)
            counts &= within(self.columns + at, left, self.width, a.width, self.channels)
            near = self._around(self.samples + at, 3)
            gx, gy = (lang.select(counts, gradient, 0) for gradient in _scharr(near))
            (self.gx + at).store(gx)
            (self.gy + at).store(gy)
            _add_products(sums, _moments(gx, gy, near[1, 1]))
        return self._totals(sums)

    def correlate(self, b: Frame, top: Value, left: Value) -> list[Value]:
        self._copy(b, top, left, self.height + 1, self.width + 1)
        sums = _zeros(8, self.lanes)
        for at in lang.loop(0, self.height * self.pitch, self.lanes):
            pixels = [*self._around(self.pixels + at, 2).values()]
            gradients = [(buffer + at).load(self.lanes) for buffer in (self.gx, self.gy)]
            _add_products(sums, [(g, pixel) for g in gradients for pixel in pixels])
        return self._totals(sums)

    def _around(self, place: Pointer, side: int) -> Around:
        return {
            (y, x): (place + (y * self.pitch + x * self.channels)).load(self.lanes)
            for y in range(side)
            for x in range(side)
        }

    def _copy(self, frame: Frame, top: Value, left: Value, height: int, width: int) -> None:
        """Rows are read by vectors from the nearest place where they fit.

        What that spills lands on the columns beyond the image, which are then filled one by one.
        """
        length, start = width * self.channels, lang.clamp(left, 0, frame.width - width)
        lanes, fits = min(self.lanes, floor_power_of_two(length)), start >= 0
        if frame.border == "constant":
            fits &= (top >= 0) & (top + height <= frame.height)
        with lang.when(fits):
            shifted = self.pixels + (start - left) * self.channels
            for y in lang.loop(height):
                row = frame.rows.at(fold(top + y, frame.height, frame.border))
                for at in [*range(0, length - lanes, lanes), length - lanes]:
                    part = lang.convert(row.load(start * self.channels + at, lanes), f32)
                    (shifted + (y * self.pitch + at)).store(part)
        first = lang.select(fits & (left >= 0), width + start - left, 0)
        for x in lang.loop(first, lang.select(fits & (left < 0), -left, width)):
            for y in lang.loop(height):
                for c in range(self.channels):
                    pixel = frame.pixel(top + y, left + x, c)
                    self.pixels[y * self.pitch + x * self.channels + c] = pixel

    def _totals(self, sums: Sequence[Variable]) -> list[Value]:
        vectors, lanes = [total.value for total in sums], self.lanes
        packed = [lane_sums(vectors[i : i + lanes]) for i in range(0, len(sums), lanes)]
        return [lang.take(packed[i // lanes], [i % lanes]) for i in range(len(sums))]


class GroupWindow:
    """On a GPU. The work-items of a group share the window's elements, and all get the sums."""

    def __init__(self, height: int, width: int, channels: int) -> None:
        self.shape, self.size = (height, width, channels), height * width * channels
        self.group = lang.current_target().group_size
        self.turns = ceil_div(self.size, self.group)
        self.gx, self.gy = lang.private(f32, self.turns), lang.private(f32, self.turns)
        self.shared = lang.local(f32, 8 * self.group)

    def describe(self, a: Frame, top: Value, left: Value, weights: Sequence[Value]) -> list[Value]:
        sums = _zeros(5)
        for turn in self._own_turns():
            y, x, channel = self._place(turn, top, left)
            pixels = [[a.pixel(y + i, x + j, channel) for j in range(-1, 3)] for i in range(-1, 3)]
            samples = {
                (i, j): weighted(weights, [pixels[i + down][j + right] for down, right in CORNERS])
                for i in range(3)
                for j in range(3)
            }
            counts = (y >= 0) & (y < a.height) & (x >= 0) & (x < a.width)
            gx, gy = (lang.select(counts, gradient, 0) for gradient in _scharr(samples))
            self.gx[turn], self.gy[turn] = gx, gy
            _add_products(sums, _moments(gx, gy, samples[1, 1]))
        return self._totals(sums)

    def correlate(self, b: Frame, top: Value, left: Value) -> list[Value]:
        sums = _zeros(8)
        for turn in self._own_turns():
            y, x, channel = self._place(turn, top, left)
            pixels = [b.pixel(y + down, x + right, channel) for down, right in CORNERS]
            _add_products(sums, [(g, p) for g in (self.gx[turn], self.gy[turn]) for p in pixels])
        return self._totals(sums)

    def _own_turns(self) -> Iterator[Value]:
        return lang.loop(ceil_div(self.size - lang.item(), self.group))

    def _place(self, turn: Value, top: Value, left: Value) -> tuple[Value, Value, Value]:
        y, x, channel = loops.unravel(turn * self.group + lang.item(), self.shape)
        return top + y, left + x, channel

    def _totals(self, sums: Sequence[Variable]) -> list[Value]:
        """A few items add each sum's terms, and then every item adds what those have found."""
        count, item, helpers = len(sums), lang.item(), min(self.group // 8, 8) or 1
        for i, total in enumerate(sums):
            self.shared[item * count + i] = total.value
        lang.barrier()
        for first in lang.loop(item, count * helpers, self.group):
            [part] = _zeros(1)
            for at in lang.loop(first, count * self.group, count * helpers):
                part.value += self.shared[at]
            self.shared[first] = part.value
        lang.barrier()
        parts = [[self.shared[k * count + i] for k in range(helpers)] for i in range(count)]
        lang.barrier()
        return [sum(terms[1:], terms[0]) for terms in parts]
