"""The loops of HOG: a histogram for each cell, and a norm for each block of cells."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence

from lanewise import lang
from lanewise.core.dtypes import f32, i32
from lanewise.lang import Formula, Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.axes import floor_power_of_two
from lanewise.schedules.lanes import folded, lane_sums
from lanewise.schedules.operands import Operand, Ref, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.work import estimate


def strongest(dx: Sequence[Value], dy: Sequence[Value]) -> tuple[Value, Value]:
    """The longest of the channels' gradients, and the first of equals."""

    def strength(gradient: tuple[Value, Value]) -> Value:
        x, y = (lang.convert(part, f32) for part in gradient)
        return x * x + y * y

    best, *others = zip(dx, dy)
    for other in others:
        wins = strength(other) > strength(best)
        best = lang.select(wins, other[0], best[0]), lang.select(wins, other[1], best[1])
    return best


def _places(shape: Sequence[Value], share: list[Value]) -> Iterator[list[Value]]:
    """Loop over this task's indices in a shape. A CPU divides only once for each row."""
    if lang.current_target().is_gpu:
        yield from (loops.unravel(unit, shape) for unit in units(share))
        return
    each, count = share
    first = lang.task() * each
    for (*row, start), _, length in loops.runs(shape, first, lang.at_most(first + each, count)):
        yield from ([*row, x] for x in lang.loop(start, start + length))


def cell_histograms(
    plan: Plan,
    results: Sequence[View],
    operands: Sequence[Operand],
    cell: tuple[int, int],
    vote: Formula,
    place: Formula,
) -> None:
    """Fill (images, rows, columns, bins) from two (images, channels, height, width) gradients.

    A pixel's `vote` is shared between the two bins around its `place`, which is from 0 to under
    bins + 1. Both are formulas of the gradient.
    """
    [out], [dx, _] = results, operands
    assert isinstance(dx, View)
    *grid, bins = out.shape
    ns = estimate(math.prod(grid) * math.prod(cell), operands, 4 * (40 + 3 * bins))
    plan.launch(
        _cell_histograms,
        *(cell, dx.shape[1], bins, vote, place),
        **shared_out(plan, math.prod(grid), ns),
        out=out,
        gradients=operands,
        grid=grid,
    )


def _cell_histograms(
    cell: tuple[int, int],
    channels: int,
    bins: int,
    vote: Formula,
    place: Formula,
    *,
    out: Ref,
    gradients: list[Ref],
    grid: list[Value],
    share: list[Value],
) -> None:
    # A vector holds a tile of the cell. Each bin has its own vector of sums, so no lanes collide.
    lanes = lang.current_target().lanes(f32)
    width = min(lanes, floor_power_of_two(cell[1]))
    height = min(lanes // width, floor_power_of_two(cell[0]))
    lanes = height * width
    lane = lang.iota(i32, lanes)

    def tile(plane: Ref, y: Value, x: Value) -> Value:
        rows = [plane.at(y + i).load(x, width) for i in range(height)]
        return lang.join(rows) if width > 1 else lang.vector(rows)

    def tiles(extent: int, side: int, offsets: Value) -> Iterator[tuple[Value, Value]]:
        """Where each tile starts, and which lanes are new: the last may overlap the one before."""
        for at in lang.loop(0, extent, side):
            start = lang.at_most(at, extent - side) if extent % side else at
            yield start, offsets >= lang.convert(at - start, i32)

    for image, row, column in _places(grid, share):
        sums = [Variable(lang.constant(0, f32), lanes) for _ in range(bins)]
        for y, is_new_row in tiles(cell[0], height, lane // width):
            for x, is_new_column in tiles(cell[1], width, lane % width):
                corner = row * cell[0] + y, column * cell[1] + x
                gradient = strongest(
                    *([tile(g.at(image, c), *corner) for c in range(channels)] for g in gradients)
                )
                weight = lang.select(is_new_row & is_new_column, vote(*gradient), 0)
                _add_votes(sums, weight, place(*gradient))
        for first in range(0, bins, lanes):
            some = [total.value for total in sums[first : first + lanes]]
            count = lang.as_value(len(some)) if len(some) < lanes else None
            out.at(image, row, column).store(first, lane_sums(some), count)


def _add_votes(sums: Sequence[Variable], weight: Value, place: Value) -> None:
    whole = lang.convert(lang.at_least(place, 0), i32)
    upper = weight * (place - lang.convert(whole, f32))
    lower, whole = weight - upper, lang.select(whole == len(sums), 0, whole)
    for i in range(len(sums)):
        is_here = whole == i
        for total, part in (sums[i], lower), (sums[(i + 1) % len(sums)], upper):
            total.value = lang.select(is_here, total.value + part, total.value)


def block_norms(
    plan: Plan, results: Sequence[View], operands: Sequence[Operand], norm: str
) -> None:
    """Fill (images, rows, columns, n) with normalized blocks.

    The operands are the blocks, as (images, rows, columns, cell rows, n / cell rows), and the clip.
    """
    [out], [blocks, clip] = results, operands
    assert isinstance(blocks, View)
    grid = out.shape[:3]
    split = shared_out(plan, math.prod(grid), estimate(out.size, [out], 60))
    plan.launch(
        _block_norms, norm, *blocks.shape[3:], **split, out=out, blocks=blocks, clip=clip, grid=grid
    )


def _block_norms(
    norm: str,
    height: int,
    width: int,
    *,
    out: Ref,
    blocks: Ref,
    clip: Uniform,
    grid: list[Value],
    share: list[Value],
) -> None:
    lanes = min(lang.current_target().lanes(f32), floor_power_of_two(width))

    def parts(block: Ref) -> Iterator[tuple[Value, Value, Value]]:
        """Each vector's place in the result, its values, and which of them are not repeats."""
        for y in lang.loop(height):
            for at in lang.loop(0, width, lanes):
                start = lang.at_most(at, width - lanes)
                is_new = lang.iota(i32, lanes) >= lang.convert(at - start, i32)
                yield y * width + start, block.at(y).load(start, lanes), is_new

    def factor(block: Ref, term: Callable[[Value], Value], floor: float) -> Value:
        sums = Variable(lang.constant(0, f32), lanes)
        for _, x, is_new in parts(block):
            sums.value += lang.select(is_new, term(x), 0)
        return 1 / (lang.sqrt(folded(operator.add, sums.value)) + floor)

    def normalize(block: Ref, result: Ref) -> None:
        first = factor(block, lambda x: x if norm == "l1" else x * x, 0.1 * height * width)

        def scaled(x: Value) -> Value:
            return lang.at_most(clip.value, x * first) if norm == "l2_hys" else x * first

        second = factor(block, lambda x: scaled(x) * scaled(x), 1e-3) if norm == "l2_hys" else 1
        for at, x, _ in parts(block):
            result.store(at, scaled(x) * second)

    for index in _places(grid, share):
        normalize(blocks.at(*index), out.at(*index))
