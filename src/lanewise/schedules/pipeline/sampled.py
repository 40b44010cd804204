"""The tables of a `Sampling`, and on a CPU the loop of a stage whose columns are sampled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import DType, i32, i64, u8, u32, unsigned
from lanewise.lang import Index, Pointer, Target, Value, Variable, convert
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.pipeline.stages import Image, Sampling, Stage
from lanewise.schedules.pipeline.vectors import Reader, Row, positions
from lanewise.schedules.plan import Plan

_UNROLLED_PIECES = 2


class Tables(NamedTuple):
    """A `Sampling` as a kernel's argument: by pixel or, where vectors span pixels, by element."""

    starts: Any
    weights: Any
    taps: Any
    lowest: Any
    """For each element, the lowest start from there on."""
    pieces: Any
    """The most loads that hold a tap of all lanes."""


def lanes_for(target: Target) -> int:
    return target.lanes(i32)


def piece_for(target: Target, dtype: DType) -> int:
    """The elements of a load from which lanes pick theirs."""
    return lanes_for(target) * (4 if dtype.bits == 8 else 1)


def spans_pixels(target: Target, channels: int) -> bool:
    return channels < lanes_for(target) and not target.is_gpu


def tables(plan: Plan, sampling: Sampling, channels: int, piece: int) -> Tables:
    """`channels` is 1 unless the tables go by element."""
    starts = (sampling.starts[:, None] * channels + np.arange(channels)).ravel()
    lanes = lanes_for(plan.target)
    # A row that is shorter than a vector reads on.
    spare = np.minimum(np.arange(len(starts) + lanes), len(starts) - 1)
    starts, weights = starts[spare], sampling.weights[:, spare // channels]
    lowest, highest = np.minimum.accumulate(starts[::-1])[::-1], np.maximum.accumulate(starts)
    pieces = ceil_div(int((highest[lanes - 1 : -1] - lowest[:-lanes]).max()) + 1, piece)
    starts, lowest = (plan.constant(x.astype(np.int32)) for x in (starts, lowest))
    return Tables(starts, plan.constant(weights), sampling.taps, lowest, pieces)


def span(tables: Tables, first: Value, end: Value) -> tuple[Value, Value]:
    """The source pixels that a span reads, if the tables go by pixel."""
    low, high = (convert(tables.starts.element(i), i64) for i in (first, end - 1))
    return low, high + tables.taps


@dataclass
class _Reader(Reader):
    load: Any = None
    """Gives the values of a tap."""
    load_weights: Any = None

    def __call__(
        self, source: int, dy: Index = 0, dx: Index = 0, channel: int | None = None
    ) -> Value:
        found: Value = super().__call__(source) if source else self.load(dx)
        return found

    def weight(self, tap: Index) -> Value:
        found: Value = self.load_weights(self.tables.weights.at(tap))
        return found


def compute_row(
    stage: Stage, given: Reader, target: Row, first: Value, end: Value, width: Value
) -> None:
    """Compute the pixels from `first` to `end`. `width` is that of the source."""
    lanes, channels = lanes_for(lang.current_target()), stage.channels
    reader = _Reader(given.operands, given.rows, given.y, lanes, stage)
    source, tables = given.rows[stage, 0](0).pointer, reader.tables

    def store(element: Value) -> None:
        (target.pointer + element).store(lang.splat(stage.body(reader), lanes))

    if not spans_pixels(lang.current_target(), channels):
        for x in lang.loop(first, end):
            start = convert(tables.starts.element(x), i64)
            for c in positions(lang.as_value(0), lang.as_value(channels), lanes):
                reader.load = lambda k, s=start, c=c: (source + ((s + k) * channels + c)).load(
                    lanes
                )
                reader.load_weights = lambda row, x=x: row.element(x)
                store(x * channels + c)
        return

    def by_elements(pieces: Index) -> None:
        room = (width - tables.taps + 1) * channels
        room -= pieces * piece_for(lang.current_target(), source.dtype)
        for at in positions(first * channels, end * channels, lanes):
            lowest = convert(tables.lowest.element(at), i64)
            if isinstance(stage.sources[0], Image):  # A line has room to read on.
                lowest = lang.at_most(lowest, room)
            pick = _picker(tables.starts.load(at, lanes) - convert(lowest, i32), pieces)
            reader.load = lambda k, pick=pick, s=lowest: pick(source + (s + k * channels))
            reader.load_weights = lambda row, at=at: row.load(at, lanes)
            store(at)

    unrolled = _UNROLLED_PIECES if _can_permute(source.dtype) else 0
    for pieces in range(1, unrolled + 1):
        with lang.when(tables.pieces == pieces):
            by_elements(pieces)
    with lang.when(tables.pieces > unrolled):
        by_elements(tables.pieces)


def _can_permute(dtype: DType) -> bool:
    return "permute" in lang.current_target().instructions and 1 < dtype.bits <= 32


def _picker(order: Value, pieces: Index) -> Callable[[Pointer], Value]:
    """What gives each lane the element at its place in `order`."""
    lanes = order.lanes

    def one_by_one(start: Pointer) -> Value:
        return lang.vector([start[convert(lang.take(order, [i]), i64)] for i in range(lanes)])

    def permuted(start: Pointer) -> Value:
        bits, size = unsigned(start.dtype), piece_for(lang.current_target(), start.dtype)

        def piece(at: Index) -> Value:
            if bits is u8:
                return lang.permute_bytes((start + at).to(u32).load(lanes), order)
            return lang.permute(convert((start + at).to(bits).load(lanes), u32), order)

        found = Variable(piece(0))
        later = range if isinstance(pieces, int) else lang.loop
        for at in later(size, pieces * size, size):  # type: ignore[arg-type]
            is_here = order >= convert(lang.as_value(at), i32)
            found.value = lang.select(is_here, piece(at), found.value)
        narrow = convert(found.value, bits)
        return narrow != 0 if start.dtype.kind == "b" else lang.bitcast(narrow, start.dtype)

    return lambda start: (permuted if _can_permute(start.dtype) else one_by_one)(start)
