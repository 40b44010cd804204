"""Convolutions, matrix products, pooling and normalization."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

import lanewise as lw
from lanewise.core.dtypes import f32
from lanewise.core.errors import invalid
from lanewise.formats import limits
from lanewise.formats.tflite.operators.conversions import real, real_weights
from lanewise.formats.tflite.registry import Out, converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array
from lanewise.ops.spatial import as_padding


def _layer(
    function: Callable[..., Any], x: Array, weights: Array, bias: Array | None, out: Out, **how: Any
) -> Any:
    """Bytes take the integer kernels. Any other mix of types is computed in floats.

    Sums are scaled in float32, as LiteRT's default kernels do. That is within a step of the fixed
    point of its reference kernels, and takes under half the instructions.
    """
    p, q = x.quantization, weights.quantization
    if p and q and x.dtype.bits == weights.dtype.bits == 8:
        sums = None if bias is None else bias.reshape(-1)
        return function(x, weights, sums, **how, **(out or {"dtype": f32}), rule="float")
    if bias is not None:
        bias = bias.reshape(-1)
        if p and q:
            bias = bias.astype(f32) * np.float32(np.multiply(p.scale, q.scale))
    return function(real(x), real_weights(weights), bias, **how)


@converts("CONV_2D")
def conv_2d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    padding: Any,
    stride_h: int,
    stride_w: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
    out: Out,
) -> Any:
    steps = {"stride": (stride_h, stride_w), "dilation": (dilation_h_factor, dilation_w_factor)}
    groups = int(x.shape[-1] // weights.shape[-1])
    return _layer(lw.conv2d, x, weights, bias, out, padding=padding, groups=groups, **steps)


@converts("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    padding: Any,
    stride_h: int,
    stride_w: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
    out: Out,
) -> Any:
    steps = {"stride": (stride_h, stride_w), "dilation": (dilation_h_factor, dilation_w_factor)}
    filters = lw.squeeze(weights, 0)
    return _layer(lw.depthwise_conv2d, x, filters, bias, out, padding=padding, **steps)


@converts("CONV_3D")
def conv_3d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    padding: str,
    stride_d: int,
    stride_h: int,
    stride_w: int,
    dilation_d_factor: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
) -> Any:
    stride = stride_d, stride_h, stride_w
    dilation = dilation_d_factor, dilation_h_factor, dilation_w_factor
    filters = lw.transpose(weights, (4, 0, 1, 2, 3))
    return lw.conv3d(x, filters, bias, stride=stride, padding=padding, dilation=dilation)


@converts("TRANSPOSE_CONV")
def transpose_conv(
    shape: Known,
    weights: Array,
    x: Array,
    bias: Array | None = None,
    *,
    padding: Literal["same", "valid"],
    stride_h: int,
    stride_w: int,
    out: Out,
) -> Any:
    """It starts where the convolution of an image of `shape` would, and ends with that image."""
    stride, sizes = (stride_h, stride_w), shape.tolist()[1:3]
    reaches = list(weights.shape[1:3])
    starts = [before for before, _ in as_padding(padding, sizes, reaches, stride)]
    spares = [
        (n - 1) * step + taps - start - size
        for n, step, taps, start, size in zip(x.shape[1:3], stride, reaches, starts, sizes)
    ]
    how = {
        "padding": [(start, max(spare, 0)) for start, spare in zip(starts, spares)],
        "output_padding": [max(-spare, 0) for spare in spares],
    }
    return _layer(lw.conv_transpose2d, x, weights, bias, out, stride=stride, **how)


@converts("Convolution2DTransposeBias")
def transpose_conv_with_bias(x: Array, weights: Array, bias: Array, *, packed: bytes) -> Any:
    """MediaPipe's segmenters end with it. Its options are three integers."""
    padding, across, down = np.frombuffer(packed, "<i4", 3).tolist()
    how = {"stride": (down, across), "padding": {1: "same", 2: "valid"}[padding]}
    return lw.conv_transpose2d(x, weights, bias, **how)


@converts("FULLY_CONNECTED")
def fully_connected(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    keep_num_dims: bool = False,
    weights_format: Literal["default"] = "default",
    out: Out,
) -> Any:
    rows = x if keep_num_dims else lw.reshape(x, (-1, weights.shape[1]))
    return _layer(lw.linear, rows, weights, bias, out)


@converts("BATCH_MATMUL")
def batch_matmul(a: Array, b: Array, *, adj_x: bool = False, adj_y: bool = False, out: Out) -> Any:
    turned = {"transpose_a": adj_x, "transpose_b": adj_y}
    if a.dtype.bits == b.dtype.bits == 8:  # Without a scale, the result is the sums themselves.
        return lw.matmul(a, b, **turned, **(out or {"dtype": "int32"}), rule="float")
    return lw.matmul(real(a), real(b), **turned)


def _pooling(name: str, function: Callable[..., Any], **how: bool) -> None:
    @converts(name)
    def pool(
        x: Array,
        *,
        padding: str,
        stride_h: int,
        stride_w: int,
        filter_height: int,
        filter_width: int,
    ) -> Any:
        size, stride = (filter_height, filter_width), (stride_h, stride_w)
        limits.require_few_taps(size)
        return function(x, size, stride=stride, padding=padding, **how)


_pooling("AVERAGE_POOL_2D", lw.avg_pool2d, exclude_padding=True)
_pooling("L2_POOL_2D", lw.l2_pool2d, exclude_padding=True)
_pooling("MAX_POOL_2D", lw.max_pool2d)


@converts("SOFTMAX")
def softmax(x: Array, *, beta: float, out: Out) -> Any:
    return lw.softmax(x, beta=beta, **out)


@converts("LOG_SOFTMAX")
def log_softmax(x: Array, *, out: Out) -> Any:
    return lw.log_softmax(x, **out)


@converts("L2_NORMALIZATION")
def l2_normalization(x: Array) -> Any:
    return lw.l2_normalize(real(x), epsilon=1e-12)


@converts("LOCAL_RESPONSE_NORMALIZATION")
def local_response(x: Array, *, radius: int, bias: float, alpha: float, beta: float) -> Any:
    how = {"alpha": alpha, "beta": beta, "kappa": bias, "is_scaled": False}
    return lw.local_response_norm(x, 2 * radius + 1, **how)


def _resizing(name: str, method: str) -> None:
    @converts(name)
    def resize(
        x: Array, size: Known, *, align_corners: bool = False, half_pixel_centers: bool = False
    ) -> Any:
        if align_corners and half_pixel_centers:
            raise invalid("align_corners", "is set with `half_pixel_centers`", "one at most")
        shape = tuple(size.tolist())
        if x.shape[1:3] in ((1, 1), shape):  # Segmentation heads have both, and neither needs work.
            return lw.broadcast_to(x, (x.shape[0], *shape, x.shape[3]))
        grid = "corners" if align_corners else "centers" if half_pixel_centers else "top_left"
        return lw.resize(x, shape=shape, method=method, grid=grid)


_resizing("RESIZE_BILINEAR", "bilinear")
_resizing("RESIZE_NEAREST_NEIGHBOR", "nearest")
