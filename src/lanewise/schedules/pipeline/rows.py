"""A pipeline's kernel on a CPU. A task has a band of rows in a strip of columns.

It goes down the band. At each step every loop computes one more row, as far ahead of the output as
its readers need, into a ring of the last few. A border costs the inner loops nothing: above and
below it is a choice of rows, and at the sides a margin that is filled beside each row.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import u8
from lanewise.lang import Index, Pointer, Value, Variable, loop, select, when
from lanewise.lang.ir import GLOBAL
from lanewise.schedules import loops
from lanewise.schedules.borders import fold
from lanewise.schedules.operands import Ref
from lanewise.schedules.pipeline import sampled, vectors
from lanewise.schedules.pipeline.order import Axis, Loop, Order, Span
from lanewise.schedules.pipeline.stages import (
    COLUMNS,
    MOST_MIXED,
    ROWS,
    SAMPLED,
    Image,
    Operand,
    Read,
    Stage,
    Steps,
)
from lanewise.schedules.pipeline.strips import ring_rows
from lanewise.schedules.pipeline.vectors import Reader, Row

STACK_BYTES = 256 << 10
"""Larger rings lie in the arena."""
_UNROLLED_ROWS = 9


class _Ring(NamedTuple):
    """The last rows of a stage. After them comes a row of its constant border, if it has one."""

    start: Pointer
    pitch: Value
    rows: Index

    def slot(self, number: Index) -> Pointer:
        return self.start + number * self.pitch

    def row(self, y: Value) -> Pointer:
        """A number of rows that is not compiled in is a power of two."""
        rows = self.rows
        return self.slot(y - y // rows * rows if isinstance(rows, int) else y & rows - 1)


def by_rows(
    order: Order,
    steps: Sequence[Steps],
    *,
    outs: list[Ref],
    operands: list[Any],
    extents: list[list[Value]],
    columns: Ref,
    rings: list[list[Value]],
    scratch: tuple[Ref, Value],
    bands: list[Value],
    strips: Value,
) -> None:
    """`bands` are the first row, the end, the rows in a band and their number."""
    top, bottom, height, count = bands
    image, band, strip = loops.unravel(lang.task(), [0, count, strips])
    arena, nbytes = scratch
    fits = nbytes <= STACK_BYTES
    stack = lang.private(u8, select(fits, nbytes, 0))
    start = stack.where(fits, arena.pointer + lang.task() * nbytes)
    targets = [(stage, out.at(image), x) for stage, out, x in zip(order.outputs, outs, steps)]
    task = _Task(order, image, targets, operands, extents)
    task.place(columns.at(strip), rings, start)
    first = top + band * height
    task.advance(order.outputs[0].pace, first, lang.at_most(first + height, bottom))


class _Task:
    def __init__(
        self,
        order: Order,
        image: Value,
        targets: Sequence[tuple[Stage, Ref, Steps]],
        operands: Sequence[Any],
        extents: Sequence[Sequence[Value]],
    ) -> None:
        self.order, self.image, self.targets, self.operands = order, image, targets, operands
        self.heights, self.widths = zip(*extents)
        self.down = Axis(ROWS, self.heights, lang.at_most, lang.at_least, self._sampled)
        self.done = {x.head.pace: Variable(-(2**62)) for x in order.loops}
        """For each pace, the step that it has come to."""

    def place(self, columns: Ref, rings: Sequence[Sequence[Value]], memory: Pointer) -> None:
        """Find the strip's columns, and lay the rings out."""
        parts = enumerate([*self.order.loops, *self.order.kept])
        self.columns = {x: (columns.element(i, 0), columns.element(i, 1)) for i, x in parts}
        self.rings: dict[Any, _Ring] = {}
        for stage, (offset, pitch, rows) in zip(self.order.kept, rings):
            first = self.columns[self.order.loop[stage]][0] * stage.channels
            start = (memory + offset).to(stage.dtype) + -first
            ring = self.rings[stage] = _Ring(start, pitch, ring_rows(self.order, stage) or rows)
            if (value := self._border(stage)[1]) is not None:
                low, high = (x * stage.channels for x in self.columns[stage])
                for i in loop(low, high):
                    ring.slot(ring.rows)[i] = value

    def _sampled(self, stage: Stage, first: Value, end: Value) -> Span:
        return sampled.span(self.operands[stage.tables], first, end)

    def _border(self, stage: Stage) -> tuple[str, Value | None]:
        """The rule and the value of the one border that a ring holds."""
        for reader, read in self.order.readers[stage]:
            if read.leaves(COLUMNS) or read.border == "constant":
                rule, fill = reader.border(read)
                value = self.operands[fill.position].value if isinstance(fill, Operand) else None
                return rule, value
        return "valid", None

    def advance(self, pace: Hashable, first: Value, end: Value, leap: Index = 1) -> None:
        """Step the loops of a pace on, until the last has its rows from `first` to `end`.

        The next rows that are wanted will be about `leap` further down.
        """
        own = [x for x in self.order.loops if x.head.pace == pace]
        rows = self.order.spans(own, self.down, (first, end))
        start, _ = self.down.union([(rows[x][0] - x.lead, end) for x in own])
        for step in loop(lang.at_least(start, self.done[pace].value), end):
            for x in own:
                y = step + x.lead
                with when((y >= rows[x][0]) & (y < self.heights[x.head.grid])):
                    self.compute(x, y, leap)
        self.done[pace].value = lang.at_least(self.done[pace].value, end)

    def compute(self, own: Loop, y: Value, leap: Index) -> None:
        rows = {}
        for stage in own.stages:
            for i, (source, read) in enumerate(zip(stage.sources, stage.reads)):
                if isinstance(source, Operand) or source in own.stages:
                    continue
                reached = self.down.reached(stage, read, y, y + 1)
                later = lang.at_most(y + leap, self.heights[stage.grid] - 1)
                gap = self.down.reached(stage, read, later, later + 1)[0] - reached[0]
                if isinstance(source, Stage) and not read.keeps_pace(ROWS):
                    self.advance(source.pace, *self.down.inside(source, read, *reached), gap)
                rows[stage, i] = self._rows(source, read, reached[0], gap)
        # A lone loop goes through its output in order, which the processor foresees by itself.
        ahead = [out.strides[0] if self.rings else None for _, out, _ in self.targets]
        kept = [(x, Row(self.rings[x].row(y), x.steps)) for x in own.stages if x in self.rings]
        targets = kept + [
            (stage, Row(out.at(y).pointer, steps, out.strides[-1], pitch))
            for (stage, out, steps), pitch in zip(self.targets, ahead)
            if stage in own.stages
        ]
        reader, (first, end) = Reader(self.operands, rows, y, 1), self.columns[own]
        if own.head.is_sampled(COLUMNS):
            sampled.compute_row(own.head, reader, targets[0][1], first, end)
        else:
            vectors.compute_row(own, reader, targets, first, end)
        for stage, row in kept:
            self._fill_margins(stage, row.pointer)

    def _rows(
        self, source: Image | Stage, read: Read, top: Value, gap: Value
    ) -> Callable[[Index], Row]:
        """What finds the row at an offset. Those in reach are listed before the inner loop."""
        find, plane, ahead = partial(self._row, source, read), 0, None
        if isinstance(source, Image):
            _, pitch, _, plane = self.operands[source.position].strides
            ahead = gap * pitch
        if (reach := read.rows) is SAMPLED:
            return lambda tap: Row(find(top + tap), source.steps, plane, ahead)
        count = reach.high + 1 - reach.low
        listed = lang.private(GLOBAL, count)
        for i in range(count) if count <= _UNROLLED_ROWS else loop(count):
            listed[i] = find(top + i).address

        def row(dy: Index) -> Row:
            is_new = isinstance(dy, int) and dy > reach.high - reach.step
            pointer = Pointer(listed[dy - reach.low], source.dtype)
            return Row(pointer, source.steps, plane, ahead if is_new else None)

        return row

    def _row(self, source: Image | Stage, read: Read, y: Value) -> Pointer:
        inside = fold(y, self.heights[source.grid], read.border) if read.leaves(ROWS) else y
        if isinstance(source, Image):
            found: Pointer = self.operands[source.position].at(self.image, inside).pointer
            return found
        ring = self.rings[source]
        if read.border != "constant":
            return ring.row(inside)
        is_inside = inside == y
        return ring.row(inside).where(is_inside, ring.slot(ring.rows))

    def _fill_margins(self, stage: Stage, row: Pointer) -> None:
        rule, value = self._border(stage)
        if rule == "valid":
            return
        (low, high), width, channels = self.columns[stage], self.widths[stage.grid], stage.channels
        for first, end in (low, lang.at_most(high, 0)), (lang.at_least(low, width), high):
            for x in loop(first, end):
                inside = fold(x, width, rule)
                for c in range(channels) if channels <= MOST_MIXED else loop(channels):
                    row[x * channels + c] = row[inside * channels + c] if value is None else value
