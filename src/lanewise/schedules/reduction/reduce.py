"""Reduce: each output element combines all the elements along some axes.

A long reduction is cut into chunks, whose totals a second launch combines. Chunks depend on the
shape alone, so neither threads nor windows change a result.
"""

import math
from collections.abc import Sequence

from lanewise.schedules.axes import (
    Axis,
    along,
    axes_of,
    ceil_div,
    extents,
    merged,
    padded,
    round_up,
)
from lanewise.schedules.operands import Operand, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.reduction import kernels
from lanewise.schedules.reduction.gpu.rows import Operands, chain_on_gpu, reduce_on_gpu
from lanewise.schedules.reduction.reducer import Reduction, Stage, Totals
from lanewise.schedules.work import estimate, in_context, task_count

_CHUNK_BYTES = 128 << 10
_CHUNK_ROWS, _FEW_ROWS = 256, 32
_CACHED_BYTES = 1 << 20
_STRIP_STEP = 2048  # Narrower strips of a row would defeat the hardware's prefetching.
_CACHED_STRIP_STEP = 64  # Where each core has just written some of the columns.
_SHORT_ROW, _FEW_OUTPUTS, _MANY_ROWS = 8, 4, 8192
_SHORT_RUN, _FEWEST_RUNS, _MANY_RUNS = 128, 16, 1024  # The runs of an output, and those of all.


def runs_along(inputs: Sequence[Operand], shape: Sequence[int], axes: Sequence[int]) -> bool:
    """Whether vectors should lie along a reduced axis, being the one nearest in memory."""
    every = axes_of(inputs, shape, range(len(shape)))
    # Folding a vector for every few elements costs more than gathering them across the outputs.
    length, size = math.prod(shape[axis] for axis in axes), math.prod(shape)
    if length <= _SHORT_ROW and size >= _MANY_ROWS * length:
        return False
    if length >= _MANY_ROWS and size <= _FEW_OUTPUTS * length:  # And the other way round.
        return True
    candidates = [i for i, axis in enumerate(every) if axis.extent > 1] or range(len(shape))
    return not shape or min(candidates, key=lambda i: (_distance(every[i]), -i)) in axes


def _distance(axis: Axis) -> float:
    return max(map(abs, axis.strides)) or math.inf


def reduce_into(
    plan: Plan,
    out: View,
    reduction: Reduction,
    inputs: Sequence[Operand],
    shape: Sequence[int],
    axes: Sequence[int],
    extras: Sequence[Operand],
    is_along: bool,
    whole: int | None = None,
) -> None:
    """Reduce `axes` of `inputs`, which have `shape`. `out` and `extras` have the other axes.

    If they are a window, `whole` is the size that `shape` has without it.
    """
    if out.size == 0:
        return
    locates = reduction.reducer.locates
    if plan.target.is_gpu:
        operands = _arranged(inputs, [*extras, out], shape, axes, locates)
        reduce_on_gpu(plan, reduction, operands, is_along, whole or math.prod(shape))
        return
    _, sinks, kept, reduced = _arranged(inputs, [out, *extras], shape, axes, locates)
    kept = padded(kept, 4, [*inputs, *sinks])
    sinks = along([*inputs, *sinks], kept)[len(inputs) :]
    if is_along and not locates and _has_short_runs(reduced, whole or math.prod(shape)):
        # The first stage keeps the runs, which fills its vectors, and the second reduces them.
        *upper, run = reduced
        wide = merged([*(Axis(n, strides[: len(inputs)]) for n, strides in kept), run])
        chunks, totals = _stage(plan, reduction, inputs, padded(wide, 4, inputs), upper, [], False)
        totals = [View.dense(x.buffer, (chunks, *extents([*kept, run])), x.dtype) for x in totals]
        left, runs = [0, len(kept) + 1], True
    else:
        chunks, totals = _stage(plan, reduction, inputs, kept, reduced, sinks, is_along)
        # With one chunk the second stage has no tasks, but a longer input then finds it compiled.
        left, runs = [0], chunks > 1
    second = Reduction(None, Totals(totals[0].dtype, reduction.reducer), reduction.finish)
    kept, reduced = (axes_of(totals, totals[0].shape, x) for x in (range(1, len(kept) + 1), left))
    _stage(plan, second, totals, kept, reduced, sinks, is_along=False, is_last=True, runs=runs)


def _has_short_runs(reduced: Sequence[Axis], size: int) -> bool:
    """Whether a large reduction takes a few neighbours from each of many places."""
    if len(reduced) < 2:
        return False
    *upper, run = extents(reduced)
    return 0 < run <= _SHORT_RUN and math.prod(upper) >= _FEWEST_RUNS and size >= _MANY_RUNS * run


def chain_into(
    plan: Plan,
    out: View,
    stages: Sequence[Stage],
    inputs: Sequence[Operand],
    shape: Sequence[int],
    axes: Sequence[int],
    extras: Sequence[Operand],
    is_along: bool,
    whole: int,
) -> bool:
    """As `reduce_into`, for stages that a GPU runs as one kernel. Returns whether it does.

    `out` has all of `shape` if the last stage is not per row.
    """
    inputs, sinks = (inputs, [*extras, out]) if stages[-1].is_per_row else ([*inputs, out], extras)
    locates = any(stage.reducer and stage.reducer.locates for stage in stages)
    operands = _arranged(inputs, sinks, shape, axes, locates)
    return chain_on_gpu(plan, stages, operands, is_along, whole)


def _arranged(
    inputs: Sequence[Operand],
    sinks: Sequence[Operand],
    shape: Sequence[int],
    axes: Sequence[int],
    keeps_order: bool,
) -> Operands:
    """The fewest kept and reduced axes, with those nearest in memory last."""
    others = [axis for axis in range(len(shape)) if axis not in axes]
    own = axes_of(sinks, [shape[axis] for axis in others], range(len(others)))
    kept = [
        Axis(a.extent, a.strides + b.strides) for a, b in zip(axes_of(inputs, shape, others), own)
    ]
    reduced = axes_of(inputs, shape, axes)
    kept.sort(key=lambda axis: -_distance(axis._replace(strides=axis.strides[: len(inputs)])))
    if not keeps_order:
        reduced.sort(key=lambda axis: -_distance(axis))
    return Operands(inputs, sinks, merged(kept), merged(reduced))


def _chunk_rows(rows: int, axis: Axis, itemsize: int) -> int:
    """Several threads have just written a small image, so let each add up the rows that it has."""
    is_small_image = rows >= _FEW_ROWS and rows * _distance(axis) * itemsize <= _CACHED_BYTES
    return min(ceil_div(rows, 2), _CHUNK_ROWS) if is_small_image else _CHUNK_ROWS


def _stage(
    plan: Plan,
    reduction: Reduction,
    inputs: Sequence[Operand],
    kept: list[Axis],
    reduced: list[Axis],
    sinks: Sequence[Operand],
    is_along: bool,
    is_last: bool = False,
    runs: bool = True,
) -> tuple[int, list[View]]:
    """Launch one stage. Returns its number of chunks, and where the totals of several go.

    Without `sinks`, even a single chunk leaves its totals there.
    """
    reduced = padded(reduced, 2, inputs)
    outputs, length = math.prod(extents(kept)), math.prod(extents(reduced))
    width = kept[-1].extent
    order = [*kept, *reduced] if is_along else [*kept[:-1], *reduced, kept[-1]]
    views = along(inputs, order)
    operations = 2 + (len(reduction.element.steps) if reduction.element else 0)
    ns = estimate(outputs * length, [*views, *sinks], operations)
    itemsize = max(x.dtype.itemsize for x in inputs)
    chunk = _CHUNK_BYTES // itemsize if is_along else _chunk_rows(length, reduced[-1], itemsize)
    # However short it is, a row takes time to start and to step through.
    ns += outputs * min(length / 2, 5) if is_along else outputs / width * (4 + length / 2)
    ns = in_context(plan, ns)
    parts = ceil_div(task_count(ns), max(ceil_div(length, chunk), 1))
    is_cached = plan.is_spread and outputs * length * itemsize <= _CACHED_BYTES
    unit = 1 if is_along else min(width, _CACHED_STRIP_STEP if is_cached else _STRIP_STEP)
    share = ceil_div(outputs, parts * unit) * unit
    chunks, step = 1 if is_last else max(ceil_div(length, chunk), 1), 256 if is_along else 1
    if chunks > 1:  # Equal ones, in a number that threads share evenly.
        chunk = ceil_div(ceil_div(length, round_up(chunks, 4 if chunks > 2 else 2)), step) * step
        chunks = ceil_div(length, chunk)
    stored = (chunks if chunks > 1 or not sinks else 0, *extents(kept))
    totals = [] if is_last else [plan.temporary(stored, t) for t in reduction.reducer.total_types()]
    plan.launch(
        kernels.reduce_along if is_along else kernels.reduce_across,
        reduction,
        tasks=chunks * ceil_div(outputs, share) * runs,
        ns=ns,
        inputs=views,
        sinks=sinks,
        totals=totals,
        kept=extents(kept),
        reduced=extents(reduced),
        split=(chunks, length if chunks == 1 else chunk, share),
    )
    return chunks, totals
