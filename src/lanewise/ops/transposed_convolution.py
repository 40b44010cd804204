"""Transposed convolution, as one ordinary convolution that yields a block of pixels at a time."""

from typing import Any

import numpy as np

from lanewise.core.errors import invalid, require_choice
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import convolution, indexed, padded, permuted, reshaped
from lanewise.ops.checks import as_sizes
from lanewise.ops.convolution import layer_product
from lanewise.ops.products import Product
from lanewise.ops.spatial import as_padding, in_layout
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.convolve import Geometry


@operator(acl="DeconvolutionLayer and the classes of its methods", types="floats, bytes, quantized")
def conv_transpose2d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    layout: str = "NHWC",
    method: str = "auto",
    dtype: Any = None,
    quantization: Quantization | None = None,
    rule: str = "fixed_point",
) -> Array:
    """Add `x[n, y, x, c] * weights[o, i, j, c]` at `(y * stride + i, x * stride + j)` of output o.

    Then `padding` is cropped off, and `output_padding` more rows and columns are kept at the end.
    Weights are OHWI, or OIHW for `layout="NCHW"`; PyTorch's have their first two axes swapped.
    ACL's methods "direct" and "gemm" are one here, which multiplies no inserted zeros.

    >>> lw.conv_transpose2d(np.ones((1, 1, 2, 1)), np.ones((1, 1, 3, 1)), stride=2).ravel()
    array([1., 1., 2., 1., 1.])
    """
    require_choice("method", method, ("auto", "direct", "gemm"))
    product = layer_product(x, weights, layout, 2)
    extents, taps = product.left.shape[1:3], product.right.shape[1:3]
    strides, extra = as_sizes("stride", stride, 2), as_sizes("output_padding", output_padding, 2, 0)
    if isinstance(padding, str) and padding == "same":  # The output is `stride` times the input.
        spare = [max(k - s, 0) for k, s in zip(taps, strides)]
        padding = [(n // 2, n - n // 2) for n in spare]
        extra = tuple(e + max(s - k, 0) for e, k, s in zip(extra, taps, strides))
    widths = as_padding(padding, extents, list(taps), strides)
    ends = [
        (n - 1) * s + k - w[1] + e for n, s, k, w, e in zip(extents, strides, taps, widths, extra)
    ]
    if 0 in extents or any(end <= w[0] for end, w in zip(ends, widths)):
        raise invalid("padding", f"is {padding!r} for {extents} pixels", "some output to be left")
    pixels = _spread(product, strides, [ceil_div(end, s) for end, s in zip(ends, strides)])
    sums = indexed(pixels, (slice(None), *(slice(w[0], end) for w, end in zip(widths, ends))))
    return in_layout(product.finish(sums, bias, dtype, quantization, rule), layout)


def _spread(product: Product, strides: tuple[int, ...], blocks: list[int]) -> Array:
    """The sums for `blocks` blocks of `strides` pixels along each axis.

    A pixel at a given place in its block meets only the taps at that place in theirs. Each place
    becomes a set of output channels, with those taps reversed.
    """
    x, weights, (sy, sx) = product.left, product.right, strides
    outputs, height, width, inputs = weights.shape
    rows, columns = ceil_div(height, sy), ceil_div(width, sx)
    if height % sy or width % sx:
        if len(zero := np.unique(product.right_zero_points)) > 1:
            raise invalid(
                "weights", "has several zero points", "one, or taps that the stride divides"
            )
        widths = [(0, 0), (0, rows * sy - height), (0, columns * sx - width), (0, 0)]
        weights = padded(weights, widths, "constant", int(zero[0]))
    split = reshaped(weights, (outputs, rows, sy, columns, sx, inputs))
    turned = permuted(indexed(split, np.s_[:, ::-1, :, ::-1]), [2, 4, 0, 1, 3, 5])
    weights = reshaped(turned, (sy * sx * outputs, rows, columns, inputs))
    geometry = Geometry((1, 1), (1, 1), (rows - 1, columns - 1))
    shape = x.shape[0], *blocks, sy * sx * outputs
    sums = convolution(x, weights, shape, geometry, product.zeros(sy * sx), product.is_symmetric)
    by_place = permuted(reshaped(sums, (*shape[:3], sy, sx, outputs)), [0, 1, 3, 2, 4, 5])
    return reshaped(by_place, (shape[0], blocks[0] * sy, blocks[1] * sx, outputs))
