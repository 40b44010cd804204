"""The contraction on a matrix unit, for terms that hold several bytes or narrow floats.

The unit reads the left side in place, as *strips* of evenly spaced rows, two strips at a time.
While it multiplies them by a panel, the vector unit finishes the sums of the two before.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType, u8
from lanewise.lang import Formula, Pointer, Target, Value, Variable, at_most, loop, select
from lanewise.lang.matrix import SIDE, MatrixUnit
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.terms import BrainPairs, Floats, Quads
from lanewise.schedules.operands import Operand, Ref, Source, View, same_in_all_rows
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import Costs, cell

COLUMNS = 2 * SIDE
"""Of a panel."""
# A step takes as long however small its matrices are. Vectors are quicker than smaller ones.
_FEWEST_ROWS, _FEWEST_TERMS = 4, 4
# What a band's rows may take: the first-level cache if the weights stay in the second, else that.
_NEAR_BYTES, _CACHED_BYTES = 16 << 10, 512 << 10
_STEP_NS, _FINISHING_NS = 30, 150  # For two strips and a panel, on Emerald Rapids.
_TASK_NS, _MOST_PARTS = 3000, 8


class _Shapes(NamedTuple):
    height: int
    """The rows of a strip."""
    strips: int
    """Along the last axis of rows. The last one overlaps the one before it."""
    step: int
    """The terms that are multiplied at a time."""


class _Share(NamedTuple):
    pairs: int
    """Of strips, in a thread's cell."""
    panels: int
    band: int
    """The pairs that meet each panel in turn."""
    parts: int
    """The tasks that a cell is cut into. Others can relieve a slow thread of the last ones."""


def can_multiply(target: Target, terms: Floats, columns: int, run: int) -> bool:
    """Whether the unit is any use for a product whose left side has runs of so many terms."""
    has_unit = "matrix" in target.instructions and type(terms) in (Quads, BrainPairs)
    return has_unit and columns > SIDE // 2 and _step(run) >= _FEWEST_TERMS


def _step(run: int) -> int:
    """A divisor, so that no matrix reaches beyond a run."""
    return max(n for n in range(1, SIDE + 1) if run % n == 0)


def suits(target: Target, left: View, row_axes: int, terms: Floats, panels: View) -> bool:
    """The first `row_axes` of `left` are those of the batch and the rows."""
    is_dense = left.strides[-1] == 1 and left.size > 0 and panels.shape[-1] == COLUMNS
    # The vector unit adds floats in another order, which a window of few rows must not show.
    is_tall = left.shape[row_axes - 1] >= _FEWEST_ROWS or terms.sum_type.is_float
    return is_dense and is_tall and can_multiply(target, terms, COLUMNS, left.shape[-1])


def launch(
    plan: Plan,
    out: View,
    left: View,
    row_axes: int,
    panels: View,
    epilogue: Formula,
    extras: Sequence[Operand],
    name: str,
) -> None:
    *batch, _, columns = out.shape
    *outer, length = row_shape = left.shape[len(batch) : row_axes]
    (count, depth, _), strips = panels.shape[-3:], ceil_div(length, SIDE)
    strips += strips % 2 * (math.prod(outer) == 1)
    shapes = _Shapes(ceil_div(length, strips), strips, _step(left.shape[-1]))
    pairs, pair_bytes = ceil_div(math.prod(outer) * strips, 2), 8 * shapes.height * depth
    ns = max(depth // shapes.step * _STEP_NS, _FINISHING_NS)
    costs = Costs(ns, pair_bytes / math.prod(left.shape[row_axes:-1]), 4 * COLUMNS * depth)
    threads = ceil_div(plan.threads, math.prod(batch))

    def shared(tall: int, wide: int, room: int) -> _Share:
        band = ceil_div(tall, ceil_div(tall, max(room // pair_bytes, 1)))
        parts = int(min(tall * wide * ns / _TASK_NS, ceil_div(tall, band) * wide, _MOST_PARTS))
        return _Share(tall, wide, band, max(parts, 1) if plan.threads > 1 else 1)

    others = (
        shared(ceil_div(pairs, down), ceil_div(count, threads // down), room)
        for room in (_NEAR_BYTES, _CACHED_BYTES, _CACHED_BYTES // 4)
        for down in range(1, threads + 1)
        if threads % down == 0
    )
    tall, wide = cell(threads, pairs, count, costs)
    room = _NEAR_BYTES if wide * costs.panel_bytes <= _CACHED_BYTES else _CACHED_BYTES
    share = plan.choose_split(f"split of {name}", shared(tall, wide, room), others)
    cells = math.prod(batch) * ceil_div(pairs, share.pairs) * ceil_div(count, share.panels)
    plan.launch(
        contract_matrices,
        epilogue,
        same_in_all_rows(extras),
        columns % COLUMNS != 0,
        tasks=cells * share.parts,
        ns=math.prod(batch) * pairs * count * ns / 2,
        out=out,
        left=left,
        panels=panels,
        extras=extras,
        batch=batch,
        row_shape=row_shape,
        depth_shape=left.shape[row_axes:],
        columns=columns,
        shapes=shapes,
        share=share,
    )


class _Finisher:
    """Holds the sums of two strips, and puts them through the epilogue a few rows at a time."""

    def __init__(
        self,
        dtype: DType,
        epilogue: Formula,
        out: Ref,
        extras: Sequence[tuple[Source, bool]],
        height: Value,
        columns: Value | None,
    ) -> None:
        """Each extra says whether it is the same in every row. Ragged `columns` are given."""
        self._epilogue, self._out, self._extras = epilogue, out, extras
        self._height, self._columns = height, columns
        self._sums = lang.private(dtype, 2 * SIDE * COLUMNS)
        self._tops, self._column = [Variable(0), Variable(0)], Variable(0)
        self._next = Variable(2 * height)

    def take(self, unit: MatrixUnit, tops: Sequence[Value], column: Value) -> None:
        for i, top in enumerate(tops):
            for j in 0, 1:
                unit.store(i, j, self._sums + (i * self._height * COLUMNS + j * SIDE), COLUMNS)
            self._tops[i].value = top
        self._column.value = column
        self._next.value = select(tops[0] == tops[1], self._height, 0)

    def finish(self, rows: lang.Index) -> None:
        x, first = self._column.value, self._next.value
        count = None if self._columns is None else at_most(self._columns - x, COLUMNS)
        self._next.value = end = at_most(first + rows, 2 * self._height)
        upper, lower = self._tops[0].value, self._tops[1].value - self._height
        for row in loop(first, end):
            y = row + select(row < self._height, upper, lower)
            given = (
                extra.at(0 if is_fixed else y).load(x, COLUMNS, count)
                for extra, is_fixed in self._extras
            )
            result = self._epilogue((self._sums + row * COLUMNS).load(COLUMNS), *given)
            self._out.at(y).store(x, lang.splat(result, COLUMNS), count)


def contract_matrices(
    epilogue: Formula,
    fixed: Sequence[bool],
    is_ragged: bool,
    *,
    out: Ref,
    left: Ref,
    panels: Ref,
    extras: list[Source],
    batch: list[Value],
    row_shape: list[Value],
    depth_shape: list[Value],
    columns: Value,
    shapes: list[Value] | tuple[Value, ...],
    share: Sequence[Value],
) -> None:
    (height, per_run, step), (tall, wide, band, parts), dtype = shapes, share, panels.pointer.dtype
    strip_shape, depth = [*row_shape[:-1], per_run], loops.product(depth_shape)
    strips, count = loops.product(strip_shape), ceil_div(columns, COLUMNS)
    pairs = ceil_div(strips, 2)
    grid = [*batch, ceil_div(pairs, tall), ceil_div(count, wide), parts]
    *index, down, across, part = loops.unravel(lang.task(), grid)
    left, panels, pitch = left.at(*index), panels.at(*index), left.strides[-len(depth_shape) - 1]
    own = [(x.at(*index), is_fixed) for x, is_fixed in zip(extras, fixed)]
    finisher = _Finisher(
        dtype, epilogue, out.at(*index), own, height, columns if is_ragged else None
    )
    unit, rows_a_step = MatrixUnit(height, step, dtype), ceil_div(2 * height, depth // step)

    def locate(strip: Value) -> tuple[Value, Ref]:
        """The first row of a strip, and its terms."""
        run, i = loops.unravel(at_most(strip, strips - 1), [0, per_run])
        x = at_most(i * height, row_shape[-1] - height)
        return run * row_shape[-1] + x, left.at(*loops.unravel(run, row_shape[:-1]), x)

    top, leftmost = down * tall, across * wide
    bottom, width = at_most(top + tall, pairs), at_most(count - leftmost, wide)
    turns = ceil_div(bottom - top, band) * width
    for turn in loop(turns * part // parts, turns * (part + 1) // parts):
        nth, i = loops.unravel(turn, [0, width])
        first, end = top + nth * band, at_most(top + (nth + 1) * band, bottom)
        weights, fetched = panels.at(leftmost + i).pointer, Variable(0)
        # The first band fetches each panel while it multiplies by the one before.
        lines = select(turn + 1 < width, ceil_div(2 * step, end - first), 0)
        for pair in loop(first, end):
            (upper, above), (lower, below) = locate(2 * pair), locate(2 * pair + 1)
            unit.clear()
            for at, position, length in loops.runs(depth_shape, 0, depth):
                for k in loop(0, length, step):
                    lefts = [x.at(*at).pointer + k for x in (above, below)]
                    _multiply(unit, lefts, pitch, weights + (position + k) * COLUMNS)
                    _fetch(weights + depth * COLUMNS, fetched, lines)
                    finisher.finish(rows_a_step)
            finisher.take(unit, (upper, lower), (leftmost + i) * COLUMNS)
    unit.release()
    finisher.finish(2 * SIDE)


def _multiply(
    unit: MatrixUnit, lefts: Sequence[Pointer], pitch: lang.Index, right: Pointer
) -> None:
    """A load waits for the last use of its register, so each comes as late as it can."""
    for j in 0, 1:
        unit.load("right", j, right + j * SIDE, COLUMNS)
        for i, left in enumerate(lefts):
            if j == 0:
                unit.load("left", i, left, pitch)
            unit.multiply(i, j)


def _fetch(first: Pointer, fetched: Variable, lines: Value) -> None:
    for line in loop(fetched.value, fetched.value + lines):
        (first.to(u8) + line * loops.LINE_BYTES).prefetch()
    fetched.value += lines
