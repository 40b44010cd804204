"""Concatenate: several views side by side along one axis."""

import math
from collections.abc import Sequence
from functools import partial

from lanewise.schedules.axes import along, axes_of, ceil_div, merged, padded
from lanewise.schedules.gpu.copies import copy_all
from lanewise.schedules.loops import LINE_BYTES
from lanewise.schedules.operands import View
from lanewise.schedules.plan import Mover, Plan
from lanewise.schedules.transpose import can_interleave, interleave
from lanewise.schedules.work import estimate, in_context, task_count

_MOST_BANDS = 16  # A longer copy pays for a launch for each part.


def concatenate_into(plan: Plan, out: View, parts: Sequence[View], axis: int) -> None:
    if _as_channels(plan, out, parts, axis):
        return
    start, pairs = 0, []
    for part in parts:
        pairs.append((out.cropped(axis, start, part.shape[axis]), part))
        start += part.shape[axis]
    if not _in_bands(plan, [(x, part) for x, part in pairs if not x.is_same(part)], axis):
        copy_all(plan, pairs)


def _in_bands(plan: Plan, pairs: Sequence[tuple[View, View]], axis: int) -> bool:
    """Give each task all the parts of some rows, so that threads share no cache lines."""
    views = [x for pair in pairs for x in pair]
    if plan.target.is_gpu or len(pairs) < 2 or any(type(x) is not View for x in views):
        return False
    outer = merged(axes_of(views, views[0].shape, range(axis)))
    tasks = task_count(in_context(plan, estimate(0, views)))
    # The kernels for shorter rows need more of them than a band has.
    is_long = all(math.prod(x.shape[axis:]) * x.dtype.itemsize > LINE_BYTES for x in views)
    if len(outer) != 1 or not 1 < tasks <= min(outer[0].extent, _MOST_BANDS) or not is_long:
        return False
    [(rows, pitches)] = outer
    height = ceil_div(rows, tasks)

    def band(first: int, count: int, inner: Plan, moving: Mover) -> None:
        own = [
            moving(
                x.restrided((count, *x.shape[axis:]), (pitch, *x.strides[axis:]), first * pitch),
                [height * pitch],
            )
            for x, pitch in zip(views, pitches)
        ]
        copy_all(inner, list(zip(own[::2], own[1::2])))

    whole, rest = divmod(rows, height)
    last = [((1,), partial(band, rows - rest, rest))] if rest else []
    return plan.repeat([((whole,), partial(band, 0, height)), *last])


def _as_channels(plan: Plan, out: View, parts: Sequence[View], axis: int) -> bool:
    """Write whole pixels in one pass, if each part has some of their few channels."""
    views = [x.bits for x in (out, *parts)]
    others = merged(axes_of(views, out.shape, (a for a in range(out.ndim) if a != axis)))
    packed, *planes = along(views, padded(others, 3, views))
    packed = packed.restrided(
        (*packed.shape, out.shape[axis]), (*packed.strides, out.strides[axis])
    )
    fits = can_interleave(plan.target, packed, packs=True) and all(
        plane.strides[-1] == part.shape[axis] and (part.shape[axis] == 1 or part.strides[axis] == 1)
        for plane, part in zip(planes, parts)
    )
    if fits:
        interleave(plan, packed, planes, packs=True)
    return fits
