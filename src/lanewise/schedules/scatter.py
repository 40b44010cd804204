"""Scatter: rows of updates are combined into the rows that their indices name.

Each element of the output belongs to one worker, which goes through the updates in their order.
So repeated indices need no atomics, and give one result on every target.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i64
from lanewise.lang import Formula, Value, loop, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.gpu.scatter import scatter_rows
from lanewise.schedules.map import copy, dense, map_into, reshaped
from lanewise.schedules.operands import Ref, Scalar, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, task_count

# Every owner of rows reads all the indices, so there are only as many as long rows pay for.
_BYTES_PER_OWNER = 256


def scatter(
    plan: Plan, results: Sequence[View], operands: Sequence[Any], locate: Formula, combine: Formula
) -> None:
    """Copy the first operand, and then `row = combine(row, update)` for each place not below 0.

    A place is a flat index into the leading axes: `locate(*coordinates, *their extents)`.
    """
    [out], (source, indices, updates) = results, operands
    count, depth = math.prod(indices.shape[:-1]), indices.shape[-1]
    rows, width = math.prod(out.shape[:depth]), math.prod(out.shape[depth:])
    indices = reshaped(plan, indices, (count, depth))
    updates = reshaped(plan, updates, (count, width))
    extents = [Scalar.of(extent, i64) for extent in out.shape[:depth]]
    if plan.target.is_gpu:
        columns = [indices.cropped(1, axis, 1).permuted([0]) for axis in range(depth)]
        fill = partial(map_into, formula=locate, operands=[*columns, *extents])
        places = plan.derive(indices, (locate, *extents), (count,), i64, fill)
        stored = source if type(source) is View else dense(plan, source, out.shape)
        out, source = (reshaped(plan, x, (rows, width)) for x in (out, stored))
        scatter_rows(plan, out, source, places, updates, combine)
        return
    copy(plan, out, source)
    ns = estimate(updates.size, [updates] * 3) + count
    owners = min(task_count(ns), ceil_div(width * out.dtype.itemsize, _BYTES_PER_OWNER))
    plan.launch(
        _scatter,
        locate,
        combine,
        tasks=owners,
        ns=ns,
        out=reshaped(plan, out, (rows, width)),
        indices=indices,
        extents=extents,
        updates=updates,
        shape=updates.shape,
        owned=ceil_div(rows, owners),
    )


def _scatter(
    locate: Formula,
    combine: Formula,
    *,
    out: Ref,
    indices: Ref,
    extents: list[Uniform],
    updates: Ref,
    shape: list[Value],
    owned: Value,
) -> None:
    first, (count, width) = lang.task() * owned, shape
    lanes = lang.current_target().lanes(out.pointer.dtype)

    def place_of(i: Value) -> Value:
        coordinates = (indices.element(i, axis) for axis in range(len(extents)))
        return locate(*coordinates, *(extent.value for extent in extents))

    with when(width == 1):  # One task owns them all, and they are neighbours.
        for i in loop(count):
            with when((place := place_of(i)) >= 0):
                out.pointer[place] = combine(out.pointer[place], updates.element(i))
    with when(width > 1):
        for i in loop(count):
            place = place_of(i)
            with when((place >= first) & (place < first + owned)):
                row, update = out.at(place), updates.at(i)
                for at, part in loops.vectors(width, lanes):
                    new = combine(row.load(at, lanes, part), update.load(at, lanes, part))
                    row.store(at, lang.splat(new, lanes), part)
