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
from lanewise.schedules.map import copy, reshaped
from lanewise.schedules.operands import Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, task_count

# Every owner of rows reads all the indices, so there are only as many as long rows pay for.
_BYTES_PER_OWNER, _GPU_ITEMS = 256, 1024


def scatter(
    plan: Plan, results: Sequence[View], operands: Sequence[Any], depth: int, combine: Formula
) -> None:
    """Copy the first operand, and then `row = combine(row, update)` for each place not below 0.

    A place is a flat index into the first `depth` axes.
    """
    [out], (source, places, updates) = results, operands
    copy(plan, out, source)
    rows, width = math.prod(out.shape[:depth]), math.prod(out.shape[depth:])
    places = reshaped(plan, places, (places.size,))
    updates = reshaped(plan, updates, (places.size, width))
    ns = estimate(updates.size, [updates] * 3) + places.size
    if plan.target.is_gpu:
        owners = max(_GPU_ITEMS // width, 1)
        tasks = ceil_div(owners * width, plan.target.group_size)
    else:
        tasks = owners = min(task_count(ns), ceil_div(width * out.dtype.itemsize, _BYTES_PER_OWNER))
    plan.launch(
        _scatter,
        combine,
        tasks=tasks,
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
    target, (count, width) = lang.current_target(), shape

    def apply(owner: Value, first: Value | int, end: Value, lanes: int) -> None:
        for i in loop(count):
            place = places.element(i)
            with when((place >= owner * owned) & (place < (owner + 1) * owned)):
                row, update = out.at(place), updates.at(i)
                for at, part in loops.vectors(end, lanes, first):
                    new = combine(row.load(at, lanes, part), update.load(at, lanes, part))
                    row.store(at, lang.splat(new, lanes), part)

    if target.is_gpu:
        owner, column = loops.unravel(lang.task() * target.group_size + lang.item(), [0, width])
        apply(owner, column, column + 1, 1)
        return
    with when(width == 1):
        apply(lang.task(), 0, lang.as_value(1), 1)
    with when(width > 1):
        apply(lang.task(), 0, width, target.lanes(out.pointer.dtype))
