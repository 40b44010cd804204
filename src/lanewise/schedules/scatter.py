"""Scatter: rows of updates are combined into the rows that their indices name.

Each element of the output belongs to one worker, which goes through the updates in their order.
So repeated indices need no atomics, and give one result on every target.
"""

import math
from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.lang import Formula, Value, loop, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.gpu.scatter import scatter_rows
from lanewise.schedules.map import copy, dense, reshaped
from lanewise.schedules.operands import Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, task_count

# Every owner of rows reads all the indices, so there are only as many as long rows pay for.
_BYTES_PER_OWNER = 256


def scatter(
    plan: Plan, results: Sequence[View], operands: Sequence[Any], depth: int, combine: Formula
) -> None:
    """Copy the first operand, and then `row = combine(row, update)` for each place not below 0.

    A place is a flat index into the first `depth` axes.
    """
    [out], (source, places, updates) = results, operands
    rows, width = math.prod(out.shape[:depth]), math.prod(out.shape[depth:])
    places = reshaped(plan, places, (places.size,))
    updates = reshaped(plan, updates, (places.size, width))
    if plan.target.is_gpu:
        stored = source if type(source) is View else dense(plan, source, out.shape)
        out, source = (reshaped(plan, x, (rows, width)) for x in (out, stored))
        scatter_rows(plan, out, source, places, updates, combine)
        return
    copy(plan, out, source)
    ns = estimate(updates.size, [updates] * 3) + places.size
    owners = min(task_count(ns), ceil_div(width * out.dtype.itemsize, _BYTES_PER_OWNER))
    plan.launch(
        _scatter,
        combine,
        tasks=owners,
        ns=ns,
        out=reshaped(plan, out, (rows, width)),
        places=places,
        updates=updates,
        shape=updates.shape,
        owned=ceil_div(rows, owners),
    )


def _scatter(
    combine: Formula, *, out: Ref, places: Ref, updates: Ref, shape: list[Value], owned: Value
) -> None:
    target, owner, (count, width) = lang.current_target(), lang.task(), shape

    def apply(end: Value, lanes: int) -> None:
        for i in loop(count):
            place = places.element(i)
            with when((place >= owner * owned) & (place < (owner + 1) * owned)):
                row, update = out.at(place), updates.at(i)
                for at, part in loops.vectors(end, lanes):
                    new = combine(row.load(at, lanes, part), update.load(at, lanes, part))
                    row.store(at, lang.splat(new, lanes), part)

    with when(width == 1):
        apply(lang.as_value(1), 1)
    with when(width > 1):
        apply(width, target.lanes(out.pointer.dtype))
