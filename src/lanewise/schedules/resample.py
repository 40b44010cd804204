"""Resample: a separable filter takes an image to another size, down its columns and then across."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, i32, i64
from lanewise.lang import Formula, Index, Pointer, Value, Variable, at_most, convert, loop, select
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.filters import Filter, Weight
from lanewise.schedules.map import dense, reshaped
from lanewise.schedules.operands import Ref, Uniform, View
from lanewise.schedules.pad import fold
from lanewise.schedules.patterns import is_packed
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, split_rows, task_count

_MANY_CHANNELS = 32  # From here on, it pays to find each pixel's taps on their own.
_ROWS = 4  # This many share each load of the columns' taps and weights.
_LINE = 2048  # Elements of a source row in a strip, and of an output row.
_WEIGHTS = 2 * _LINE
_SHORTEST_BAND = 32  # Rows. Each task first computes its columns' weights.


@dataclass(frozen=True)
class Resampling:
    filter: Filter
    border: str
    finish: Formula
    """From the type that sums are taken in to that of the output."""

    @property
    def dtype(self) -> DType:
        return self.finish.inputs[0]


def resample(
    plan: Plan, results: list[View], operands: Sequence[Any], how: Resampling, grid: str, shape: Any
) -> None:
    """Fill a result, seen as `shape`, from an NHWC image and the value of a constant border."""
    out, (image, value) = reshaped(plan, results[0], shape), operands
    if how.filter.fixed_taps == 1:
        out, image, value = out.bits, image.bits, value.bits
    batch, height, width, channels = shape
    sizes = list(zip(image.shape[1:3], (height, width)))
    taps, lanes = [how.filter.taps(*pair) for pair in sizes], plan.target.lanes(how.dtype)
    ns = estimate(out.size, [out, image], 8 * sum(taps))
    # The most output elements whose taps fit a line, and whose weights their table.
    pixels = (_LINE // channels - taps[1] - 2) * max(width - 1, 1) // image.shape[2] - 2
    longest = min(pixels * channels, _LINE, _WEIGHTS // taps[1]) // lanes * lanes
    kernel: Any
    if plan.target.is_gpu:
        kernel, share = (_by_pixels, how, 1), (0, 0)
        tasks = ceil_div(out.size, plan.target.group_size)
    elif channels >= _MANY_CHANNELS or how.dtype.bits != 32 or longest <= 0:
        kernel = _by_pixels, how, min(lanes, 1 << channels.bit_length() - 1)
        tasks, share = split_rows(shape[:-1], ns)
    else:
        image = image if is_packed(image) else dense(plan, image, image.shape)
        strips = ceil_div(width * channels, longest)
        rows = max(ceil_div(batch * height * strips, task_count(ns)), _SHORTEST_BAND)
        share = ceil_div(rows, _ROWS) * _ROWS, ceil_div(width * channels, strips * lanes) * lanes
        tasks = ceil_div(batch * height, share[0]) * ceil_div(width * channels, share[1])
        kernel = _by_lines, how, channels
    plan.launch(
        *kernel,
        tasks=tasks,
        ns=ns,
        out=out,
        image=image,
        value=value,
        shape=shape,
        extents=image.shape[1:3],
        numbers=[how.filter.numbers(*pair, grid) for pair in sizes],
        taps=taps,
        share=share,
    )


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


def _by_pixels(how: Resampling, lanes: int, **arguments: Any) -> None:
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


def _by_lines(how: Resampling, channels: int, **arguments: Any) -> None:
    """Rows are filtered into lines in cache, from which each output vector picks its taps."""
    job, lanes = _Job(how, **arguments), lang.current_target().lanes(how.dtype)
    lines = lang.private(how.dtype, (_ROWS + 1) * _LINE + 2 * lanes)  # Loads may run past the last.
    flat = [*job.shape[:2], job.shape[2] * channels]
    for (batch, top), height, first, end in loops.row_blocks(flat, job.share):
        strip = _Strip(job, channels, first, end, lanes)
        for block in loop(top, top + height, _ROWS):
            ys = [at_most(block + row, top + height - 1) for row in range(_ROWS)]
            for row in loop(_ROWS):
                strip.fill(lines + row * _LINE, batch, at_most(block + row, ys[-1]))
            for at, count in loops.vectors(end - first, lanes):
                for y, total in zip(ys, strip.across(lines, at)):
                    (job.out.at(batch, y).pointer + (first + at)).store(how.finish(total), count)


class _Strip:
    """The taps and weights of the output elements from `first` to `end` of every row."""

    def __init__(self, job: _Job, channels: int, first: Value, end: Value, lanes: int) -> None:
        self.job, self.channels, self.lanes = job, channels, lanes
        self.left, last = (convert(job.sample(1, e // channels)[0], i64) for e in (first, end - 1))
        self.right = last + job.taps[1]
        # For each vector, its lowest first tap in a line; and for each lane, how far on its own is.
        self.bases, self.offsets = lang.private(i32, _LINE // lanes), lang.private(i32, _LINE)
        self.weights, farthest = lang.private(job.how.dtype, _WEIGHTS), Variable(0)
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
                total = target.load(self.lanes) if continues else None
                for row, place, factor in zip(rows, places, weights):
                    loaded = (job.image.at(batch, place).pointer + at).load(self.lanes, count)
                    total = job.add(total, job.bordered(loaded, row, place), factor)
                assert total is not None
                target.store(total)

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
        totals = [Variable(lang.constant(0, job.how.dtype), self.lanes) for _ in range(_ROWS)]
        for tap in job.each_tap(1):
            starts = [start + (row * _LINE + tap * self.channels) for row in range(_ROWS)]
            weight = self._weights(at, tap).load(self.lanes)
            for total, value in zip(totals, self._gathered(starts, self.offsets + at)):
                total.value = job.add(total.value, value, weight)
        return [total.value for total in totals]

    def _gathered(self, starts: Sequence[Pointer], offsets: Pointer) -> list[Value]:
        lanes = self.lanes
        if "permute" not in lang.current_target().instructions:
            each = [convert(offsets[lane], i64) for lane in range(lanes)]
            return [lang.vector([start[offset] for offset in each]) for start in starts]
        order = offsets.load(lanes)
        found = [Variable(lang.permute(start.load(lanes), order)) for start in starts]
        for piece in loop(lanes, self.farthest + 1, lanes):
            is_here = order >= convert(piece, i32)
            for start, value in zip(starts, found):
                picked = lang.permute((start + piece).load(lanes), order)
                value.value = select(is_here, picked, value.value)
        return [value.value for value in found]
