"""Spacing: goes through points from the strongest down, and drops those too near a kept one.

Points are filed in square cells about as wide as that distance, so few cells can hold a rival.
One pass in order of strength decides everything, and a CPU does just that. A GPU first runs rounds
that decide in parallel every point with no stronger rival left. They leave that pass nothing to do,
unless strengths fall steadily along a chain of rivals.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import boolean, i32, i64, u8
from lanewise.lang import Value, Variable, convert, when
from lanewise.lang.system import atomic_swap
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.map import copy
from lanewise.schedules.operands import Operand, Ref, Scalar, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.scan import scan
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.vision.point_lists import (
    entries,
    entries_of,
    in_parts,
    part_count,
    strongest_first,
)

_OPEN, _KEPT, _DROPPED = range(3)
_NOBODY = -1
_ROUNDS = 8
_BATCH = 64  # Parts that the last pass can skip at once.
_LEAST_SHIFT = 2  # Smaller cells would take longer to clear than they save.


class _Points(NamedTuple):
    """The candidates. Kernels name each by its rank, which `order` turns into its row."""

    places: Ref
    order: Ref
    states: Ref

    def place(self, rank: Value) -> list[Value]:
        row = convert(self.order.element(rank), i64)
        return [convert(self.places.element(row, axis), i64) for axis in range(2)]

    def state(self, rank: Value) -> Value:
        return self.states.element(rank)


class _Grid(NamedTuple):
    """A linked list of points for each cell. A ring of empty cells surrounds the image."""

    heads: Ref
    links: Ref
    shift: Value
    """A cell's side is 2**shift."""
    square: Value
    """Points are rivals if the square of their distance is under this."""
    reach: Value
    """The most by which the x or the y of rivals differ."""

    def _cell(self, at: Value) -> Value:
        return (at >> self.shift) + 1

    def _cells_around(self, at: Value) -> Iterator[Value]:
        return lang.loop(self._cell(at - self.reach), self._cell(at + self.reach) + 1)

    def add(self, points: _Points, rank: Value) -> None:
        column, row = map(self._cell, points.place(rank))
        self.links.store(rank, atomic_swap(self.heads.at(row, column).pointer, convert(rank, i32)))

    def has_rival(
        self, points: _Points, rank: Value, counts: Callable[[Value], Value] | None = None
    ) -> Value:
        (x, y), found = points.place(rank), Variable(lang.constant(False, boolean))
        for row in self._cells_around(y):
            for column in self._cells_around(x):
                link = Variable(self.heads.element(row, column))
                with lang.forever():
                    lang.leave((link.value == _NOBODY) | found.value)
                    other = convert(link.value, i64)
                    u, v = points.place(other)
                    is_near = (u - x) * (u - x) + (v - y) * (v - y) < self.square
                    found.value = is_near & counts(other) if counts else is_near
                    link.value = self.links.element(other)
        return found.value


def space_out(
    plan: Plan,
    results: Sequence[View],
    operands: Sequence[Operand],
    size: Sequence[int],
    distance: float,
) -> None:
    """From points of an image of `size`, their strengths and their count, make the same three."""
    places, strengths, count = operands
    assert isinstance(strengths, View) and isinstance(count, View)
    square = math.ceil(min(distance, sum(size)) ** 2)
    reach = math.isqrt(max(square - 1, 0))
    shift = max(reach.bit_length(), _LEAST_SHIFT)

    def new_grid() -> _Grid:
        heads = plan.temporary(tuple(ceil_div(n, 1 << shift) + 2 for n in size), i32)
        copy(plan, heads, Scalar.of(_NOBODY, i32))
        links = plan.temporary(strengths.shape, i32)
        return _Grid._make([heads, links, shift, square, reach])

    order, states = strongest_first(plan, strengths, count), plan.temporary(strengths.shape, u8)
    work = in_parts(plan, count)
    work["points"] = _Points._make([places, order, states])
    kept, everyone = new_grid(), [new_grid()] if plan.target.is_gpu else []
    # A point looks at its rivals while they change their states, so it reads these instead.
    standing = [plan.temporary(strengths.shape, u8) for _ in everyone]
    busy = plan.temporary((ceil_div(part_count(plan.target), _BATCH),), u8)
    plan.launch(_open, **work, busy=busy, grids=everyone, standing=standing)
    for _ in range(_ROUNDS if plan.target.is_gpu else 0):
        plan.launch(_keep_unrivalled, **work, kept=kept, everyone=everyone[0], standing=standing[0])
        plan.launch(_drop_beaten, **work, kept=kept, standing=standing[0])
    tallies, ends = (plan.temporary((part_count(plan.target),), i64) for _ in range(2))
    plan.launch(_tally, **work, tallies=tallies, busy=busy, state=_OPEN)
    alone: dict[str, Any] = work | shared_out(plan, 1, 0)
    plan.launch(_decide_in_order, **alone, kept=kept, tallies=tallies, busy=busy)
    plan.launch(_tally, **work, tallies=tallies, busy=busy, state=_KEPT)
    scan(plan, [ends], [tallies], 0, i64)
    plan.launch(_write, **work, outs=results[:2], strengths=strengths, tallies=tallies, ends=ends)
    copy(plan, results[2], ends.restrided((), (), ends.size - 1))


def _open(
    *,
    share: list[Value],
    count: Ref,
    points: _Points,
    busy: Ref,
    grids: list[_Grid],
    standing: list[Ref],
) -> None:
    for part in units(share):
        with when(part % _BATCH == 0):
            busy.pointer[part // _BATCH] = 0
    for rank in entries(share, count):
        points.states.pointer[rank] = _OPEN
        for grid, flags in zip(grids, standing):
            flags.pointer[rank] = 1
            grid.add(points, rank)


def _keep(points: _Points, rank: Value, kept: _Grid) -> None:
    points.states.pointer[rank] = _KEPT
    kept.add(points, rank)


def _keep_unrivalled(
    *, share: list[Value], count: Ref, points: _Points, kept: _Grid, everyone: _Grid, standing: Ref
) -> None:
    for rank in entries(share, count):

        def is_ahead(other: Value, rank: Value = rank) -> Value:
            return (other < rank) & (standing.element(other) != 0)

        with when(points.state(rank) == _OPEN), when(~everyone.has_rival(points, rank, is_ahead)):
            _keep(points, rank, kept)


def _drop_beaten(
    *, share: list[Value], count: Ref, points: _Points, kept: _Grid, standing: Ref
) -> None:
    for rank in entries(share, count):
        with when(points.state(rank) == _OPEN), when(kept.has_rival(points, rank)):
            points.states.pointer[rank], standing.pointer[rank] = _DROPPED, 0


def _decide_in_order(
    *, share: list[Value], count: Ref, points: _Points, kept: _Grid, tallies: Ref, busy: Ref
) -> None:
    def busy_parts(parts: int) -> Iterator[Value]:
        for first in lang.loop(0, parts, _BATCH):
            with when(busy.element(first // _BATCH) != 0):
                yield from lang.loop(first, first + min(_BATCH, parts))

    for _ in units(share):
        for part in busy_parts(part_count(lang.current_target())):
            with when(tallies.element(part) > 0):
                for rank in entries_of(part, count):
                    with when(points.state(rank) == _OPEN), when(~kept.has_rival(points, rank)):
                        _keep(points, rank, kept)


def _tally(
    *, share: list[Value], count: Ref, points: _Points, tallies: Ref, busy: Ref, state: Value
) -> None:
    for part in units(share):
        found = Variable(0)
        for rank in entries_of(part, count):
            found.value += convert(points.state(rank) == convert(state, u8), i64)
        tallies.store(part, found.value)
        with when(found.value > 0):
            busy.pointer[part // _BATCH] = 1


def _write(
    *,
    share: list[Value],
    count: Ref,
    points: _Points,
    outs: list[Ref],
    strengths: Ref,
    tallies: Ref,
    ends: Ref,
) -> None:
    for part in units(share):
        at = Variable(ends.element(part) - tallies.element(part))
        for rank in entries_of(part, count):
            with when(points.state(rank) == _KEPT):
                row = convert(points.order.element(rank), i64)
                outs[0].at(at.value).store(0, points.places.at(row).load(0, 2))
                outs[1].store(at.value, strengths.element(row))
                at.value += 1
