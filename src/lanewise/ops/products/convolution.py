"""Convolution over one, two and three axes."""

import math
from typing import Any

from lanewise.core.dtypes import f32
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import convolution, indexed, padded, permuted
from lanewise.ops.checks import as_flag, as_sizes
from lanewise.ops.products.depthwise import depthwise_sums
from lanewise.ops.products.fft_convolution import correlate_by_fft
from lanewise.ops.products.product import Product
from lanewise.ops.spatial import as_padding, channels_last, in_layout, window_count
from lanewise.schedules import winograd
from lanewise.schedules.convolve import Geometry

# ACL's four ways to multiply patches are one kernel here, which reads them in place.
_DIRECT = ("direct", "gemm", "gemm_direct", "indirect")


def layer_product(
    x: Array, weights: Array, layout: str, rank: int, groups: int = 1, precision: str | None = None
) -> Product:
    """The product of an image and weights, as views with their channels last."""
    x = channels_last("x", x, layout, rank)
    weights = channels_last("weights", weights, layout, rank)
    if weights.shape[-1] * groups != x.shape[-1] or 0 in weights.shape[1:-1]:
        came = f"has {weights.shape[-1]} input channels and {weights.shape[1:-1]} taps"
        share = f", shared among {groups} groups" if groups > 1 else ""
        raise invalid("weights", came, f"a tap, and the {x.shape[-1]} channels of `x`{share}")
    if weights.shape[0] % groups:
        raise invalid("groups", f"is {groups}", f"a divisor of the {weights.shape[0]} outputs")
    product = Product({"x": x, "weights": weights}, 0, precision)
    product.require_depth(math.prod(weights.shape[1:]))
    return product


def _sums(
    product: Product,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    method: str,
    ceil: bool = False,
) -> Array:
    x, weights, rank = product.left, product.right, product.left.ndim - 2
    strides, dilations = as_sizes("stride", stride, rank), as_sizes("dilation", dilation, rank)
    reaches = [(taps - 1) * gap + 1 for taps, gap in zip(weights.shape[1:-1], dilations)]
    widths = as_padding(padding, x.shape[1:-1], reaches, strides)
    if ceil:  # The last window overhangs: that is more padding.
        steps = zip(widths, x.shape[1:-1], reaches, strides)
        widths = [(a, b + (reach - n - a - b) % stride) for (a, b), n, reach, stride in steps]
    counts = tuple(map(window_count, x.shape[1:-1], widths, reaches, strides))
    require_choice("method", method, ("auto", *_DIRECT, "winograd", "fft"))
    if method in ("winograd", "fft"):
        if product.is_integer or {*strides, *dilations, groups} != {1}:
            raise invalid(
                "method", f"is {method!r}", "floats, and a stride, dilation and groups of 1"
            )
        if method == "fft":
            return correlate_by_fft(padded(x, [(0, 0), *widths, (0, 0)], "constant"), weights)
        if x.dtype is not f32 or any(taps not in winograd.TAPS for taps in weights.shape[1:-1]):
            came = f"is 'winograd' for {x.dtype} and {weights.shape[1:-1]} taps"
            raise invalid("method", came, f"at most 32 bits, and taps among {winograd.TAPS}")
    if groups > 1 and weights.shape[-1] == 1 and weights.shape[0] > 0:
        filters = permuted(indexed(weights, (..., 0)), [*range(1, rank + 1), 0])
        return depthwise_sums(product, filters, stride, widths, dilation)
    before = tuple(pair[0] for pair in widths)
    geometry = Geometry(
        strides, dilations, before, groups, "direct" if method in _DIRECT else method
    )
    shape = x.shape[0], *counts, weights.shape[0]
    return convolution(
        x, weights, shape, geometry, product.zeros(), product.is_symmetric, product.precision
    )


@operator(acl="ConvolutionLayer and the classes of its methods", types="floats, bytes, quantized")
def conv2d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    ceil_mode: bool = False,
    layout: str = "NHWC",
    method: str = "auto",
    dtype: Any = None,
    quantization: Quantization | None = None,
    rule: str = "fixed_point",
    precision: str | None = None,
) -> Array:
    """Correlate NHWC images with OHWI weights, or with `layout="NCHW"`, NCHW with OIHW.

    out[n, y, x, o] = bias[o] + the sum over i, j and c of
    x[n, y * stride + i * dilation - top, x * stride + j * dilation - left, c] * weights[o, i, j, c]

    `padding` is a size, `(rows, columns)`, `((top, bottom), (left, right))`, "same" or "valid".
    `ceil_mode` rounds the output's size up. `groups` cuts the input and output channels into that
    many parts, which are convolved separately. `method` forces "direct", "winograd" or "fft".

    8-bit inputs take an int32 bias, and are scaled as in `quantized_matmul`. Their weights may have
    a scale for each output channel. `precision` is as for `matmul`.

    >>> lw.conv2d(np.ones((1, 2, 3, 1)), np.ones((1, 3, 3, 1)), padding=1)[0, :, :, 0].tolist()
    [[4.0, 6.0, 4.0], [4.0, 6.0, 4.0]]
    """
    groups = as_integer("groups", groups, 1)
    product = layer_product(x, weights, layout, 2, groups, precision)
    ceil = as_flag("ceil_mode", ceil_mode)
    sums = _sums(product, stride, padding, dilation, groups, method, ceil)
    return in_layout(product.finish(sums, bias, dtype, quantization, rule), layout)


@operator(types="floats, bytes, quantized")
def conv1d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    layout: str = "NWC",
    dtype: Any = None,
    quantization: Quantization | None = None,
    rule: str = "fixed_point",
) -> Array:
    """`conv2d` along one axis: NWC with OWI weights, or NCW with OIW.

    >>> lw.conv1d(np.float32([[[1], [2], [4]]]), np.float32([[[-1], [1]]])).ravel()
    array([1., 2.], dtype=float32)
    """
    groups = as_integer("groups", groups, 1)
    product = layer_product(x, weights, layout, 1, groups)
    is_pair = isinstance(padding, tuple | list) and len(padding) == 2
    sums = _sums(product, stride, [padding] if is_pair else padding, dilation, groups, "auto")
    return in_layout(product.finish(sums, bias, dtype, quantization, rule), layout)


@operator(acl="Conv3D", types="floats, bytes, quantized")
def conv3d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    layout: str = "NDHWC",
    dtype: Any = None,
    quantization: Quantization | None = None,
    rule: str = "fixed_point",
) -> Array:
    """`conv2d` along three axes: NDHWC with ODHWI weights, or NCDHW with OIDHW.

    >>> lw.conv3d(np.ones((1, 3, 2, 2, 1)), np.ones((1, 2, 2, 2, 1))).ravel()
    array([8., 8.])
    """
    groups = as_integer("groups", groups, 1)
    product = layer_product(x, weights, layout, 3, groups)
    sums = _sums(product, stride, padding, dilation, groups, "auto")
    return in_layout(product.finish(sums, bias, dtype, quantization, rule), layout)
