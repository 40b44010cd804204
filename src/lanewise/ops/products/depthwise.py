"""Depthwise convolution: each channel has its own filters."""

import math
from typing import Any

from lanewise.core.dtypes import f32, i32
from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization
from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise
from lanewise.graph.stencils import stencil
from lanewise.lang import convert
from lanewise.ops.checks import as_sizes, require_rank
from lanewise.ops.products.product import Product
from lanewise.ops.spatial import as_padding, channels_last, in_layout, window_count
from lanewise.schedules.stencil.fold import Span, WeightedSum

# So many products of two bytes add up exactly in float32, where each takes one instruction.
_EXACT_TAPS = 2**24 // 255**2


def depthwise_sums(
    product: Product, weights: Array, stride: Any, padding: Any, dilation: Any
) -> Array:
    """The sums for `product.finish`, of its channels-last left side with 1 to 3 spatial axes.

    `weights` is `product.right`, or a view of it, as (*taps, channels * multiplier).
    """
    x, (*taps, outputs) = product.left, weights.shape
    extents, channels = x.shape[1:-1], x.shape[-1]
    if 0 in taps or (outputs != channels and (0 in (outputs, channels) or outputs % channels)):
        came = f"has {outputs} channels and {tuple(taps)} taps"
        raise invalid("weights", came, f"a tap or more, and a multiple of {channels} channels")
    strides = as_sizes("stride", stride, len(taps))
    spans = list(map(Span, map(int, taps), strides, as_sizes("dilation", dilation, len(taps))))
    reaches = [span.reach for span in spans]
    widths = as_padding(padding, extents, reaches, strides)
    counts = list(map(window_count, extents, widths, reaches, strides))
    if 0 in extents:  # Kernels read the nearest pixel in place of padding, so there must be one.
        x = primitives.padded(x, [(0, 0), *[(0, 1)] * len(taps), (0, 0)], "constant", product.zero)
    if outputs != channels:
        copies = primitives.broadcast(
            primitives.indexed(x, (..., None)), (*x.shape, outputs // channels)
        )
        x = primitives.reshaped(copies, (*x.shape[:-1], outputs))
    product.require_depth(math.prod(taps))
    if product.is_integer:
        work = f32 if math.prod(taps) <= _EXACT_TAPS else i32
        weights = elementwise(
            lambda w, zero: convert(convert(w, i32) - zero, work), weights, product.right_zero
        )
    before, fold = [width[0] for width in widths], WeightedSum(weights.dtype, product.byte_parts)
    return stencil(x, 1, spans, before, counts, fold, product.zero, [weights])


@operator(acl="DepthwiseConvolutionLayer", types="floats, 8-bit integers, quantized")
def depthwise_conv2d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    layout: str = "NHWC",
    dtype: Any = None,
    quantization: Quantization | None = None,
    rule: str = "fixed_point",
) -> Array:
    """Correlate each channel with its own m filters. In either layout, weights are (H, W, C * m).

    out[n, y, x, o] = bias[o] + the sum over i and j of weights[i, j, o] *
    x[n, y * stride + i * dilation - top, x * stride + j * dilation - left, o // m]

    The keywords are those of `conv2d`. Weights may be quantized along their last axis.

    >>> lw.depthwise_conv2d(np.ones((1, 2, 2, 1)), np.arange(8.0).reshape(2, 2, 2)).ravel()
    array([12., 16.])
    """
    require_rank("weights", weights, 3)
    product = Product({"x": channels_last("x", x, layout), "weights": weights}, channel_axis=2)
    sums = depthwise_sums(product, product.right, stride, padding, dilation)
    return in_layout(product.finish(sums, bias, dtype, quantization, rule), layout)
