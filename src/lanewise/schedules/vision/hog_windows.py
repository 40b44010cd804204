"""Turns ranked indices into a detector's windows, which lie on one grid for each model."""

from collections.abc import Sequence

from lanewise import lang
from lanewise.core.dtypes import i32, i64
from lanewise.lang import Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.map import reshaped
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units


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
    assert isinstance(count, View)
    plan.launch(
        _list_windows,
        **shared_out(plan, results[1].size, results[1].size / 4),
        out=results,
        given=[scores, order, reshaped(plan, count, (1,))],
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
