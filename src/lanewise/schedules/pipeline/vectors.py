"""On a CPU, computes one row of a loop by vectors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.lang import Index, Pointer, Target, Value
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.loops import LINE_BYTES
from lanewise.schedules.pipeline import shuffles
from lanewise.schedules.pipeline.order import Loop
from lanewise.schedules.pipeline.stages import COLUMNS, Image, Near, Operand, Read, Stage, Steps

_HEAVY = 48  # With more operations than this, one vector of the widest type fills the registers.
_FEW_NUMBERS = 24  # These are loaded once for a row.


class Row(NamedTuple):
    """Where a row's pixel 0 is, or would be."""

    pointer: Pointer
    steps: Steps
    plane: Index = 0
    """The stride of channels that lie in planes."""
    ahead: Index | None = None
    """For a row in memory, how far on the one lies that takes its place at the next step."""

    def prefetch(self, start: Index, length: int) -> None:
        """A processor loses track of rows that are touched in turns, and in strips."""
        if self.ahead is not None:
            for at in range(0, length, LINE_BYTES // self.pointer.dtype.itemsize):
                (self.pointer + (start + self.ahead + at)).prefetch()


class Form(NamedTuple):
    """What the lanes of a loop's vectors hold."""

    kind: str
    """With "flat", any neighbouring elements. The others take `lanes` pixels at a time, in one
    vector for each channel: "planar" has a channel in each, and "interleaved" memory's order."""
    lanes: int
    pixels: int
    """The fewest that a row must have."""


@lru_cache(1024)  # Binding asks many times for each loop.
def form_of(loop: Loop, target: Target) -> Form:
    reads = [pair for stage in loop.stages for pair in stage.images()]
    packed = loop.head.steps
    if any(x.mixes for x in loop.stages) or any(x.steps.channel is None for x, _ in reads):
        kind = "planar"
    elif all(x.steps in (packed, (0, 0)) and read.keeps_pace(COLUMNS) for x, read in reads):
        kind = "flat"
    else:
        kind = "interleaved"
    types = [t for stage in loop.stages for t in (stage.dtype, *stage.body.dtypes)]
    sizes = [t.itemsize for t in types if t.kind in "iuf"] or [1]
    is_heavy = sum(stage.body.operations for stage in loop.stages) > _HEAVY
    widest = target.vector_bytes // max(sizes)
    lanes = min(max(target.vector_bytes // min(sizes), widest * (2 - is_heavy)), 4 * widest, 64)
    return Form(kind, lanes, ceil_div(lanes, loop.head.channels) if kind == "flat" else lanes)


def positions(first: Value, end: Value, step: int) -> Iterator[Value]:
    """Loop by whole steps. The last ends at `end`, unless the only one starts at `first`."""
    last = lang.at_least(end - step, first)
    for at in lang.loop(first, end, step):
        yield lang.at_most(at, last)


@dataclass
class Reader:
    """The `Taps` of one row of a loop."""

    operands: Sequence[Any]
    rows: Mapping[tuple[Stage, int], Callable[[Index], Row]]
    """For a stage and one of its sources, the row at each offset."""
    y: Value
    lanes: int
    stage: Any = None
    at: Any = None
    """The first pixel of the vector, or in a flat form its first element."""
    places: Sequence[tuple[int, int]] | None = None
    """The pixel and the channel of each lane, unless the form is flat."""
    channel: Any = None
    values: dict[Stage, Value] = field(default_factory=dict)
    fixed: dict[Any, list[Value]] = field(default_factory=dict)

    def prepare(self, stage: Stage) -> None:
        """Load what stays the same along the row. LLVM cannot know that no store changes it."""
        for i, x in enumerate(stage.sources):
            if isinstance(x, Operand) and 0 < x.count <= _FEW_NUMBERS:
                self.fixed[x] = [self.operands[x.position].element(k) for k in range(x.count)]
            elif isinstance(x, Image) and x.steps.pixel == 0:
                row = self.rows[stage, i](0)
                step = row.plane if x.steps.channel is None else x.steps.channel
                self.fixed[x] = [row.pointer[c * step] for c in range(x.channels)]

    def __call__(
        self, source: int, dy: Index = 0, dx: Index = 0, channel: int | None = None
    ) -> Value:
        x = self.stage.sources[source]
        if isinstance(x, Operand):
            scalar: Value = self.operands[x.position].load(0, self.lanes)
            return scalar
        if x in self.values:
            return self.values[x]
        own = [c if channel is None else channel for _, c in self.places or [(0, 0)]]
        if x in self.fixed:
            return lang.vector([self.fixed[x][c % x.channels] for c in own])
        row: Row = self.rows[self.stage, source](dy)
        if self.places is None:
            row.prefetch(self.at, self.lanes)
            element: Value = self.at + dx * x.channels
            return (row.pointer + element).load(self.lanes)
        return self._picked(x, self.stage.reads[source], row, dx, own)

    def _picked(self, x: Image | Stage, read: Read, row: Row, dx: Index, own: list[int]) -> Value:
        (pixel, channel), reach = row.steps, read.columns
        assert self.places is not None and isinstance(reach, Near)
        # The taps of a source that outruns the stage share their loads.
        shares = isinstance(dx, int) and reach.high - reach.low < reach.step
        left, right, extra = (
            (reach.low, reach.high - reach.low, dx - reach.low) if shares else (dx, 0, 0)
        )
        start = row.pointer + (reach.centre(self.at) + left) * pixel
        if channel is None:
            start, channel = start + own[0] * row.plane, 0
        places = zip(self.places, own)
        offsets = [(reach.centre(p) + extra) * pixel + c * channel for (p, _), c in places]
        last = reach.centre(self.lanes - 1) + right
        last = last if isinstance(x, Image) else reach.centre(self.lanes) - 1  # A ring has room.
        corners = [p * pixel + c * channel for p in (0, last) for c in (0, x.channels - 1)]
        return shuffles.load(start, offsets, range(min(corners), max(corners) + 1))

    def number(self, source: int, i: Index) -> Value:
        x = self.stage.sources[source]
        is_ready = x in self.fixed and isinstance(i, int)
        found: Value = self.fixed[x][i] if is_ready else self.operands[x.position].element(i)  # type: ignore[index]
        return found

    @property
    def tables(self) -> Any:
        return self.operands[self.stage.tables]

    def weight(self, tap: Index) -> Value:
        found: Value = self.tables.weights.element(tap, self.y)
        return found

    @property
    def count(self) -> Value:
        found: Value = self.tables.taps
        return found


def compute_row(
    loop: Loop, reader: Reader, targets: Sequence[tuple[Stage, Row]], first: Value, end: Value
) -> None:
    """Compute the pixels from `first` to `end`, and store each target's."""
    kind, lanes, _ = form_of(loop, lang.current_target())
    channels = loop.head.channels
    vectors: list[Any] = [None]
    if kind == "planar":
        vectors = [[(i, c) for i in range(lanes)] for c in range(channels)]
    elif kind == "interleaved":
        vectors = [[divmod(v * lanes + i, channels) for i in range(lanes)] for v in range(channels)]
    unit = channels if kind == "flat" else 1
    for stage in loop.stages:
        reader.prepare(stage)
    reader.lanes = lanes
    for reader.at in positions(first * unit, end * unit, lanes):
        results = []
        for reader.channel, reader.places in enumerate(vectors):
            reader.values = {}
            for reader.stage in loop.stages:
                reader.values[reader.stage] = lang.splat(reader.stage.body(reader), lanes)
            results.append(reader.values)
        for stage, row in targets:
            if row.steps.channel is not None:
                row.prefetch(reader.at * (channels // unit), lanes * len(results))
            _store(row, reader.at * (channels // unit), [x[stage] for x in results], kind)


def _store(row: Row, element: Value, vectors: list[Value], kind: str) -> None:
    count, lanes = len(vectors), vectors[0].lanes
    if row.steps.channel is None:
        for c, vector in enumerate(vectors):
            (row.pointer + (element // count + c * row.plane)).store(vector)
    elif kind == "planar" and count > 1:
        shuffles.store_interleaved(row.pointer + element, vectors)
    else:
        for i, vector in enumerate(vectors):
            (row.pointer + (element + i * lanes)).store(vector)
