"""Operators that cut, join, repeat and pad arrays."""

from itertools import accumulate
from typing import Any, Literal

import lanewise as lw
from lanewise.core import shapes
from lanewise.core.errors import invalid
from lanewise.formats import fills
from lanewise.formats.formulas import along
from lanewise.formats.onnx.registry import converts
from lanewise.formats.onnx.sequences import PART_OF_A_SPLIT
from lanewise.formats.values import Known
from lanewise.graph.array import Array


def _axes(axes: Known | list[int] | None, count: int, ndim: int) -> tuple[int, ...]:
    """By default the first `count`."""
    return shapes.as_axes(list(range(count) if axes is None else axes), ndim, "axes")


@converts("Concat", since=4)
def concat(*inputs: Array, axis: int) -> Any:
    return lw.concatenate(inputs, axis)


@converts("Slice", picks=True)
def sliced(
    data: Any, starts: Known, ends: Known, axes: Known | None = None, steps: Known | None = None
) -> Any:
    """It serves NumPy arrays too."""
    chosen, items = _axes(axes, starts.size, data.ndim), {}
    strides = [1] * starts.size if steps is None else steps.tolist()
    for axis, start, end, step in zip(chosen, starts.tolist(), ends.tolist(), strides, strict=True):
        # Going backwards from before the first element takes that one, unlike in Python.
        items[axis] = slice(0 if step < 0 and start < -data.shape[axis] else start, end, step)
    return along(data, items)


def cuts(extent: int, split: Known | None, count: int, stated: int | None = None) -> list[int]:
    """Where each part but the first starts. Without sizes, only the last may be smaller."""
    if stated and stated != count:
        raise invalid("num_outputs", f"is {stated}", f"the node's {count} outputs")
    if split is not None and split.size > count:
        raise invalid("split", f"has {split.size} sizes", f"one for each of {count} outputs")
    if split is None or not split.size:
        return [(extent + (count - 1)) // count * i for i in range(1, count)]
    sizes = split.tolist()
    if sum(sizes) != extent or any(size < 0 for size in sizes):
        raise invalid("split", f"is {sizes}", f"sizes that add up to {extent}")
    return list(accumulate(sizes[:-1]))


@converts("Split", since=2)
def split(
    x: Array,
    split: Known | None = None,
    *,
    axis: int = 0,
    num_outputs: int | None = None,
    outputs: int,
) -> Any:
    extent = x.shape[shapes.as_axis(axis, x.ndim)]
    return lw.split(x, cuts(extent, split, outputs, num_outputs), axis)


@converts(PART_OF_A_SPLIT, since=11)
def part_of_a_split(
    position: Known, x: Array, split: Known | None = None, *, axis: int = 0, keepdims: int = 1
) -> Any:
    """`split` has each part's size, or one size for all, which the last may fall short of."""
    axis, index = shapes.as_axis(axis, x.ndim), position.item()
    extent, sizes = x.shape[axis], 1 if split is None else split.tolist()
    count = len(sizes) if isinstance(sizes, list) else (extent + (sizes - 1)) // sizes
    if not -count <= index < count:
        raise invalid("position", f"is {index}", f"that of one of {count} parts")
    index = index + count if index < 0 else index
    if isinstance(sizes, list):
        start, end = [0, *cuts(extent, split, count), extent][index : index + 2]
    else:
        start, end = index * sizes, (index + 1) * sizes
    return along(x, {axis: start if split is None and not keepdims else slice(start, end)})


def expanded_shape(old: shapes.Shape, shape: Known) -> shapes.Shape:
    if (joint := shapes.broadcast(old, tuple(shape.tolist()))) is None:
        raise invalid("shape", f"is {shape.tolist()}", f"one that broadcasts with {old}")
    return joint


@converts("Expand")
def expand(x: Array, shape: Known) -> Any:
    return lw.broadcast_to(x, expanded_shape(x.shape, shape))


@converts("Tile", since=6)
def tile(x: Array, repeats: Known) -> Any:
    if repeats.shape != (x.ndim,):
        raise invalid("repeats", f"is {repeats.tolist()}", f"{x.ndim} numbers")
    return lw.tile(x, repeats.tolist())


def _resized(x: Any, margins: dict[int, tuple[int, int]], mode: str, value: Any = None) -> Any:
    """Add `(before, after)` elements along some axes. A negative number removes them."""
    crops = {
        axis: slice(max(-before, 0), max(x.shape[axis] + min(after, 0), 0))
        for axis, (before, after) in margins.items()
        if before < 0 or after < 0
    }
    pairs = [margins.get(axis, (0, 0)) for axis in range(x.ndim)]
    shape = tuple(n + before + after for n, (before, after) in zip(x.shape, pairs))
    if crops and mode == "constant" and any(min(pairs[a]) < -x.shape[a] for a in crops):
        return fills.full(shape, value or 0, x.dtype)  # Nothing of `x` is left.
    x = along(x, crops) if crops else x
    widths = [(max(before, 0), max(after, 0)) for before, after in pairs]
    if all(pair == (0, 0) for pair in widths):
        return x
    if mode != "wrap":
        return lw.pad(x, widths, mode, constant_values=value if mode == "constant" else None)
    for axis, (before, after) in enumerate(widths):
        if before or after:
            x = lw.take(x, fills.arange(-before, x.shape[axis] + after) % x.shape[axis], axis)
    return x


@converts("Pad", since=2)
def pad(
    data: Array,
    pads: Known,
    value: Known | None = None,
    axes: Known | None = None,
    *,
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
) -> Any:
    chosen, sizes = _axes(axes, data.ndim, data.ndim), pads.tolist()
    if len(sizes) != 2 * len(chosen):
        raise invalid("pads", f"is {sizes}", f"{2 * len(chosen)} numbers")
    margins = dict(zip(chosen, zip(sizes, sizes[len(chosen) :])))
    return _resized(data, margins, mode, None if value is None or not value.size else value.item())


@converts("CenterCropPad")
def center_crop_pad(data: Array, shape: Known, *, axes: list[int] | None = None) -> Any:
    margins = {}
    for axis, size in zip(_axes(axes, data.ndim, data.ndim), shape.tolist(), strict=True):
        more = size - data.shape[axis]
        before = more // 2 if more >= 0 else -(-more // 2)
        margins[axis] = before, more - before
    return _resized(data, margins, "constant")


@converts("DepthToSpace")
def depth_to_space(x: Array, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Any:
    return lw.depth_to_space(x, blocksize, mode=mode, layout="NCHW")


@converts("SpaceToDepth")
def space_to_depth(x: Array, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Any:
    deep = lw.space_to_depth(x, blocksize, layout="NCHW")
    return deep if mode == "DCR" else lw.channel_shuffle(deep, blocksize**2, layout="NCHW")
