"""Convolution."""

from typing import Any

from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import convolution
from lanewise.ops.checks import as_sizes
from lanewise.ops.matrix import float_operands, with_bias
from lanewise.ops.spatial import as_padding, channels_last, in_layout, window_count
from lanewise.schedules.convolve import Geometry


@operator(acl="ConvolutionLayer", types="floats")
def conv2d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    layout: str = "NHWC",
) -> Array:
    """Correlate NHWC images with OHWI weights, or with `layout="NCHW"`, NCHW with OIHW.

    out[n, y, x, o] = bias[o] + the sum over i, j and c of
    x[n, y * stride + i * dilation - top, x * stride + j * dilation - left, c] * weights[o, i, j, c]

    `padding` is a size, `(rows, columns)`, `((top, bottom), (left, right))`, "same" or "valid".

    >>> lw.conv2d(np.ones((1, 2, 3, 1)), np.ones((1, 3, 3, 1)), padding=1)[0, :, :, 0].tolist()
    [[4.0, 6.0, 4.0], [4.0, 6.0, 4.0]]
    """
    x, weights = channels_last("x", x, layout), channels_last("weights", weights, layout)
    if weights.shape[-1] != x.shape[-1] or 0 in weights.shape[1:3]:
        came = f"has {weights.shape[-1]} input channels and {weights.shape[1:3]} taps"
        raise invalid("weights", came, f"at least one tap, and the {x.shape[-1]} channels of `x`")
    strides, dilations = as_sizes("stride", stride, 2), as_sizes("dilation", dilation, 2)
    reaches = [(taps - 1) * gap + 1 for taps, gap in zip(weights.shape[1:3], dilations)]
    widths = as_padding(padding, x.shape[1:3], reaches, strides)
    counts = map(window_count, x.shape[1:3], widths, reaches, strides)
    dtype, operands = float_operands({"x": x, "weights": weights})
    geometry = Geometry(strides, dilations, tuple(before for before, _ in widths))
    sums = convolution(*operands, (x.shape[0], *counts, weights.shape[0]), geometry)
    return in_layout(with_bias(sums, bias, dtype), layout)
