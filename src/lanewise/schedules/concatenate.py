"""Concatenate: several views side by side along one axis."""

from collections.abc import Sequence

from lanewise.schedules.axes import along, axes_of, merged, padded
from lanewise.schedules.gpu.copies import copy_all
from lanewise.schedules.operands import View
from lanewise.schedules.plan import Plan
from lanewise.schedules.transpose import can_interleave, interleave


def concatenate_into(plan: Plan, out: View, parts: Sequence[View], axis: int) -> None:
    if _as_channels(plan, out, parts, axis):
        return
    start, pairs = 0, []
    for part in parts:
        pairs.append((out.cropped(axis, start, part.shape[axis]), part))
        start += part.shape[axis]
    copy_all(plan, pairs)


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
