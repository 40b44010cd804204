"""Pooling: the maximum or a mean of each window."""

import math
from functools import reduce
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import boolean, f32, i32, u8, u32
from lanewise.core.quantization import Quantization, fitted
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import Value, convert
from lanewise.ops.checks import as_flag, require_countable, require_float
from lanewise.ops.pooling.windows import FirstLargest, Largest, Total, Windows
from lanewise.ops.quantized import converted, quantized, real, require_no_quantization, to_steps
from lanewise.ops.reductions import extremes, totals
from lanewise.ops.spatial import require_whole_channels

_LONGEST_PLAIN_SUM = 256  # Larger windows go through a reduction, which keeps its rounding errors.


def _output_quantization(x: Array, windows: Windows, quantization: Any) -> Any:
    if x.quantization is None:
        require_no_quantization(quantization)
    require_whole_channels(x, windows.axes)
    return x.quantization if quantization is None else quantization


def _maxima(x: Array, windows: Windows, quantization: Any, return_indices: Any) -> Any:
    wanted = _output_quantization(x, windows, quantization)
    work = u8 if x.dtype is boolean else x.dtype.arithmetic
    if windows.is_whole:
        largest = extremes.max(Array(x.node), windows.axes, keepdims=True)
    else:
        largest = converted(windows.folded(x, Largest(work), x.dtype.lowest), x.dtype)
    result = Array(largest.node, x.quantization)
    if wanted != x.quantization:
        result = quantized(real(result), x.dtype, wanted)
    if not as_flag("return_indices", return_indices):
        return result
    require_countable("x", math.prod(windows.extents), "pixels in an image", i32)
    fold = FirstLargest(work)
    return result, windows.folded(x, fold, x.dtype.lowest, finish=lambda _, at: convert(at, u32))


def _means(
    x: Array, windows: Windows, quantization: Any, exclude_padding: Any, squares: bool
) -> Array:
    wanted, q = _output_quantization(x, windows, quantization), x.quantization
    if q is None:
        require_float("x", x)
    # With one scale on both sides, means are taken of the steps, and scaled once.
    in_steps = q is not None and q.axis is None and x.dtype.bits <= 16
    in_steps = in_steps and fitted(wanted, x.shape, x.dtype).axis is None  # type: ignore[union-attr]
    source = x if in_steps or q is None else real(x)
    zero: Any = q.zero_point if q is not None and in_steps else 0
    work = f32 if in_steps else source.dtype.arithmetic
    if windows.is_whole or math.prod(windows.sizes) > _LONGEST_PLAIN_SUM:
        values = converted(source if windows.is_whole else windows.spread(source, zero), work)
        if in_steps:
            values = elementwise(Value.__sub__, values, literal(zero, work))
        terms = elementwise(lambda v: v * v, values) if squares else values
        axes = windows.axes if windows.is_whole else tuple(range(x.ndim, terms.ndim))
        sums = totals.sum(terms, axes, keepdims=windows.is_whole)
    else:
        sums = windows.folded(source, Total(work, squares), zero)
    cells = windows.cells(work, as_flag("exclude_padding", exclude_padding))
    means = elementwise(lambda v, *factors: v / reduce(Value.__mul__, factors), sums, *cells)
    if squares:
        means = elementwise(lang.sqrt, means)
    if q is None:
        return converted(means, x.dtype)
    if not in_steps:
        return quantized(means, x.dtype, wanted)
    numbers = literal(q.scale / wanted.scale, f32), literal(wanted.zero_point, f32)
    stored = elementwise(lambda v, scale, z: to_steps(v * scale, z, x.dtype), means, *numbers)
    return Array(stored.node, wanted)


@operator(acl="PoolingLayer", types="any, quantized")
def max_pool2d(
    x: Array,
    size: Any = None,
    *,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    layout: str = "NHWC",
    quantization: Quantization | None = None,
) -> Any:
    """Return the largest element of each window. Padding does not count.

    Without `size` the window is the whole image, and `stride` is by default the size. `padding`,
    `dilation` and `ceil_mode` are as for `conv2d`. `quantization` is the output's, by default the
    input's.

    With `return_indices`, a second result holds `row * width + column` of each window's first
    maximum, as uint32. It is 2**32 - 1 for a dilated window that misses the image.

    >>> lw.max_pool2d(np.arange(8.0).reshape(1, 2, 4, 1), size=2).ravel()
    array([5., 7.])
    """
    windows = Windows(x, 2, size, stride, padding, dilation, ceil_mode, layout)
    return _maxima(x, windows, quantization, return_indices)


@operator(acl="PoolingLayer", types="floats, quantized")
def avg_pool2d(
    x: Array,
    size: Any = None,
    *,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    exclude_padding: bool = False,
    layout: str = "NHWC",
    quantization: Quantization | None = None,
) -> Array:
    """Return the mean of each window. Padding counts as zeros, unless `exclude_padding`.

    The other arguments are as for `max_pool2d`.

    >>> lw.avg_pool2d(np.arange(8.0).reshape(1, 2, 4, 1), size=2).ravel()
    array([2.5, 4.5])
    """
    windows = Windows(x, 2, size, stride, padding, dilation, ceil_mode, layout)
    return _means(x, windows, quantization, exclude_padding, squares=False)


@operator(acl="PoolingLayer", types="floats, quantized")
def l2_pool2d(
    x: Array,
    size: Any = None,
    *,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    exclude_padding: bool = False,
    layout: str = "NHWC",
    quantization: Quantization | None = None,
) -> Array:
    """Return the root of the mean square of each window, whose cells count as in `avg_pool2d`.

    >>> lw.l2_pool2d(np.array([1.0, 7.0]).reshape(1, 1, 2, 1)).ravel()
    array([5.])
    """
    windows = Windows(x, 2, size, stride, padding, dilation, ceil_mode, layout)
    return _means(x, windows, quantization, exclude_padding, squares=True)


@operator(acl="Pooling3dLayer", types="any, quantized")
def max_pool3d(
    x: Array,
    size: Any = None,
    *,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    layout: str = "NDHWC",
    quantization: Quantization | None = None,
) -> Any:
    """`max_pool2d` for NDHWC or NCDHW volumes.

    >>> lw.max_pool3d(np.arange(8.0).reshape(1, 2, 2, 2, 1), size=(2, 2, 1)).ravel()
    array([6., 7.])
    """
    windows = Windows(x, 3, size, stride, padding, dilation, ceil_mode, layout)
    return _maxima(x, windows, quantization, return_indices)


@operator(acl="Pooling3dLayer", types="floats, quantized")
def avg_pool3d(
    x: Array,
    size: Any = None,
    *,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    exclude_padding: bool = False,
    layout: str = "NDHWC",
    quantization: Quantization | None = None,
) -> Array:
    """`avg_pool2d` for NDHWC or NCDHW volumes.

    >>> lw.avg_pool3d(np.arange(8.0).reshape(1, 2, 2, 2, 1), size=(2, 2, 1)).ravel()
    array([3., 4.])
    """
    windows = Windows(x, 3, size, stride, padding, dilation, ceil_mode, layout)
    return _means(x, windows, quantization, exclude_padding, squares=False)


@operator(acl="Pooling3dLayer", types="floats, quantized")
def l2_pool3d(
    x: Array,
    size: Any = None,
    *,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    exclude_padding: bool = False,
    layout: str = "NDHWC",
    quantization: Quantization | None = None,
) -> Array:
    """`l2_pool2d` for NDHWC or NCDHW volumes.

    >>> lw.l2_pool3d(np.array([1.0, 7.0]).reshape(1, 2, 1, 1, 1)).ravel()
    array([5.])
    """
    windows = Windows(x, 3, size, stride, padding, dilation, ceil_mode, layout)
    return _means(x, windows, quantization, exclude_padding, squares=True)
