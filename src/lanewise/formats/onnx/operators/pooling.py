"""Pooling, and its inverse."""

import math
from typing import Any

import lanewise as lw
from lanewise.core.dtypes import i64
from lanewise.formats import fills
from lanewise.formats.onnx.operators.windows import (
    AutoPad,
    Ints,
    explicit_padding,
    pairs,
    reaches,
    window_options,
)
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array
from lanewise.ops.spatial import window_count


def pooled(kind: str, x: Array, size: Ints, options: dict[str, Any], **more: Any) -> Any:
    """Our "max" or "avg" pooling with some `window_options`. A line is an image of one row."""
    if x.ndim > 3:
        return getattr(lw, f"{kind}_pool{x.ndim - 2}d")(x, tuple(size), **options, **more)
    padding = options["padding"]
    options = {
        "stride": (1, *options["stride"]),
        "dilation": (1, *options["dilation"]),
        "padding": padding if padding in ("same", 0) else [(0, 0), *padding],
        "layout": "NCHW",
    }
    rows = pooled(kind, lw.expand_dims(x, 2), (1, *size), options, **more)
    return [lw.squeeze(y, 2) for y in rows] if isinstance(rows, tuple) else lw.squeeze(rows, 2)


def rounds_up(ceil_mode: int, auto_pad: AutoPad) -> bool:
    """With `auto_pad`, ONNX's formulas give one size in both modes."""
    return bool(ceil_mode) and auto_pad in ("NOTSET", "")


def _plane_starts(shape: tuple[int, ...]) -> Any:
    """The flat index of each channel's first element."""
    planes = fills.arange(shape[0] * shape[1], dtype=i64)
    return lw.reshape(planes, (*shape[:2], *[1] * len(shape[2:]))) * math.prod(shape[2:])


def _column_major(index: Array, extents: tuple[int, ...]) -> Any:
    """Where the element at a row-major `index` would be if the first axis ran fastest."""
    turned: Any = 0
    for extent in reversed(extents):
        turned, index = turned * extent + index % extent, index // extent
    return turned


@converts("MaxPool")
def max_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
    outputs: int,
) -> Any:
    options = window_options(x, kernel_shape, auto_pad, pads, strides, dilations)
    ceil = rounds_up(ceil_mode, auto_pad)
    found = pooled("max", x, kernel_shape, options, ceil_mode=ceil, return_indices=outputs > 1)
    if outputs == 1:
        return found
    index = lw.cast(found[1], i64)
    index = _column_major(index, x.shape[2:]) if storage_order else index
    return found[0], index + _plane_starts(x.shape)


@converts("AveragePool")
def average_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    options = window_options(x, kernel_shape, auto_pad, pads, strides, dilations)
    ceil, exclude = rounds_up(ceil_mode, auto_pad), not count_include_pad
    if ceil and count_include_pad and not pads:
        # Only without `pads` do ONNX's cases count the cells by which a last window overhangs.
        x, options = _with_whole_windows(x, kernel_shape, options)
        ceil = False
    return pooled("avg", x, kernel_shape, options, ceil_mode=ceil, exclude_padding=exclude)


def _planes(x: Array) -> tuple[int, ...]:
    return tuple(range(2, x.ndim))


@converts("GlobalAveragePool")
def global_average_pool(x: Array) -> Any:
    return lw.avg_pool2d(x, layout="NCHW") if x.ndim == 4 else lw.mean(x, _planes(x), keepdims=True)


@converts("GlobalMaxPool")
def global_max_pool(x: Array) -> Any:
    return lw.max_pool2d(x, layout="NCHW") if x.ndim == 4 else lw.max(x, _planes(x), keepdims=True)


def _powers(x: Array, p: float) -> Any:
    return lw.abs(lw.cast(x, x.dtype.arithmetic)) ** p


@converts("GlobalLpPool")
def global_lp_pool(x: Array, *, p: float = 2) -> Any:
    return lw.cast(lw.sum(_powers(x, p), _planes(x), keepdims=True) ** (1 / p), x.dtype)


@converts("LpPool")
def lp_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    p: float = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    options = window_options(x, kernel_shape, auto_pad, pads, strides, dilations)
    powers = _powers(x, p)
    if rounds_up(ceil_mode, auto_pad):
        powers, options = _with_whole_windows(powers, kernel_shape, options)
    sums = pooled("avg", powers, kernel_shape, options) * math.prod(kernel_shape)
    return lw.cast(sums ** (1 / p), x.dtype)


def _with_whole_windows(
    x: Array, size: Ints, options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Pad `x` with zeros so far that no window of `ceil_mode` overhangs."""
    widths = [(0, 0), (0, 0)]
    padding, spans = explicit_padding(x, size, options), reaches(size, options["dilation"])
    for extent, pair, reach, stride in zip(x.shape[2:], padding, spans, options["stride"]):
        end = (window_count(extent, pair, reach, stride, ceil=True) - 1) * stride + reach
        widths.append((pair[0], max(end - extent - pair[0], 0)))
    return lw.pad(x, widths), options | {"padding": 0}


@converts("MaxUnpool")
def max_unpool(
    x: Array,
    indices: Array,
    output_shape: Known | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    rank = x.ndim - 2
    axes = zip(x.shape[2:], strides or [1] * rank, kernel_shape, pairs(pads, rank), strict=True)
    least = [(n - 1) * stride + size - sum(pair) for n, stride, size, pair in axes]
    shape = [*x.shape[:2], *least] if output_shape is None else output_shape.tolist()
    zeros = fills.full(math.prod(shape), 0, dtype=x.dtype)
    return lw.reshape(lw.scatter_nd(zeros, indices[..., None], x), shape)
