"""Convolution, and its transpose."""

import math
from typing import Any, TypedDict, Unpack

import lanewise as lw
from lanewise.formats import fills
from lanewise.formats.onnx.operators.windows import (
    AutoPad,
    Ints,
    pairs,
    reaches,
    spatial_rank,
    window_options,
)
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array
from lanewise.ops.checks import require_shape
from lanewise.ops.spatial import window_count


class ConvAttributes(TypedDict, total=False):
    auto_pad: AutoPad
    dilations: Ints
    group: int
    kernel_shape: Ints
    pads: Ints
    strides: Ints


def conv_options(x: Array, w: Array, given: ConvAttributes) -> dict[str, Any]:
    window = given.get("pads", ()), given.get("strides", ()), given.get("dilations", ())
    options = window_options(x, w.shape[2:], given.get("auto_pad", "NOTSET"), *window)
    return options | {"groups": given.get("group", 1)}


def convolved(x: Array, w: Array, b: Array | None, **options: Any) -> Any:
    return getattr(lw, f"conv{spatial_rank(x)}d")(x, w, b, **options)


@converts("Conv")
def conv(x: Array, w: Array, b: Array | None = None, **attributes: Unpack[ConvAttributes]) -> Any:
    return convolved(x, w, b, **conv_options(x, w, attributes))


def _spaced(x: Array, strides: Ints) -> Any:
    """`x` with `stride - 1` zeros after each pixel."""
    lead, extents = x.shape[:2], x.shape[2:]
    pixels = lw.reshape(x, (*lead, *(m for n in extents for m in (n, 1))))
    widths = [(0, 0), (0, 0), *(pair for by in strides for pair in ((0, 0), (0, by - 1)))]
    return lw.reshape(lw.pad(pixels, widths), (*lead, *(n * by for n, by in zip(extents, strides))))


def _transposed_by_zeros(
    x: Array, w: Array, b: Array | None, crops: Any, strides: Ints, dilations: Ints, groups: int
) -> Any:
    """Any transposed convolution, as an ordinary one of an image with zeros between its pixels."""
    inputs, outputs, *taps = w.shape
    grouped = lw.reshape(
        lw.flip(w, list(range(2, w.ndim))), (groups, inputs // groups, outputs, -1)
    )
    w = lw.reshape(lw.transpose(grouped, (0, 2, 1, 3)), (groups * outputs, -1, *taps))
    x, padding = _spaced(x, strides), []
    for axis, (reach, by, (a, z)) in enumerate(zip(reaches(taps, dilations), strides, crops), 2):
        before, after = reach - 1 - a, reach - by - z
        x = lw.slice(x, [max(-before, 0)], [x.shape[axis] + min(after, 0)], [axis])
        padding.append((max(before, 0), max(after, 0)))
    pads = [width for side in zip(*padding) for width in side]
    return conv(x, w, b, dilations=dilations, group=groups, pads=pads)


@converts("ConvTranspose")
def conv_transpose(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    rank = spatial_rank(x)
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    given, crops = pairs(() if auto_pad == "VALID" else pads, rank), []
    for i, reach in enumerate(reaches(w.shape[2:], dilations)):
        (before, after), extra = given[i], output_padding[i] if output_padding else 0
        if output_shape or auto_pad.startswith("SAME"):
            total = reach + extra - strides[i]
            total += x.shape[2 + i] * strides[i] - output_shape[i - rank] if output_shape else 0
            before = max(total // 2 if auto_pad == "SAME_UPPER" else total - total // 2, 0)
            after = total - before
        crops.append((before, after - extra))  # Less than nothing off the end adds pixels there.
    if rank == 3 or group > 1 or max(dilations) > 1:
        return _transposed_by_zeros(x, w, b, crops, strides, dilations, group)
    if rank == 1:
        x, w, crops, strides = x[:, :, None], w[:, :, None], [(0, 0), *crops], [1, *strides]
    y = lw.conv_transpose2d(
        x,
        lw.transpose(w, (1, 0, 2, 3)),
        b,
        stride=tuple(strides),
        padding=[(before, max(after, 0)) for before, after in crops],
        output_padding=[max(-after, 0) for _, after in crops],
        layout="NCHW",
    )
    return y[:, :, 0] if rank == 1 else y


@converts("Col2Im")
def col2im(
    x: Array,
    image_shape: Known,
    block_shape: Known,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    extents, taps, rank = image_shape.tolist(), block_shape.tolist(), len(image_shape)
    strides, dilations, widths = strides or [1] * rank, dilations or [1] * rank, pairs(pads, rank)
    padded = [n + sum(pair) for n, pair in zip(extents, widths)]
    counts = list(map(window_count, extents, widths, reaches(taps, dilations), strides))
    channels = x.shape[1] // math.prod(taps)
    require_shape("input", x, (x.shape[0], channels * math.prod(taps), math.prod(counts)))

    # The flat place in the padded image of each tap of each block.
    steps = [math.prod(padded[axis + 1 :]) for axis in range(rank)]
    places = fills.full((), 0)
    for count, gap, step in zip([*taps, *counts], [*dilations, *strides], steps * 2):
        places = lw.reshape(lw.expand_dims(places, -1) + fills.arange(count) * (gap * step), -1)
    planes = x.shape[0] * channels
    updates = lw.transpose(lw.reshape(x, (planes, places.size)))
    zeros = fills.full((math.prod(padded), planes), 0, dtype=x.dtype)
    sums = lw.scatter_nd(zeros, places[:, None], updates, "add", overflow="wrap")
    images = lw.reshape(lw.transpose(sums), (x.shape[0], channels, *padded))
    return images[(..., *(slice(before, before + n) for n, (before, _) in zip(extents, widths)))]
