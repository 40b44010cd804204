"""Transposed convolution, as ordinary convolutions that yield a block of pixels at a time."""

from typing import Any, NamedTuple

import numpy as np

from lanewise.core.dtypes import i32
from lanewise.core.errors import invalid, require_choice
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
    convolution,
    indexed,
    literal,
    permuted,
    reshaped,
    windows,
)
from lanewise.ops.checks import as_sizes
from lanewise.ops.movement.joining import concatenate
from lanewise.ops.products.convolution import layer_product
from lanewise.ops.products.product import Product
from lanewise.ops.promotion import repeated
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
    """Return the transposed convolution, or deconvolution, which enlarges images by `stride`.

    It adds `x[n, y, x, c] * weights[o, i, j, c]` at `(y * stride + i, x * stride + j)` of output o.
    Then `padding` is cropped off, and `output_padding` more rows and columns are kept at the end.
    Weights are OHWI, or OIHW for `layout="NCHW"`; PyTorch's have their first two axes swapped.
    ACL's values of `method`, "direct" and "gemm", are accepted and make no difference.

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

    A pixel at a given place in its block meets only the taps at that place in theirs. So each place
    is a set of output channels of an ordinary convolution.
    """
    down, across = map(_places, product.right.shape[1:3], strides)
    rows = [_joined([_convolved(product, y, x, strides, blocks) for x in across], 4) for y in down]
    by_place = permuted(_joined(rows, 3), [0, 1, 3, 2, 4, 5])
    pixels = (count * stride for count, stride in zip(blocks, strides))
    return reshaped(by_place, (by_place.shape[0], *pixels, by_place.shape[-1]))


class _Places(NamedTuple):
    """Neighbouring places in a block that meet equally many taps."""

    first: int
    length: int
    taps: int


def _places(taps: int, stride: int) -> list[_Places]:
    each, more = divmod(int(taps), stride)
    return [_Places(0, more, each + 1)] * (more > 0) + [_Places(more, stride - more, each)]


def _convolved(
    product: Product, down: _Places, across: _Places, strides: tuple[int, ...], blocks: list[int]
) -> Array:
    """The sums at some places, with axes for the batch, the blocks, the places and the outputs."""
    x, weights, places = product.left, product.right, down.length * across.length
    outputs, inputs = weights.shape[0], weights.shape[-1]
    shape = x.shape[0], *blocks, down.length, across.length, outputs
    if 0 in (down.taps, across.taps):
        zero = literal(0, i32 if product.is_integer else x.dtype)
        return repeated(zero, shape)
    weights = indexed(weights, np.s_[:, down.first :, across.first :])
    for axis, (_, length, taps) in enumerate((down, across), 1):
        weights = windows(weights, axis, length, 1, taps, strides[axis - 1])
    turned = permuted(indexed(weights, np.s_[..., ::-1, ::-1]), [1, 2, 0, 4, 5, 3])
    weights = reshaped(turned, (places * outputs, down.taps, across.taps, inputs))
    geometry = Geometry((1, 1), (1, 1), (down.taps - 1, across.taps - 1))
    flat, zeros = (*shape[:3], places * outputs), product.zeros(places)
    return reshaped(convolution(x, weights, flat, geometry, zeros, product.is_symmetric), shape)


def _joined(parts: list[Array], axis: int) -> Array:
    joined: Array = parts[0] if len(parts) == 1 else concatenate(parts, axis)
    return joined
