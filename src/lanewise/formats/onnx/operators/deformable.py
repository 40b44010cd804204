"""Deformable convolution: each tap is sampled at its own place, and a 1x1 layer sums them."""

import math
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.formats import fills
from lanewise.formats.onnx.operators.convolution import convolved
from lanewise.formats.onnx.operators.sampling import sampled
from lanewise.formats.onnx.operators.windows import Ints, reaches, window_options
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array
from lanewise.ops.checks import require_shape
from lanewise.ops.spatial import window_count


@converts("DeformConv", since=19)
def deformable_conv(
    x: Array,
    w: Array,
    offset: Array,
    b: Array | None = None,
    mask: Array | None = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    (batch, channels, *extents), taps, work = x.shape, w.shape[2:], x.dtype.arithmetic
    options = window_options(x, taps, "NOTSET", pads, strides, dilations)
    padding, strides, dilations = options["padding"], options["stride"], options["dilation"]
    sizes = list(map(window_count, extents, padding, reaches(taps, dilations), strides))
    rank, count, images = len(taps), math.prod(taps), batch * offset_group
    require_shape("offset", offset, (batch, offset_group * count * rank, *sizes))

    shifts = lw.reshape(lw.cast(offset, work), (images, count, rank, *sizes))
    places = []
    for axis, tap in enumerate(np.indices(taps)):
        first = tap.reshape(count, *[1] * rank) * dilations[axis] - padding[axis][0]
        steps = lw.reshape(fills.arange(sizes[axis]), (sizes[axis], *[1] * (rank - 1 - axis)))
        places.append(lw.cast(steps * strides[axis] + first, work) + shifts[:, :, axis])
    rows = count * sizes[0]  # The taps lie one below another, since a grid has the image's rank.
    grid = lw.reshape(lw.stack(places[::-1], -1), (images, rows, *sizes[1:], rank))

    own = channels // offset_group
    values = sampled(lw.reshape(x, (images, own, *extents)), grid, "linear", "zeros", True, True)
    if mask is not None:
        values *= lw.reshape(mask, (images, 1, rows, *sizes[1:]))
    columns = lw.reshape(values, (batch, channels * count, *sizes))
    weights = lw.reshape(w, (w.shape[0], -1, *[1] * rank))
    return convolved(columns, weights, b, groups=group, layout=options["layout"])
