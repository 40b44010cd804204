"""Map: each output element is a formula of the operands' elements at its index."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from lanewise import lang
from lanewise.core.shapes import Shape
from lanewise.lang import Formula, Value
from lanewise.schedules import loops, short_rows
from lanewise.schedules.axes import (
    Axis,
    along,
    axes_of,
    longer_inside,
    merged,
    padded,
)
from lanewise.schedules.gather import gather
from lanewise.schedules.gpu.map import map_on_gpu, reads_across
from lanewise.schedules.indexing import Coordinates
from lanewise.schedules.operands import Operand, Ref, Source, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.transpose import can_interleave, transpose
from lanewise.schedules.work import estimate, in_context, outgrows_cache, split_rows, task_count

_SHORT_JOB = 1024
_LIGHT_STEPS = 32  # A longer formula waits for arithmetic, not for memory.
_LONG_STEPS = 64
_SHORTEST_PLANE_ROW = 32  # More than any number of channels, so planes are not split again.


def map_into(plan: Plan, out: View, formula: Formula, operands: Sequence[Operand]) -> None:
    """`out = formula(*operands)`, with broadcasting."""
    if out.size == 0:
        return
    views: list[Operand] = [out, *(x.broadcast(out.shape) for x in operands)]
    every = axes_of(views, out.shape, range(out.ndim))
    axes = merged(sorted(every, key=lambda axis: -abs(axis.strides[0])))
    # A short job with a last axis of extent 1 keeps it, and so the kernel of a longer one.
    is_strided = bool(axes) and max(axes[-1].strides) > 1 and out.size <= _SHORT_JOB
    if not axes or (is_strided and out.shape[-1] == 1):
        strides = every[-1].strides[1:] if every else (1,) * len(operands)
        axes.append(Axis(1, (1, *(int(stride != 0) for stride in strides))))
    for i in range(1, len(views)):
        if type(views[i]) is not View or (turned := _turned_axis(axes, i)) is None:
            continue
        is_copy = not formula.steps and len(operands) == 1
        if plan.target.is_gpu and reads_across(axes, turned, is_copy):
            continue
        if is_copy:
            order = [
                *padded([*axes[:turned], *axes[turned + 1 : -1]], 2, views),
                axes[turned],
                axes[-1],
            ]
            if transpose(plan, *along(views, order)):
                return
            if turned < len(axes) - 2 and _copy_by_planes(plan, *along(views, axes)):
                return
            break
        # Two quick passes beat one that gathers every element from another cache line.
        out, *rest = along(views, axes)
        rest[i - 1] = dense(plan, rest[i - 1], out.shape)
        map_into(plan, out, formula, rest)
        return
    if plan.target.is_gpu:
        map_on_gpu(plan, formula, views, axes)
        return
    if gather(plan, formula, views, axes):
        return
    if _map_short_rows(plan, formula, along(views, axes), axes):
        return
    ns = in_context(plan, estimate(out.size, along(views, axes), len(formula.steps)))
    with_rows = ns + out.size / axes[-1].extent
    if axes[-1].extent <= short_rows.SHORT_ROW:
        axes[:-1] = longer_inside(axes[:-1], task_count(with_rows))
    out, *inputs = along(views, padded(axes, 4, views))
    tasks, share = split_rows(out.shape, with_rows)
    plan.launch(
        _map_on_cpu,
        formula,
        short_rows.cover(plan.target, out, formula),
        tasks=tasks,
        ns=ns,
        out=out,
        inputs=inputs,
        shape=out.shape,
        share=share,
        streams=out.buffer is plan.streamed or outgrows_cache([out, *inputs]),
    )


def _copy_by_planes(plan: Plan, out: View, source: View) -> bool:
    """Transpose each of a few channels by itself, and then interleave them, if that is possible."""
    if plan.target.is_gpu or out.shape[-2] < _SHORTEST_PLANE_ROW:
        return False
    if not can_interleave(plan.target, out, packs=True):
        return False
    planes = plan.temporary((out.shape[-1], *out.shape[:-1]), out.dtype)
    planes = planes.permuted([*range(1, out.ndim), 0])
    copy(plan, planes, source)
    copy(plan, out, planes)
    return True


def _map_short_rows(plan: Plan, formula: Formula, views: list[Any], axes: Sequence[Axis]) -> bool:
    """Do the map with one of the kernels of `short_rows`, if one applies."""
    out, *inputs = views
    is_copy = not formula.steps and len(inputs) == 1
    has_runs = is_copy and short_rows.has_short_runs(out, inputs[0], axes)
    if has_runs and (wide := short_rows.widened(out)) and (source := short_rows.widened(*inputs)):
        copy(plan, wide, source)
    elif pixels := short_rows.as_pixels(plan, formula, views, axes):
        axis, length = len(pixels.axes) - 1, pixels.axes[-1].extent
        in_place = any(isinstance(x, View) and x.buffer is out.buffer for x in inputs)
        if in_place and (rest := length % pixels.lanes):  # No element may be done twice.
            for start, count in (0, length - rest), (length - rest, rest):
                part, *parts = (x.cropped(axis, start, count) for x in views)
                map_into(plan, part, formula, parts)
        else:
            short_rows.map_pixels(plan, formula, views, pixels)
    elif has_runs:
        short_rows.copy_runs(plan, views, axes)
    else:
        return False
    return True


def copy(plan: Plan, out: View, source: Operand) -> None:
    if isinstance(source, Coordinates):  # They are converted to their type, not read as bits.
        map_into(plan, out, Formula.identity(out.dtype), [source])
    elif not out.is_same(source):
        map_into(plan, out.bits, Formula.identity(out.bits.dtype), [source.bits])


def dense(plan: Plan, source: Operand, shape: Shape) -> View:
    """A contiguous copy of `source`, broadcast to `shape`."""
    result = plan.temporary(shape, source.dtype)
    copy(plan, result, source)
    return result


def with_dense_rows(plan: Plan, source: Operand) -> View:
    """`source`, copied unless its last axis is contiguous."""
    assert isinstance(source, View)
    if type(source) is View and source.strides[-1] == 1:
        return source
    return dense(plan, source, source.shape)


def with_packed_pixels(plan: Plan, image: View) -> View:
    """`image`, copied unless it `has_packed_pixels`."""
    return image if image.has_packed_pixels else dense(plan, image, image.shape)


def contiguous(plan: Plan, source: View) -> View:
    """A contiguous copy of `source`. That of a constant is made once."""
    return plan.derive(source, "dense", source.shape, source.dtype, partial(copy, source=source))


def reshaped(plan: Plan, source: View, shape: Shape, home: View | None = None) -> View:
    """`source` in another shape, copied only if its strides cannot express that.

    The copy goes to `home` if that can. Otherwise that of a constant is made once.
    """
    view = source.reshaped(shape)
    if view is None and home is not None and (view := home.reshaped(shape)) is not None:
        copy(plan, home, source)
    elif view is None:
        view = contiguous(plan, source).reshaped(shape)
    assert view is not None
    return view


def _turned_axis(axes: Sequence[Axis], operand: int) -> int | None:
    """The axis along which an operand is contiguous, if the output is so along another."""
    if axes[-1].strides[0] != 1 or axes[-1].strides[operand] in (0, 1):
        return None
    return next((i for i, axis in enumerate(axes) if axis.strides[operand] == 1), None)


def lanes_for(formula: Formula, operands: Sequence[Source]) -> int:
    """Enough lanes to fill a vector of the narrowest type, and two to four of the widest.

    The operands are the output and then the formula's inputs.
    """
    if any(isinstance(x, Ref) and isinstance(x.strides[-1], Value) for x in operands):
        return 8  # Strided elements move one at a time, so more lanes only make more code.
    varies = formula.varying([_varies(x) for x in operands[1:]])
    if any(op == "lookup" and any(varies[i] for i in args[1:]) for op, _, args, _ in formula.steps):
        return 16  # So do the elements of a table.
    width = lang.current_target().vector_bytes
    types = [dtype for dtype, v in zip(formula.dtypes, varies) if v] or [formula.dtype]
    sizes = [dtype.itemsize for dtype in types if dtype.kind != "b"] or [1]
    # A very long formula waits on its own results, unless more vectors go through it side by side.
    least = 4 if sum(varies) > _LONG_STEPS and lang.current_target().registers >= 32 else 2
    return min(max(width // min(sizes), least * width // max(sizes)), 4 * width // max(sizes), 64)


def _varies(operand: Source) -> bool:
    """Whether an operand changes along a row."""
    stride = getattr(getattr(operand, "ref", operand), "strides", [0])[-1]
    return not (isinstance(stride, int) and stride == 0)


def _map_on_cpu(
    formula: Formula,
    cover: short_rows.Cover | None,
    *,
    out: Ref,
    inputs: list[Source],
    shape: list[Value],
    share: list[Value],
    streams: Value,
) -> None:
    lanes = cover.lanes if cover else lanes_for(formula, [out, *inputs])
    tuned = streams != 0 if len(formula.steps) <= _LIGHT_STEPS else None

    def compute(rows: list[Source], at: Value, count: Value | None) -> Value:
        return lang.splat(formula(*(row.load(at, lanes, count) for row in rows)), lanes)

    for (*outer, top), height, first, end in loops.row_blocks(shape, share):
        for y in lang.loop(top, top + height):
            rows = [x.row(*outer, y) for x in inputs]
            if cover:
                cover.fill(out.at(*outer, y), shape[-1], partial(compute, rows))
            else:
                loops.fill(out.at(*outer, y), first, end, lanes, partial(compute, rows), tuned)
    with lang.when(streams != 0):
        lang.drain()
