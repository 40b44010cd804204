"""The kernels of the stencil schedule.

All loop over just those rows of a window that lie inside the image, so only the ends of a row need
checks. They differ in what a vector holds.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import i32
from lanewise.lang import Index, Value, at_least, at_most, clamp, convert, loop, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.indexing import CoordinatesRef
from lanewise.schedules.lanes import constants, picked
from lanewise.schedules.operands import Ref, Source, Uniform
from lanewise.schedules.reduction.reducer import Accumulator, State
from lanewise.schedules.stencil.fold import Span, Stencil, Tap

# With the weights of a row of taps, this many sums fit in 16 registers.
_PIXELS = 7
BAND = 8
"""Rows in a band. On MobileNet's layers and Zen 5, this is a tenth quicker than single rows."""


class _Range(NamedTuple):
    """Along one axis: where a window starts, and which of its taps lie inside the image."""

    start: Value
    first: Value
    stop: Value


# Given a row of the source, a row of each of the weights, a vector of the tile and a tap along the
# row, this returns the value, the weights and the column.
Reader = Callable[[Ref, Sequence[Ref], int, int], tuple[Value, Sequence[Value], Index]]


@dataclass
class Job:
    """A stencil, and the arguments of its kernel."""

    stencil: Stencil
    lanes: int
    out: Ref
    source: Ref
    weights: list[Ref]
    fill: Uniform
    extras: list[Source]
    shape: list[Value]
    extents: list[Value]
    before: list[Value]
    share: list[Value]

    def rows(self) -> Iterator[tuple[list[Value], Value, Value]]:
        """Loop over this task's rows. Yields the index of each, and its first and end column."""
        for (*outer, top), height, first, end in loops.row_blocks(self.shape[:-1], self.share):
            for y in loop(top, top + height):
                yield [*outer, y], first, end

    def channels(self, first: Index = 0) -> Iterator[Value]:
        """Loop over a task's channels by whole vectors. The last may overlap the one before it."""
        stop = at_most(first + self.share[2], self.shape[-1])
        return loops.overlapping(lang.as_value(first), stop, self.lanes)

    def windows(self, index: Sequence[Value]) -> tuple[Ref, list[_Range]]:
        """The image for an index of the output, and a range for each spatial axis in the index."""
        leading, ranges = len(self.shape) - 1 - len(self.extents), []
        for i, span, before, extent in zip(
            index[leading:], self.stencil.spans, self.before, self.extents
        ):
            start = i * span.stride - before
            first, stop = (ceil_div(at_least(n - start, 0), span.dilation) for n in (0, extent))
            ranges.append(_Range(start, first, at_most(stop, span.size)))
        return self.source.at(*index[:leading]), ranges

    def folded(
        self, image: Ref, ranges: Sequence[_Range], vectors: int, taps: int, read: Reader
    ) -> list[State]:
        """The states of a tile of `vectors`. It loops over `ranges`, and unrolls `taps` in each."""
        fold = self.stencil.fold
        windows = [Accumulator(fold.empty(), self.lanes) for _ in range(vectors)]
        for offsets in _nested(ranges):
            place = [
                r.start + k * s.dilation for r, k, s in zip(ranges, offsets, self.stencil.spans)
            ]
            row, weights = image.at(*place), [w.at(*offsets) for w in self.weights]
            origin = sum(i * loops.product(self.extents[a + 1 :]) for a, i in enumerate(place))
            for vector, window in enumerate(windows):
                state = window.state
                for k in range(taps):
                    value, factors, column = read(row, weights, vector, k)
                    position: Any = fold.locates and _narrow(origin) + _narrow(column)
                    state = fold.step(state, Tap(value, self.fill.value, factors, position))
                window.state = state
        return [window.state for window in windows]

    def store(self, index: Sequence[Value], channel: Value, state: State) -> None:
        extras = (x.at(*index).load(channel, self.lanes) for x in self.extras)
        result = self.stencil.epilogue(*state, *extras)
        self.out.at(*index).store(channel, lang.splat(result, self.lanes))


def _narrow(index: Index) -> Value:
    return convert(lang.as_value(index), i32)


def _nested(ranges: Sequence[_Range]) -> Iterator[list[Value]]:
    if not ranges:
        yield []
        return
    for k in loop(ranges[0].first, ranges[0].stop):
        for rest in _nested(ranges[1:]):
            yield [k, *rest]


def _is_inside(span: Span, start: Value, pixels: int, extent: Value) -> Value:
    """Whether `pixels` neighbouring windows from `start` on need no padding."""
    return (start >= 0) & (start + ((pixels - 1) * span.stride + span.reach) <= extent)


def by_pixels(stencil: Stencil, lanes: int, **arguments: Any) -> None:
    """One pixel at a time, with nothing unrolled: for very wide windows."""
    job = Job(stencil, lanes, **arguments)

    def read(pixel: Ref, weights: Sequence[Ref], *_: int) -> Any:
        return pixel.load(channel, lanes), [w.load(channel, lanes) for w in weights], 0

    for index, first, end in job.rows():
        for x in loop(first, end):
            for channel in job.channels():
                [state] = job.folded(*job.windows([*index, x]), 1, 1, read)
                job.store([*index, x], channel, state)


def by_channels(stencil: Stencil, lanes: int, **arguments: Any) -> None:
    """A vector holds channels, and a tile is some neighbouring pixels, which share their loads."""
    job, span = Job(stencil, lanes, **arguments), stencil.spans[-1]
    pixels = _PIXELS if span.size <= 9 and not stencil.fold.locates else 3
    width = job.extents[-1]

    def tile(index: Sequence[Value], channel: Value, is_edge: bool) -> None:
        image, ranges = job.windows(index)
        loaded: dict[int, tuple[Value, Value]] = {}

        def read(row: Ref, weights: Sequence[Ref], pixel: int, k: int) -> Any:
            if (offset := pixel * span.stride + k * span.dilation) not in loaded:
                column = clamp(start + offset, 0, width - 1) if is_edge else start + offset
                value = row.at(column).load(channel, lanes)
                if is_edge:
                    value = lang.select(column == start + offset, value, job.fill.value)
                loaded[offset] = value, column
            value, column = loaded[offset]
            return value, [w.at(k).load(channel, lanes) for w in weights], column

        # Backwards, so that the last pixel of a short row overwrites those beyond it.
        for pixel, state in [*enumerate(job.folded(image, ranges, pixels, span.size, read))][::-1]:
            column = at_most(x + pixel, end - 1) if is_edge else x + pixel
            job.store([*index, column], channel, state)

    # Going down before going across keeps the weights and the shared rows in the nearest cache.
    for (*outer, top), height, first, end in loops.row_blocks(job.shape[:-1], job.share, BAND):
        for block in loop(first, end, pixels):
            x = at_least(at_most(block, end - pixels), first)
            start = x * span.stride - job.before[-1]
            is_inside = _is_inside(span, start, pixels, width) & (x + pixels <= end)
            for is_edge in (False, True):
                with when(~is_inside if is_edge else is_inside):
                    for channel in job.channels():
                        for y in loop(top, top + height):
                            tile([*outer, y], channel, is_edge)


def by_rows(
    stencil: Stencil,
    lanes: int,
    channels: int,
    left: int,
    steps: Sequence[tuple[int, int]],
    **arguments: Any,
) -> None:
    """A vector holds a piece of a row of few channels, and a tile is `lanes` pixels.

    `left` is the padding before a row. `steps` are each extra's strides for pixels and channels.
    """
    job, span = Job(stencil, lanes, **arguments), stencil.spans[-1]
    width = job.extents[-1]
    # The pixel and the channel of each lane of each vector.
    places = [[divmod(v * lanes + i, channels) for i in range(lanes)] for v in range(channels)]

    def tile(x: Index, is_edge: bool) -> None:
        start = x * span.stride - left
        # A tile that starts in the padding is generated for its own `x`, and so reads none of it.
        origin, shift = (0, start) if isinstance(start, int) else (start, 0)

        def read(row: Ref, weights: Sequence[Ref], vector: int, k: int) -> Any:
            own = [(shift + p * span.stride + k * span.dilation, c) for p, c in places[vector]]
            offsets = [max(p, 0) * channels + c for p, c in own]
            limit = (width - origin) * channels if is_edge else None
            value = picked(row.pointer + origin * channels, offsets, limit)
            columns = column = _narrow(origin) + constants([p for p, _ in own], i32)
            if is_edge:
                column = clamp(columns, 0, _narrow(width - 1))
                value = lang.select(column == columns, value, job.fill.value)
            factors = [picked(w.pointer + k * channels, [c for _, c in own]) for w in weights]
            return value, factors, column

        def extra(source: Source, vector: int, pixel: int, channel: int) -> Value:
            offsets = [p * pixel + c * channel for p, c in places[vector]]
            there = source.at(*index, x)
            if isinstance(there, CoordinatesRef):
                return there.element() + constants(offsets, there.dtype)
            if not isinstance(there, Ref):
                return there.element()
            limit = (end - x - 1) * pixel + (channels - 1) * channel + 1
            return picked(there.pointer, offsets, limit if is_edge and pixel else None)

        for vector, state in enumerate(job.folded(image, ranges, channels, span.size, read)):
            extras = (extra(source, vector, *step) for source, step in zip(job.extras, steps))
            count = clamp((end - x) * channels - vector * lanes, 0, lanes) if is_edge else None
            target = job.out.at(*index).pointer + (x * channels + vector * lanes)
            target.store(lang.splat(stencil.epilogue(*state, *extras), lanes), count)

    starts = range(0, ceil_div(left, span.stride), lanes)
    for index, first, end in job.rows():
        image, ranges = job.windows(index)
        for known in starts:
            with when((first <= known) & (known < end)):
                tile(known, True)
        for x in loop(at_least(first, len(starts) * lanes), end, lanes):
            is_inside = _is_inside(span, x * span.stride - left, lanes, width) & (x + lanes <= end)
            for is_edge in (False, True):
                with when(~is_inside if is_edge else is_inside):
                    tile(x, is_edge)
