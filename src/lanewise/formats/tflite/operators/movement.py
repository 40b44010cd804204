"""Operators that cut, join, pad and rearrange."""

from itertools import accumulate
from typing import Any, Literal

import numpy as np

import lanewise as lw
from lanewise.core.errors import invalid
from lanewise.formats.tflite.registry import Out, converts
from lanewise.formats.tflite.unsigned import with_sign_of
from lanewise.formats.values import Known
from lanewise.graph.array import Array


@converts("CONCATENATION", on_host=lambda *parts, axis=0: np.concatenate(parts, axis))
def concatenation(*parts: Array, axis: int = 0, dtype: str, out: Out) -> Any:
    alike = [with_sign_of(x, dtype) for x in parts]
    return lw.concatenate(alike, axis, quantization=out.get("quantization"))


@converts("PACK", on_host=lambda *parts, axis=0: np.stack(parts, axis))
def pack(*parts: Array, axis: int = 0, out: Out) -> Any:
    return lw.stack(parts, axis, quantization=out.get("quantization"))


@converts("UNPACK", on_host=True)
def unpack(x: Array, *, axis: int = 0, outputs: int) -> Any:
    if x.shape[axis] != outputs:
        raise invalid("x", f"has shape {x.shape}", f"{outputs} parts along axis {axis}")
    return list(np.moveaxis(x, axis, 0)) if isinstance(x, np.ndarray) else lw.unstack(x, axis)


@converts("SPLIT", on_host=lambda axis, x, *, outputs: np.split(x, outputs, axis.item()))
def split(axis: Known, x: Array, *, outputs: int) -> Any:
    return lw.split(x, outputs, axis.item())


@converts("SPLIT_V")
def split_v(x: Array, sizes: Known, axis: Known) -> Any:
    rest = x.shape[axis.item()] - sum(sizes.tolist()) - 1
    ends = list(accumulate(rest if n == -1 else n for n in sizes.tolist()))
    return lw.split(x, ends[:-1], axis.item())


@converts("SLICE", on_host=True)
def slice_(x: Array, begin: Known, size: Known) -> Any:
    pairs = zip(begin.tolist(), size.tolist())
    return x[tuple(slice(start, None if n == -1 else start + n) for start, n in pairs)]


@converts("STRIDED_SLICE", on_host=True)
def strided_slice(
    x: Array,
    begin: Known,
    end: Known,
    strides: Known,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Any:
    def item(bit: int, start: Any, stop: Any, step: Any) -> Any:
        if (ellipsis_mask | new_axis_mask) & bit:
            return ... if ellipsis_mask & bit else None
        first = None if begin_mask & bit else start
        if shrink_axis_mask & bit:
            return 0 if first is None else first
        return slice(first, None if end_mask & bit else start + stop if offset else stop, step)

    bits = [1 << i for i in range(len(begin))]
    return x[tuple(map(item, bits, begin.tolist(), end.tolist(), strides.tolist()))]


@converts("REVERSE_V2")
def reverse(x: Array, axes: Known) -> Any:
    return lw.flip(x, axes.ravel().tolist())


@converts("TILE")
def tile(x: Array, multiples: Known) -> Any:
    return lw.tile(x, multiples.tolist())


@converts("PAD", "PADV2")
def pad(x: Array, widths: Known, value: Known | None = None) -> Any:
    return lw.pad(x, widths.tolist(), constant_values=None if value is None else value.item())


@converts("MIRROR_PAD")
def mirror_pad(x: Array, widths: Known, *, mode: Literal["reflect", "symmetric"]) -> Any:
    return lw.pad(x, widths.tolist(), mode)


@converts("SPACE_TO_DEPTH")
def space_to_depth(x: Array, *, block_size: int) -> Any:
    return lw.space_to_depth(x, block_size)


@converts("DEPTH_TO_SPACE")
def depth_to_space(x: Array, *, block_size: int) -> Any:
    return lw.depth_to_space(x, block_size)


def _by_blocks(name: str, function: Any) -> None:
    @converts(name)
    def move(x: Array, block: Known, margins: Known) -> Any:
        if x.ndim == 3:  # A sequence is an image of one row.
            return function(x[:, None], [1, *block.tolist()], [(0, 0), *margins.tolist()])[:, 0]
        return function(x, block.tolist(), margins.tolist())


_by_blocks("SPACE_TO_BATCH_ND", lw.space_to_batch)
_by_blocks("BATCH_TO_SPACE_ND", lw.batch_to_space)
