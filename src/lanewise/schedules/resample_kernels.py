"""The kernels of the resample schedule. All add the same terms in the same order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, i32, i64, u8, u32
from lanewise.lang import Formula, Index, Pointer, Value, Variable, at_most, convert, loop, select
from lanewise.schedules import loops
from lanewise.schedules.filters import Filter, Weight
from lanewise.schedules.operands import Ref, Uniform
from lanewise.schedules.pad import fold

ROWS = 4  # This many share each load of the columns' taps and weights.
LINE = 2064  # Elements of a row in a strip. Lines a power of two apart would share cache sets.
WEIGHTS = 2 * LINE


@dataclass(frozen=True)
class Resampling:
    filter: Filter
    border: str
    finish: Formula
    """From the type that sums are taken in to that of the output."""

    @property
    def dtype(self) -> DType:
        return self.finish.inputs[0]


@dataclass
class _Job:
    """A resampling, and the arguments of its kernel. Axis 0 is the height, and 1 the width."""

    how: Resampling
    out: Ref
    image: Ref
    value: Uniform
    shape: list[Value]
    extents: list[Value]
    numbers: list[list[Uniform]]
    taps: list[Value]
    share: list[Value]

    def sample(self, axis: int, at: Value) -> tuple[Value, Weight]:
        numbers = [number.value for number in self.numbers[axis]]
        return self.how.filter.sample(convert(at, i32), numbers, self.how.dtype)

    def each_tap(self, axis: int) -> Iterable[Value]:
        fixed = self.how.filter.fixed_taps
        return loop(self.taps[axis]) if fixed is None else map(lang.as_value, range(fixed))

    def place(self, axis: int, index: Value) -> Value:
        """The pixel that is read for one that may lie in the border."""
        return fold(index, self.extents[axis], self.how.border)

    def bordered(self, loaded: Value, index: Value, place: Value) -> Value:
        """What was `loaded` at `place`, or a constant border's value if `index` is elsewhere."""
        value = convert(loaded, self.how.dtype)
        if self.how.border != "constant":
            return value
        return select(index == place, value, convert(self.value.value, self.how.dtype))

    def add(self, total: Value | None, value: Value, weight: Value) -> Value:
        if self.how.filter.fixed_taps == 1:
            return value
        more = value * weight if total is None else lang.multiply_add(value, weight, total)
        if not self.image.pointer.dtype.is_float:
            return more
        # An infinity must not spread through a weight of 0.
        return select(weight == 0, 0 if total is None else total, more)

    def total(self, terms: Iterable[tuple[Value, Value]], start: Value | None = None) -> Value:
        """Add up values with their weights."""
        for value, weight in terms:
            start = self.add(start, value, weight)
        assert start is not None
        return start

    def column(self, batch: Value, y: Value, x: Value, channel: Index, lanes: int) -> Value:
        """Some channels of source column `x`, filtered for output row `y`."""
        (top, weight), inside = self.sample(0, y), self.place(1, x)
        total = Variable(lang.constant(0, self.how.dtype), lanes)
        for tap in self.each_tap(0):
            row = convert(top, i64) + tap
            place = self.place(0, row)
            loaded = self.image.at(batch, place, inside).load(channel, lanes)
            value = lang.splat(self.bordered(loaded, row, place), lanes)
            total.value = self.add(total.value, value, weight(convert(tap, i32)))
        return self.bordered(total.value, x, inside)


def by_pixels(how: Resampling, lanes: int, **arguments: Any) -> None:
    """A vector holds channels of one pixel."""
    job = _Job(how, **arguments)

    def compute(batch: Value, y: Value, x: Value, channel: Value) -> None:
        (left, weight), total = job.sample(1, x), Variable(lang.constant(0, how.dtype), lanes)
        for tap in job.each_tap(1):
            value = job.column(batch, y, convert(left, i64) + tap, channel, lanes)
            total.value = job.add(total.value, value, weight(convert(tap, i32)))
        job.out.at(batch, y, x).store(channel, how.finish(total.value))

    if lang.current_target().is_gpu:
        for index in loops.own_element(job.shape):
            compute(*index)
        return
    for (batch, top), height, first, end in loops.row_blocks(job.shape[:-1], job.share):
        for y in loop(top, top + height):
            for x in loop(first, end):
                for channel in loops.overlapping(lang.as_value(0), job.shape[-1], lanes):
                    compute(batch, y, x, channel)


def by_lines(how: Resampling, channels: int, **arguments: Any) -> None:
    """Rows are filtered into lines in cache, from which each output vector picks its taps."""
    job, lanes = _Job(how, **arguments), lang.current_target().lanes(how.dtype)
    lines = lang.private(how.dtype, (ROWS + 1) * LINE + 2 * lanes)  # Loads may run past the last.
    flat = [*job.shape[:2], job.shape[2] * channels]
    for (batch, top), height, first, end in loops.row_blocks(flat, job.share):
        strip = _Strip(job, channels, first, end, lanes)
        bottom = top + height - 1
        if job.image.pointer.dtype is u8 and "permute" in lang.current_target().instructions:
            is_direct = strip.can_read_bytes()
            with lang.when(is_direct):
                for y in loop(top, bottom + 1, 2):
                    ys = [y, at_most(y + 1, bottom)]
                    strip.store(batch, ys, strip.from_bytes(batch, ys))
            bottom = select(is_direct, -1, bottom)
        for y in loop(top, bottom + 1, ROWS):
            for row in loop(ROWS):
                strip.fill(lines + row * LINE, batch, at_most(y + row, bottom))
            ys = [at_most(y + row, bottom) for row in range(ROWS)]
            strip.store(batch, ys, partial(strip.across, lines))


class _Strip:
    """The taps and weights of the output elements from `first` to `end` of every row."""

    def __init__(self, job: _Job, channels: int, first: Value, end: Value, lanes: int) -> None:
        self.job, self.channels, self.lanes = job, channels, lanes
        self.first, self.length = first, end - first
        self.left, last = (convert(job.sample(1, e // channels)[0], i64) for e in (first, end - 1))
        self.right = last + job.taps[1]
        # For each vector, its lowest first tap in a line; and for each lane, how far on its own is.
        self.bases, self.offsets = lang.private(i32, LINE // lanes), lang.private(i32, LINE)
        self.weights, farthest = lang.private(job.how.dtype, WEIGHTS), Variable(0)
        for at in loop(0, end - first, lanes):
            element = at_most(
                convert(first + at, i32) + lang.iota(i32, lanes), convert(end - 1, i32)
            )
            pixel = element // channels
            start, weight = job.sample(1, pixel)
            index = (start - convert(self.left, i32) - pixel) * channels + element
            low, high = lang.fold_lanes(
                lambda a, b: [at_most(a[0], b[0]), lang.at_least(a[1], b[1])], [index, index]
            )
            self.bases[at // lanes] = low
            (self.offsets + at).store(index - low)
            farthest.value = lang.at_least(farthest.value, convert(high - low, i64))
            if job.how.filter.fixed_taps != 1:
                for tap in job.each_tap(1):
                    self._weights(at, tap).store(weight(convert(tap, i32)))
        self.farthest = farthest.value

    def _weights(self, at: Value, tap: Value) -> Pointer:
        return self.weights + (at * self.job.taps[1] + tap * self.lanes)

    def store(self, batch: Value, ys: list[Value], compute: Callable[[Value], list[Value]]) -> None:
        for at, count in loops.vectors(self.length, self.lanes):
            for y, total in zip(ys, compute(at)):
                target = self.job.out.at(batch, y).pointer + (self.first + at)
                target.store(self.job.how.finish(total), count)

    def fill(self, line: Pointer, batch: Value, y: Value) -> None:
        """Filter the strip's source columns for output row `y`."""
        job, channels = self.job, self.channels
        low, high = (lang.clamp(x, 0, job.extents[1]) for x in (self.left, self.right))
        top, weight = job.sample(0, y)

        def take(taps: Sequence[Value], continues: bool) -> None:
            rows = [convert(top, i64) + tap for tap in taps]
            places, weights = (
                [job.place(0, r) for r in rows],
                [weight(convert(t, i32)) for t in taps],
            )
            for at, count in loops.vectors(high * channels, self.lanes, low * channels):
                target = line + (at - self.left * channels)
                loaded = (
                    (job.image.at(batch, place).pointer + at).load(self.lanes, count)
                    for place in places
                )
                terms = zip(map(job.bordered, loaded, rows, places), weights)
                target.store(job.total(terms, target.load(self.lanes) if continues else None))

        fixed = job.how.filter.fixed_taps
        take([lang.as_value(tap) for tap in range(fixed or 2)], continues=False)
        if fixed is None:
            for tap in loop(2, job.taps[0], 2):
                take([tap, tap + 1], continues=True)
        for outside in loop(low - self.left + self.right - high):
            x = self.left + outside + select(self.left + outside < low, 0, high - low)
            for channel in loop(channels):
                line[(x - self.left) * channels + channel] = job.column(batch, y, x, channel, 1)

    def across(self, lines: Pointer, at: Value) -> list[Value]:
        """The output vector at `at` of each line."""
        job, start = self.job, lines + convert(self.bases[at // self.lanes], i64)
        totals = [Variable(lang.constant(0, job.how.dtype), self.lanes) for _ in range(ROWS)]
        # Fixed taps are gathered together, so that they share the loop over a line's pieces.
        each = job.each_tap(1)
        for taps in [list(each)] if job.how.filter.fixed_taps else ([tap] for tap in each):
            places = [tap * self.channels + row * LINE for tap in taps for row in range(ROWS)]
            values = iter(self._gathered([start + place for place in places], self.offsets + at))
            for tap in taps:
                weight = self._weights(at, tap).load(self.lanes)
                for total, value in zip(totals, values):
                    total.value = job.add(total.value, value, weight)
        return [total.value for total in totals]

    def _gathered(self, starts: Sequence[Pointer], offsets: Pointer) -> list[Value]:
        lanes = self.lanes
        if "permute" not in lang.current_target().instructions:
            each = [convert(offsets[lane], i64) for lane in range(lanes)]
            return [lang.vector([start[offset] for offset in each]) for start in starts]
        orders = [offsets.load(lanes)]
        return _permuted(lang.permute, starts, orders, lanes, self.farthest + 1)

    @property
    def _window(self) -> Value:
        """Whole vectors of bytes that hold all the taps of any output vector."""
        size: Value = self.farthest + (self.job.taps[1] - 1) * self.channels + 1
        return size + (-size & 4 * self.lanes - 1)

    def can_read_bytes(self) -> Value:
        """Whether there are few taps, and all that have weight lie inside the image."""
        job = self.job
        fits = self._window <= job.extents[1] * self.channels
        if job.how.filter.fixed_taps == 1:
            return fits
        shrinks = (job.shape[1] <= job.extents[0]) & (job.shape[2] <= job.extents[1])
        return fits & shrinks & (job.taps[0] <= 2) & (job.taps[1] == 2)

    def from_bytes(self, batch: Value, ys: list[Value]) -> Callable[[Value], list[Value]]:
        """Computes rows straight from the source, and so skips the pixels that are no taps."""
        job, window = self.job, self._window
        taps = range(1 if job.how.filter.fixed_taps == 1 else 2)
        samples = [job.sample(0, y) for y in ys]
        down = [[weight(lang.constant(t, i32)) for t in taps] for _, weight in samples]
        places = [job.place(0, convert(top, i64) + t) for top, _ in samples for t in taps]
        rows = [job.image.at(batch, place).pointer for place in places]

        def compute(at: Value) -> list[Value]:
            wanted = self.left * self.channels + convert(self.bases[at // self.lanes], i64)
            base = at_most(wanted, job.extents[1] * self.channels - window)
            order = (self.offsets + at).load(self.lanes) + convert(wanted - base, i32)
            starts = [(row + base).to(u32) for row in rows]
            orders = [order + t * self.channels for t in taps]
            found = _permuted(lang.permute_bytes, starts, orders, 4 * self.lanes, window)
            values = iter(convert(value, job.how.dtype) for value in found)
            columns = [[job.total(zip(islice(values, len(taps)), w)) for w in down] for _ in taps]
            across = [self._weights(at, lang.as_value(t)).load(self.lanes) for t in taps]
            return [job.total(zip(row, across)) for row in zip(*columns)]

        return compute


def _permuted(
    permute: Callable[[Value, Value], Value],
    starts: Sequence[Pointer],
    orders: Sequence[Value],
    width: int,
    stop: Value,
) -> list[Value]:
    """For each order and each start, elements up to `stop`, of which a vector holds `width`."""
    lanes = orders[0].lanes
    pairs = [(order, start) for order in orders for start in starts]
    found = [Variable(permute(start.load(lanes), order)) for order, start in pairs]
    for piece in loop(width, stop, width):
        for (order, start), value in zip(pairs, found):
            picked = permute((start + piece // (width // lanes)).load(lanes), order)
            value.value = select(order >= convert(piece, i32), picked, value.value)
    return [value.value for value in found]
