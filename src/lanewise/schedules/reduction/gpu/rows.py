"""Reductions on a GPU, alone or in a chain with the maps around them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.core.dtypes import i32
from lanewise.schedules.axes import Axis, along, axes_of, ceil_div, extents, padded
from lanewise.schedules.gpu import places
from lanewise.schedules.gpu.places import Access
from lanewise.schedules.operands import Buffer, Operand, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.reduction.gpu import teams
from lanewise.schedules.reduction.gpu.kernel import Form, Split, through_stages
from lanewise.schedules.reduction.gpu.teams import Rows, Teams
from lanewise.schedules.reduction.reducer import Reduction, Stage, Totals

_JOINED_BY_AN_ITEM = 16  # Reading more totals in turn takes longer than a second launch.


class Operands(NamedTuple):
    inputs: Sequence[Operand]
    """They have the kept axes and the reduced ones. An output that has both is the last."""
    sinks: Sequence[Operand]
    """They have only the kept axes: the extras, and then any other output."""
    kept: list[Axis]
    """With the strides of the inputs and then of the sinks."""
    reduced: list[Axis]


def reduce_on_gpu(
    plan: Plan, reduction: Reduction, operands: Operands, is_along: bool, size: int
) -> None:
    """`size` counts the elements of the whole, of which these may be a window."""
    rows = _rows(operands, is_along, size)
    chosen = teams.for_one_pass(plan.target, rows)
    chunks = teams.chunks_for(plan.target, chosen)
    totals = _launch(plan, [_alone(reduction, operands)], operands, rows, chosen, chunks)
    if rows.is_large and not totals[0].size:
        return
    # With one chunk this has no tasks, but a longer input then finds it compiled.
    rows = Rows(rows.number, totals[0].shape[0], False, totals[0].dtype.itemsize, is_large=False)
    own = axes_of(totals, totals[0].shape, range(totals[0].ndim))
    kept = [
        Axis(a.extent, a.strides + b.strides[len(operands.inputs) :])
        for a, b in zip(own[::-1], operands.kept[::-1])
    ]
    operands = Operands(totals, operands.sinks, kept[::-1], own[:1])
    second = Reduction(None, Totals(totals[0].dtype, reduction.reducer), reduction.finish)
    chosen = teams.for_totals(plan.target, rows)
    _launch(plan, [_alone(second, operands)], operands, rows, chosen, runs=rows.length > 0)


def chain_on_gpu(
    plan: Plan, stages: Sequence[Stage], operands: Operands, is_along: bool, size: int
) -> bool:
    """Run the stages as one kernel, unless separate ones would be quicker."""
    rows = _rows(operands, is_along, size)
    passes = 1 + sum(stage.reducer is not None for stage in stages)
    chosen = teams.for_passes(plan.target, rows, passes)
    if chosen is None or _local_bytes(plan, stages) > plan.target.local_bytes:
        return False
    _launch(plan, stages, operands, rows, chosen)
    return True


def _alone(reduction: Reduction, operands: Operands) -> Stage:
    sources = tuple(range(len(operands.inputs)))
    extras = tuple(range(len(sources), len(sources) + len(operands.sinks) - 1))
    return Stage(reduction.finish, extras, True, reduction.reducer, reduction.element, sources)


def _rows(operands: Operands, is_along: bool, size: int) -> Rows:
    length = math.prod(extents(operands.reduced))
    count = size // length if length else math.prod(extents(operands.kept))
    steps = [any(a.strides[i] for a in operands.reduced) for i in range(len(operands.inputs))]
    sizes = [x.dtype.itemsize for x, moves in zip(operands.inputs, steps) if moves]
    return Rows(count, length, is_along, max(sizes, default=4), size >= places.LARGE)


def _local_bytes(plan: Plan, stages: Sequence[Stage]) -> int:
    """For each lane across rows."""
    types = [t for stage in stages if stage.reducer for t in stage.reducer.total_types()]
    return plan.target.group_size * sum(t.itemsize for t in types)


def _launch(
    plan: Plan,
    stages: Sequence[Stage],
    operands: Operands,
    rows: Rows,
    chosen: Teams,
    chunks: int | None = None,
    runs: bool = True,
) -> list[View]:
    """Given `chunks`, it returns their totals, which are empty if it has finished the rows."""
    inputs, sinks, kept, reduced = operands
    kept = padded(kept, 1 if rows.is_large else 4, [*inputs, *sinks])
    reduced = padded(reduced, 1 if rows.is_large else 2, inputs)
    sinks = along([*inputs, *sinks], kept)[len(inputs) :]
    is_along = rows.is_along or not rows.is_large  # Without vectors, one kernel serves both.
    views = along(inputs, [*kept, *reduced] if is_along else [*reduced, *kept])
    count, group = math.prod(extents(kept)), plan.target.group_size

    lanes, across = (chosen.lanes, 1) if is_along else (1, math.gcd(chosen.lanes, count))
    is_strided = 1 not in kept[-1].strides[: len(inputs)]
    while across > 1 and (
        is_strided or across * _local_bytes(plan, stages) >= plan.target.local_bytes
    ):
        across //= 2
    accesses = [Access.of(x, len(reduced if is_along else kept), lanes * across) for x in views]
    accesses += [Access.of(x, len(kept), across) for x in sinks]
    if not rows.is_large:
        accesses = [Access.ROW] * len(accesses)
    if stages[-1].is_per_row:
        *sinks, out = sinks
    else:
        out = views.pop()
        accesses.append(accesses.pop(len(views)))

    step = chosen.size * lanes * chosen.pieces
    chunk = max(ceil_div(chosen.rounds, chunks or 1), 1) * step
    parts, blocks = (
        max(ceil_div(rows.length, chunk), 1),
        ceil_div(count * chosen.size, across * group),
    )
    types = stages[-1].reducer.total_types() if chunks and stages[-1].reducer else []
    totals = [plan.temporary((parts * (parts > 1), *extents(kept)), t) for t in types]
    can_join = bool(types) and "fence_device" in plan.target.instructions
    joins = can_join and 1 < parts <= _JOINED_BY_AN_ITEM * chosen.size
    # Small rows have one kernel, whether or not it has chunks to join.
    tickets = [_zeros(plan, blocks * joins)] if joins or (can_join and not rows.is_large) else []
    team = _log2(chosen.size), 0 if rows.is_along else _log2(group // chosen.size)
    form = Form(
        lanes,
        across,
        is_along,
        chosen.pieces,
        chosen.is_held,
        rows.length % lanes > 0,
        rows.is_narrow(chosen.lanes),
        team if rows.is_large else None,
        tuple(accesses),
    )
    given: dict[str, Any] = {"inputs": views, "extras": sinks, "out": out, "totals": totals}
    plan.launch(
        through_stages,
        tuple(stages),
        form,
        tasks=parts * blocks * runs,
        ns=0,
        kept=places.divisors(extents(kept)),
        reduced=places.divisors(extents(reduced)),
        blocks=places.divisors((parts, blocks))[0],
        split=Split(count, rows.length, chunk, *team, parts * joins),
        tickets=tickets,
        **given,
    )
    return [x.cropped(0, 0, 0) for x in totals] if joins else totals


def _zeros(plan: Plan, count: int) -> View:
    """Counters of one launch's own, which it must leave at zero."""
    if not count:
        return plan.temporary((0,), i32)
    return View.dense(Buffer(plan.backend.upload(np.zeros(count, np.int32)).memory), (count,), i32)


def _log2(n: int) -> int:
    return n.bit_length() - 1
