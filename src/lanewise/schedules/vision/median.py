"""The median of large boxes of bytes. On a CPU its cost hardly grows with the box.

For each of the 256 levels, a tally counts the pixels that are no higher. Each column has one, which
gains a pixel and loses one when the box moves down. The box's own gains a column's and loses one
when it moves right. The median is the number of levels at which that has under half the pixels.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, cast

from lanewise import lang
from lanewise.core.dtypes import i16, u8
from lanewise.lang import Index, Pointer, Value, Variable, at_most, convert, loop, select
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.lanes import folded, zeros
from lanewise.schedules.map import reshaped
from lanewise.schedules.operands import Ref, View
from lanewise.schedules.pipeline.stages import Taps
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.vision.selection import LONGEST_SIDE, Bisection

_LEVELS = 256
_TILE_COLUMNS = 320
_PIXEL_NS = 5


def box_median(
    plan: Plan, results: list[View], operands: Sequence[Any], box: tuple[int, int], shape: Any
) -> None:
    """Fill an NHWC result of `shape` from an image that includes its border."""
    (batch, height, width, channels), ns = shape, math.prod(shape) * _PIXEL_NS
    views = {"out": reshaped(plan, results[0], shape), "image": operands[0]}
    if plan.target.is_gpu:
        share = shared_out(plan, math.prod(shape), ns)
        plan.launch(_median_by_bisection, box, **share, **views, shape=shape)
        return
    tile_rows = max(2 * box[0], 120)  # A tile must first tally as many rows as the box has.
    grid = batch, ceil_div(height, tile_rows), ceil_div(width, _TILE_COLUMNS), channels
    plan.launch(
        _median_by_tallies,
        **shared_out(plan, math.prod(grid), ns),
        **views,
        box=box,
        grid=grid,
        size=(height, width),
        tile_rows=tile_rows,
    )


@dataclass(frozen=True, eq=False)
class _Box:
    """As much of `Taps` as a bisection uses."""

    corner: Ref
    lanes: int = 1

    def __call__(self, source: int, dy: Index, dx: Index) -> Value:
        return self.corner.element(dy, dx)


def _plane(image: Ref, n: Value, top: Value, left: Value, channel: Value) -> Ref:
    """One channel, from a pixel on."""
    return Ref(image.at(n, top, left, channel).pointer, image.strides[1:3])


def _median_by_bisection(
    box: tuple[int, int], *, share: list[Value], out: Ref, image: Ref, shape: list[Value]
) -> None:
    cells = tuple(product(range(box[0]), range(box[1])))
    for unit in units(share):
        place = loops.unravel(unit, shape)
        taps = cast(Taps, _Box(_plane(image, *place)))
        out.at(*place).pointer.store(Bisection(u8, cells, len(cells) // 2)(taps))


def _median_by_tallies(
    *,
    share: list[Value],
    out: Ref,
    image: Ref,
    box: list[Value],
    grid: list[Value],
    size: list[Value],
    tile_rows: Value,
) -> None:
    tallies, (rows, columns) = lang.private(u8, (_TILE_COLUMNS + LONGEST_SIDE) * _LEVELS), box
    lanes = lang.current_target().lanes(u8)
    for unit in units(share):
        n, i, j, channel = loops.unravel(unit, grid)
        top, left = i * tile_rows, j * _TILE_COLUMNS
        height, width = at_most(size[0] - top, tile_rows), at_most(size[1] - left, _TILE_COLUMNS)
        pixels, medians = (_plane(x, n, top, left, channel) for x in (image, out))
        reach = width + columns - 1
        for at in loop(0, reach * _LEVELS, lanes):
            (tallies + at).store(zeros(u8, lanes))
        for x in loop(reach):
            for y in loop(rows):
                _count(tallies + x * _LEVELS, pixels.element(y, x))
        for y in loop(height):
            _slide(medians.at(y), tallies, width, columns, rows * columns >> 1)
            lang.leave(y == height - 1)
            for x in loop(reach):
                _count(tallies + x * _LEVELS, pixels.element(y + rows, x), pixels.element(y, x))


def _count(tally: Pointer, gained: Value, lost: Value | None = None) -> None:
    lanes = lang.current_target().lanes(u8)
    for first in range(0, _LEVELS, lanes):
        levels, counts = lang.iota(u8, lanes) + first, (tally + first).load(lanes)
        counts = select(levels >= gained, counts + 1, counts)
        (tally + first).store(counts if lost is None else counts - convert(levels >= lost, u8))


def _slide(medians: Ref, tallies: Pointer, width: Value, columns: Value, rank: Value) -> None:
    """Write a row. The box's tally starts below 0, so that its signs tell where half is reached."""
    lanes = lang.current_target().lanes(i16)
    totals = {first: Variable(convert(~rank, i16), lanes) for first in range(0, _LEVELS, lanes)}

    def counts(column: Value, first: int) -> Value:
        return convert((tallies + (column * _LEVELS + first)).load(lanes), i16)

    for x in loop(columns - 1):
        for first, total in totals.items():
            total.value += counts(x, first)
    for x in loop(width):
        signs = []
        for first, total in totals.items():
            whole = total.value + counts(x + columns - 1, first)
            signs.append(whole >> 15)
            total.value = whole - counts(x, first)
        below = folded(operator.add, sum(signs[1:], signs[0]))
        medians.at(x).pointer.store(convert(-below, u8))
