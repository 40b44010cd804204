"""The tables of a `Sampling`, and on a CPU the loop of a stage whose columns are sampled."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise import lang
from lanewise.backends.cpu import memory
from lanewise.core.dtypes import DType, as_dtype, i32, i64, u8, u32, unsigned
from lanewise.lang import Index, Pointer, Target, Value, Variable, convert
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, ceil_power_of_two, floor_power_of_two, round_up
from lanewise.schedules.pipeline.stages import Image, Sampling, Stage
from lanewise.schedules.pipeline.vectors import Reader, Row, positions
from lanewise.schedules.plan import Plan

_UNROLLED_PIECES = 4


class Tables(NamedTuple):
    """A `Sampling` as a kernel's argument: by pixel or, where vectors span pixels, by element."""

    starts: Any
    """By element, they count from their vector's base."""
    weights: Any
    taps: Any
    bases: Any = 0
    pieces: Any = 0
    """The most loads from a base on that hold a tap of all lanes; 0 if the tables go by pixel."""


def lanes_for(target: Target) -> int:
    return target.lanes(i32)


def piece_for(target: Target, dtype: DType) -> int:
    """The elements of a load from which lanes pick theirs."""
    return lanes_for(target) * (4 if dtype.bits == 8 else 1)


def spans_pixels(target: Target, channels: int) -> bool:
    return channels < lanes_for(target) and not target.is_gpu


def by_pixel(plan: Plan, sampling: Sampling) -> Tables:
    starts = sampling.starts.astype(np.int32)
    return Tables(plan.constant(starts), plan.constant(sampling.weights), sampling.taps)


def by_element(plan: Plan, sampling: Sampling, source: Image | Stage, width: int) -> Tables:
    channels = source.channels
    lanes = lanes_for(plan.target)
    piece = piece_for(plan.target, source.dtype)
    count = len(sampling.starts) * channels
    pixel, channel = np.divmod(np.minimum(np.arange(round_up(count, lanes)), count - 1), channels)
    starts = (sampling.starts[pixel] * channels + channel).astype(np.int32).reshape(-1, lanes)
    bases = starts.min(axis=1)
    # Unrolled taps pick from the same loads. In a loop, each loads from further on.
    reach = (sampling.taps - 1) * channels
    shared, further = (reach, 0) if sampling.is_unrolled else (0, reach)
    pieces = ceil_div(int((starts.max(axis=1) - bases).max()) + shared + 1, piece)
    if pieces > max(lanes / channels, _UNROLLED_PIECES):  # It would make more loads than pixels.
        return by_pixel(plan, sampling)._replace(bases=plan.constant(bases))
    if isinstance(source, Image):  # Only a ring has room to read on.
        bases = np.minimum(bases, max(width * channels - further - pieces * piece, 0))
    tables = (starts - bases[:, None]).ravel(), sampling.weights[:, pixel], bases
    starts, weights, bases = (plan.constant(_aligned_copy(x)) for x in tables)
    return Tables(starts, weights, sampling.taps, bases, pieces)


def _aligned_copy(array: NDArray[Any]) -> NDArray[Any]:
    copied = memory.aligned(array.shape, as_dtype(array.dtype))
    copied[...] = array
    return copied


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


def compute_row(stage: Stage, given: Reader, target: Row, first: Value, end: Value) -> None:
    """Compute the pixels from `first`, which starts a vector of the tables, to `end`."""
    if not spans_pixels(lang.current_target(), stage.channels):
        _by_pixels(stage, given, target, first, end)
        return
    reader = _Reader(given.operands, given.rows, given.y, lanes_for(lang.current_target()), stage)
    pieces = reader.tables.pieces
    unrolled = _UNROLLED_PIECES if _can_permute(given.rows[stage, 0](0).pointer.dtype) else 0
    with lang.when(pieces == 0):
        _by_pixels(stage, given, target, first, end)
    for count in range(1, unrolled + 1):
        with lang.when(pieces == count):
            _by_elements(reader, count, target, first, end)
    with lang.when(pieces > unrolled):
        _by_elements(reader, pieces, target, first, end)


def _by_pixels(stage: Stage, given: Reader, target: Row, first: Value, end: Value) -> None:
    machine, channels = lang.current_target(), stage.channels
    source = given.rows[stage, 0](0)
    can_mask = machine.can_mask(source.pointer.dtype) and machine.can_mask(stage.dtype)
    rounded = ceil_power_of_two if can_mask else floor_power_of_two
    lanes = min(rounded(channels), lanes_for(machine))
    count = lang.as_value(channels) if channels < lanes else None
    reader = _Reader(given.operands, given.rows, given.y, lanes, stage)

    def of_pixel(x: Value, c: Value) -> None:
        at = convert(reader.tables.starts.element(x), i64) * channels + c
        source.prefetch(at, 1)
        reader.load = lambda k: (source.pointer + (at + k * channels)).load(lanes, count)
        reader.load_weights = lambda row: row.element(x)
        (target.pointer + (x * channels + c)).store(lang.splat(stage.body(reader), lanes), count)

    for x in lang.loop(first, end):
        for c in positions(lang.as_value(0), lang.as_value(channels), lanes):
            of_pixel(x, c)


def _by_elements(reader: _Reader, pieces: Index, target: Row, first: Value, end: Value) -> None:
    stage, tables, lanes = reader.stage, reader.tables, reader.lanes
    source, channels = reader.rows[stage, 0](0), stage.channels

    def of_elements(at: Value, count: Value | None) -> None:
        base = convert(tables.bases.element(at // lanes), i64)
        order, start = tables.starts.load(at, lanes), source.pointer + base
        for i in _each(0, pieces):
            source.prefetch(base + i * piece_for(lang.current_target(), source.pointer.dtype), 1)
        reader.load = lambda k: (
            _picked(start, order + k * channels, pieces)
            if isinstance(k, int)
            else _picked(start + k * channels, order, pieces)
        )
        reader.load_weights = lambda row: row.load(at, lanes)
        (target.pointer + at).store(lang.splat(stage.body(reader), lanes), count)

    for at, count in loops.vectors(end * channels, lanes, first * channels):
        of_elements(at, count)


def _can_permute(dtype: DType) -> bool:
    return "permute" in lang.current_target().instructions and 1 < dtype.bits <= 32


def _picked(start: Pointer, order: Value, pieces: Index) -> Value:
    """Each lane gets the element at its place in `order`."""
    lanes = order.lanes
    bits = unsigned(start.dtype)
    size = piece_for(lang.current_target(), start.dtype)
    if not _can_permute(start.dtype):
        return lang.vector([start[convert(lang.take(order, [i]), i64)] for i in range(lanes)])

    def piece(at: Index) -> Value:
        if bits is u8:
            return lang.permute_bytes((start + at).to(u32).load(lanes), order)
        return lang.permute(convert((start + at).to(bits).load(lanes), u32), order)

    found = Variable(piece(0))
    for i in _each(1, pieces):
        is_here = order >= convert(lang.as_value(i * size), i32)
        found.value = lang.select(is_here, piece(i * size), found.value)
    narrow = convert(found.value, bits)
    return narrow != 0 if start.dtype.kind == "b" else lang.bitcast(narrow, start.dtype)


def _each(first: int, end: Index) -> Iterable[Index]:
    return range(first, end) if isinstance(end, int) else lang.loop(first, end)
