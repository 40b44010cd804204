"""Where per-channel quantization goes when its tensor is viewed another way."""

import math
from collections.abc import Sequence

from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization
from lanewise.core.shapes import Pick, Shape


def after_permuting(q: Quantization | None, axes: Sequence[int]) -> Quantization | None:
    return q if q is None or q.axis is None else q.along(axes.index(q.axis))


def after_picking(q: Quantization | None, picks: Sequence[Pick]) -> Quantization | None:
    if q is None or q.axis is None:
        return q
    place = [pick.axis for pick in picks].index(q.axis)
    _, start, step, length = picks[place]
    if length is None:
        return Quantization(q.scale[start], q.zero_point[start])
    stop = start + step * length
    axis = sum(pick.length is not None for pick in picks[:place])
    return q.along(axis, slice(start, stop if stop >= 0 or not length else None, step))


def after_reshaping(q: Quantization | None, old: Shape, new: Shape) -> Quantization | None:
    if q is None or q.axis is None:
        return q
    for axis, extent in enumerate(new):
        if extent == old[q.axis] and math.prod(new[:axis]) == math.prod(old[: q.axis]):
            return q.along(axis)
    raise invalid("shape", f"is {new}", f"one that keeps the quantized axis {q.axis} of {old}")
