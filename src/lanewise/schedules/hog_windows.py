"""What becomes of the ranked windows of a detector. They lie on grids, one for each model."""

import math
from collections.abc import Sequence

from lanewise import lang
from lanewise.core.dtypes import f32, i32, i64
from lanewise.lang import Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.map import copy, reshaped
from lanewise.schedules.operands import Operand, Ref, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units


def _as_rows(plan: Plan, count: Operand) -> View:
    assert isinstance(count, View)
    return reshaped(plan, count, (1,))


def thin_windows(
    plan: Plan, results: Sequence[View], operands: Sequence[Operand], stride: tuple[int, int]
) -> None:
    """Copy a grid of scores, with NaN for each window that is too close to a kept, better one.

    The other operands are the flat indices of windows, best first, their number, and the distance.
    Each choice depends on those before it, so this is one task.
    """
    [out], [scores, order, count, distance] = results, operands
    copy(plan, out, scores)
    given = {"order": order, "count": _as_rows(plan, count), "distance": distance}
    plan.launch(_thin_windows, tasks=1, ns=0, out=out, **given, sizes=(*out.shape, *stride))


def _thin_windows(
    *, out: Ref, order: Ref, count: Ref, distance: Uniform, sizes: list[Value]
) -> None:
    lanes, least = lang.current_target().lanes(f32), distance.value

    def reach(at: Value, extent: Value, step: Value) -> tuple[Value, Value]:
        steps = lang.at_most(least / lang.convert(step, f32), lang.convert(extent, f32))
        radius = lang.convert(steps, i64)
        return lang.at_least(at - radius, 0), lang.at_most(at + radius + 1, extent)

    for rank in lang.loop(lang.convert(count.element(0), i64)):
        y, x = loops.unravel(lang.convert(order.element(rank), i64), sizes[:2])
        score = out.element(y, x)
        with lang.when(~lang.is_nan(score)):
            left, right = reach(x, sizes[1], sizes[3])
            for row in lang.loop(*reach(y, sizes[0], sizes[2])):
                for at, tail in loops.vectors(right, lanes, left):
                    columns = lang.iota(i32, lanes) + lang.convert(at - x, i32)
                    dx = lang.convert(columns, f32) * lang.convert(sizes[3], f32)
                    dy = lang.convert((row - y) * sizes[2], f32)
                    is_near = lang.sqrt(dx * dx + dy * dy) < least
                    others = out.at(row).load(at, lanes, tail)
                    out.at(row).store(at, lang.select(is_near, math.nan, others), tail)
            out.at(y).store(x, score)


def list_windows(
    plan: Plan,
    results: Sequence[View],
    operands: Sequence[Operand],
    grids: Sequence[Sequence[int]],
    margin: int,
) -> None:
    """Fill the (x, y, width, height), the score and the grid of each ranked window.

    The operands are all grids' scores in a row, indices into that, and their number. A grid is its
    number of windows, its columns, and the (rows, columns) of its stride and of a window.
    """
    scores, order, count = operands
    plan.launch(
        _list_windows,
        **shared_out(plan, results[1].size, results[1].size / 4),
        out=results,
        given=[scores, order, _as_rows(plan, count)],
        grids=grids,
        margin=margin,
    )


def _list_windows(
    *, out: list[Ref], given: list[Ref], grids: list[list[Value]], margin: Value, share: list[Value]
) -> None:
    scores, order, count = given
    for rank in units([share[0], lang.convert(count.element(0), i64)]):
        index = Variable(lang.convert(order.element(rank), i64))
        out[1].store(rank, scores.element(index.value))
        for model, (size, columns, down, across, height, width) in enumerate(grids):
            with lang.when((index.value >= 0) & (index.value < size)):
                y, x = loops.unravel(index.value, [0, columns])
                for i, part in enumerate([x * across + margin, y * down + margin, width, height]):
                    out[0].at(rank).store(i, lang.convert(part, i32))
                out[2].store(rank, lang.as_value(model))
            index.value -= size
