"""Operators that trade blocks of an image's pixels for channels, or for images of the batch."""

import math
from collections.abc import Sequence
from typing import Any

from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import indexed, permuted, reshaped
from lanewise.ops.checks import as_sizes
from lanewise.ops.movement.borders import as_widths, pad
from lanewise.ops.spatial import channels_last


def _regrouped(x: Array, layout: str, old: str, new: str, argument: str, **known: int) -> Array:
    """Factor the axes of an image as the four words of `old`, and merge them as those of `new`.

    Words are in NHWC order. Each letter is a factor, and all but one in a word are `known`.
    """
    extents = dict(known)
    for word, extent, axis in zip(old.split(), channels_last("x", x, layout).shape, "NHWC"):
        divisor = math.prod(known.get(letter, 1) for letter in word)
        if extent % divisor:
            expected = f"a multiple of {divisor} along {axis}, for this `{argument}`"
            raise invalid("x", f"has shape {x.shape}", expected)
        extents |= {letter: extent // divisor for letter in word if letter not in known}
    before, after = ([text.split()["NHWC".index(a)] for a in layout] for text in (old, new))
    letters = "".join(before)
    factored = reshaped(x, tuple(extents[letter] for letter in letters))
    moved = permuted(factored, [letters.index(letter) for letter in "".join(after)])
    return reshaped(moved, tuple(math.prod(map(extents.__getitem__, word)) for word in after))


def _to_depth(x: Array, argument: str, size: Any, layout: str) -> Array:
    side = as_integer(argument, size, 1)
    return _regrouped(x, layout, "n hi wj c", "n h w ijc", argument, i=side, j=side)


def _margins(argument: str, given: Any, x: Array, layout: str) -> list[tuple[int, int]]:
    """`(before, after)` for each axis of an image, from those for its rows and columns."""
    channels_last("x", x, layout)
    widths = dict(zip("HW", as_widths(argument, given, 2)))
    return [widths.get(axis, (0, 0)) for axis in layout]


@operator(acl="SpaceToDepthLayer", types="any, quantized")
def space_to_depth(x: Array, block_size: int, *, layout: str = "NHWC") -> Array:
    """Turn each block of pixels into one pixel with all their channels.

    With b = `block_size`, y[n, h, w, (i * b + j) * C + c] = x[n, h * b + i, w * b + j, c].

    >>> lw.space_to_depth(np.arange(8).reshape(1, 2, 4, 1), 2).tolist()
    [[[[0, 1, 4, 5], [2, 3, 6, 7]]]]
    """
    return _to_depth(x, "block_size", block_size, layout)


@operator(acl="ReorgLayer", types="any, quantized")
def reorg(x: Array, stride: int, *, layout: str = "NHWC") -> Array:
    """YOLOv2's passthrough layer as ACL defines it: `space_to_depth` with blocks of `stride`.

    >>> lw.reorg(np.zeros((1, 26, 26, 64)), 2).shape
    (1, 13, 13, 256)
    """
    return _to_depth(x, "stride", stride, layout)


@operator(acl="DepthToSpaceLayer", types="any, quantized")
def depth_to_space(x: Array, block_size: int, *, mode: str = "DCR", layout: str = "NHWC") -> Array:
    """Spread each pixel's channels over a block of pixels. This undoes `space_to_depth`.

    With b = `block_size`, y[n, h * b + i, w * b + j, c] = x[n, h, w, (i * b + j) * C + c].
    With `mode="CRD"` the channel read is (c * b + i) * b + j, as in PyTorch's `pixel_shuffle`.

    >>> lw.depth_to_space(np.arange(8).reshape(1, 1, 2, 4), 2)[0, :, :, 0].tolist()
    [[0, 1, 4, 5], [2, 3, 6, 7]]
    """
    require_choice("mode", mode, ("DCR", "CRD"))
    side = as_integer("block_size", block_size, 1)
    old = "n h w ijc" if mode == "DCR" else "n h w cij"
    return _regrouped(x, layout, old, "n hi wj c", "block_size", i=side, j=side)


@operator(acl="SpaceToBatchLayer", types="any, quantized")
def space_to_batch(
    x: Array, block_shape: Sequence[int] | int, padding: Any = 0, *, layout: str = "NHWC"
) -> Array:
    """Make a smaller image of the pixels at each place in a block, and stack those as a batch.

    With blocks of p rows and q columns, y[(i * q + j) * N + n, h, w] = x[n, h * p + i, w * q + j].
    `padding`, given as for `pad`, first adds zeros around the rows and columns.

    >>> lw.space_to_batch(np.arange(4).reshape(1, 1, 4, 1), (1, 2))[:, 0, :, 0].tolist()
    [[0, 2], [1, 3]]
    """
    rows, columns = as_sizes("block_shape", block_shape, 2)
    widths = _margins("padding", padding, x, layout)
    whole = pad(x, widths) if any(pair != (0, 0) for pair in widths) else x
    return _regrouped(whole, layout, "n hi wj c", "ijn h w c", "block_shape", i=rows, j=columns)


@operator(acl="BatchToSpaceLayer", types="any, quantized")
def batch_to_space(
    x: Array, block_shape: Sequence[int] | int, crops: Any = 0, *, layout: str = "NHWC"
) -> Array:
    """Undo `space_to_batch`, and then cut `crops`, given like its `padding`, off the edges.

    >>> lw.batch_to_space(np.int8([[0, 2], [1, 3]]).reshape(2, 1, 2, 1), (1, 2)).ravel().tolist()
    [0, 1, 2, 3]
    """
    rows, columns = as_sizes("block_shape", block_shape, 2)
    widths = _margins("crops", crops, x, layout)
    whole = _regrouped(x, layout, "ijn h w c", "n hi wj c", "block_shape", i=rows, j=columns)
    if all(pair == (0, 0) for pair in widths):
        return whole
    if any(sum(pair) > extent for pair, extent in zip(widths, whole.shape)):
        raise invalid("crops", f"is {crops!r}", f"margins that fit in shape {whole.shape}")
    return indexed(whole, tuple(slice(a, n - b) for (a, b), n in zip(widths, whole.shape)))


@operator(acl="ChannelShuffleLayer", types="any, quantized")
def channel_shuffle(x: Array, groups: int, *, layout: str = "NHWC") -> Array:
    """Interleave G `groups` of K channels: y[..., k * G + g] = x[..., g * K + k].

    >>> lw.channel_shuffle(np.arange(6).reshape(1, 1, 1, 6), 2).ravel().tolist()
    [0, 3, 1, 4, 2, 5]
    """
    groups = as_integer("groups", groups, 1)
    return _regrouped(x, layout, "n h w gk", "n h w kg", "groups", g=groups)
