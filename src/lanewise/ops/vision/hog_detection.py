"""Searching HOG descriptors with linear models."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.core.dtypes import f32, i32, i64
from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
    concatenated,
    constant,
    custom,
    elementwise,
    indexed,
    literal,
    reshaped,
    trimmed,
    windows,
)
from lanewise.graph.trace import as_array
from lanewise.lang import Value
from lanewise.ops import reduction
from lanewise.ops.checks import as_real, as_sizes, require_float, require_rank
from lanewise.ops.convolution import conv2d
from lanewise.ops.quantized import converted
from lanewise.ops.vision.hog import Describer
from lanewise.schedules.hog_windows import list_windows, thin_windows
from lanewise.schedules.sort import sort


class HogModel(NamedTuple):
    """A linear SVM, and the arguments of `hog` that give the descriptor on which it was trained."""

    weights: Any
    """As the descriptor of one window: (blocks_y, blocks_x, n)."""
    bias: float = 0.0
    cell: Any = 8
    block: Any = 16
    block_stride: Any = 8
    bins: int = 9
    norm: str = "l2_hys"
    clip: float = 0.2
    signed: bool = False


class _Search(NamedTuple):
    """The score of each window on a grid. The pairs are (rows, columns) in pixels."""

    scores: Array
    window: tuple[int, ...]
    stride: tuple[int, ...]


@operator(acl="HOGDetector", types="floats")
def hog_detect(
    descriptor: Array,
    weights: Array,
    bias: float = 0.0,
    *,
    block: Any = 16,
    block_stride: Any = 8,
    stride: Any = None,
    threshold: float = 0.0,
) -> tuple[Array, Array]:
    """Return the int32 windows (x, y, width, height) that score above `threshold`, and the scores.

    A window's score is bias + sum(weights * its blocks of `descriptor`). Both arrays are
    (blocks_y, blocks_x, n), and `block` and `block_stride` are those that `hog` was given. Windows
    lie `stride` pixels apart: a multiple of `block_stride`, which is the default. The best comes
    first, and equal ones in raster order.

    >>> descriptor = np.float32([[[0], [1], [3], [0]]])
    >>> windows, scores = lw.hog_detect(descriptor, np.ones((1, 2, 1)), -2)
    >>> windows.tolist(), scores.tolist()
    ([[8, 0, 24, 16], [16, 0, 24, 16]], [2.0, 1.0])
    """
    search = _search(descriptor, HogModel(weights, bias, 1, block, block_stride), stride)
    return _detections([search], threshold)[:2]


@operator(acl="HOGMultiDetection", types="uint8, uint16, float32")
def hog_detect_multi(
    image: Array,
    models: Sequence[HogModel],
    *,
    stride: Any = None,
    threshold: float = 0.0,
    min_distance: float = 0.0,
    border: str = "replicate",
    value: Any = None,
    rounded: bool = False,
) -> tuple[Array, Array, Array]:
    """Search one image with several `HogModel`s: the windows, their scores and their models' index.

    This is `hog` and `hog_detect` for each model, and models share what work they can. `stride`
    serves all models, or is a list with an item for each. A window is dropped if it is closer than
    `min_distance` to a kept, better one of the same model. The best comes first, and equal ones by
    model and then in raster order.

    >>> image = np.zeros((16, 64), np.uint8)
    >>> image[:, 38:] = 255
    >>> edge = lw.HogModel(lw.hog(image)[:, 3:4], bias=-0.5)
    >>> windows, scores, indices = lw.hog_detect_multi(image, [edge], min_distance=16)
    >>> windows.tolist(), indices.tolist()
    ([[24, 0, 16, 16]], [0])
    """
    require_rank("image", image, 2, 3)
    is_listed = isinstance(models, tuple | list) and all(isinstance(x, HogModel) for x in models)
    if not is_listed or not models:
        raise invalid("models", "is no list of models", "a list of at least one lw.HogModel")
    strides = stride if isinstance(stride, list) else [stride] * len(models)
    if len(strides) != len(models):
        raise invalid("stride", f"is {stride!r}", f"a tuple for all models, or {len(models)} items")
    if not as_real("min_distance", min_distance) >= 0:
        raise invalid("min_distance", f"is {min_distance!r}", "a number that is not negative")
    describer = Describer(image, border, value, rounded)
    searches = [
        _search(indexed(describer.blocks(*model[2:]), 0), model, step)
        for model, step in zip(models, strides)
    ]
    if min_distance > 0:
        searches = [_thinned(search, threshold, min_distance) for search in searches]
    return _detections(searches, threshold, border == "valid")


def _search(descriptor: Array, model: HogModel, stride: Any) -> _Search:
    weights = as_array(model.weights, "weights")
    for name, x in ("descriptor", descriptor), ("weights", weights):
        require_rank(name, x, 3)
        require_float(name, x)
    if weights.shape[2] != descriptor.shape[2] or weights.size == 0:
        expected = f"shape (blocks_y, blocks_x, {descriptor.shape[2]}), which is not empty"
        raise invalid("weights", f"has shape {weights.shape}", expected)
    block, gap = as_sizes("block", model.block, 2), as_sizes("block_stride", model.block_stride, 2)
    stride = gap if stride is None else as_sizes("stride", stride, 2)
    if any(pixels % unit for pixels, unit in zip(stride, gap)):
        raise invalid("stride", f"is {stride}", f"a multiple of `block_stride`, which is {gap}")
    steps = [pixels // unit for pixels, unit in zip(stride, gap)]
    window = tuple((n - 1) * unit + side for n, unit, side in zip(weights.shape, gap, block))
    bias = literal(as_real("bias", model.bias), f32)
    sums = _correlated(converted(descriptor, f32), converted(weights, f32), *steps)
    return _Search(elementwise(Value.__add__, sums, bias), window, stride)


def _correlated(blocks: Array, weights: Array, down: int, across: int) -> Array:
    """The sum of products for each window, of which there may be none.

    A convolution's vectors run over its outputs, so each row of `weights` is made an output. A
    window's sum then runs along a diagonal: row i of the weights, i rows further down.
    """
    height = weights.shape[0]
    if blocks.shape[0] < height or blocks.shape[1] < weights.shape[1]:
        return constant(np.zeros((0, 1), np.float32))
    kernels = indexed(weights, (slice(None), None))
    parts = conv2d(indexed(blocks, None), kernels, stride=(1, across))
    rows, columns = parts.shape[1] - height + 1, parts.shape[2]
    flat = reshaped(parts, (parts.size,))
    diagonals = windows(flat, 0, rows * columns, height, height, columns * height + 1)
    wanted = indexed(reshaped(diagonals, (rows, columns, height)), slice(None, None, down))
    sums: Array = reduction.sum(wanted, axis=2)
    return sums


def _least(threshold: float) -> Array:
    """The lowest score that exceeds `threshold`."""
    if math.isnan(as_real("threshold", threshold)):
        raise invalid("threshold", "is NaN", "a number")
    with np.errstate(over="ignore"):
        return literal(float(np.nextafter(np.float32(threshold), np.inf)), f32)


def _ranked(scores: Array, threshold: float) -> list[Array]:
    """The indices of the flat `scores` above `threshold`, best first, and their number."""
    return custom(sort, [scores, _least(threshold)], [(scores.shape, i32), ((), i32)], True)


def _thinned(search: _Search, threshold: float, min_distance: float) -> _Search:
    """The same with NaN as the score of each window that is too close to a better one."""
    scores = search.scores
    if scores.size == 0:
        return search
    operands = [scores, *_ranked(reshaped(scores, (scores.size,)), threshold)]
    operands.append(literal(float(min_distance), f32))
    [kept] = custom(thin_windows, operands, [(scores.shape, f32)], search.stride)
    return search._replace(scores=kept)


def _detections(
    searches: Sequence[_Search], threshold: float, margin: int = 0
) -> tuple[Array, Array, Array]:
    """`margin` is the pixels that the descriptor leaves out at the image's top and left."""
    scores = concatenated([reshaped(x.scores, (x.scores.size,)) for x in searches], 0)
    if scores.size == 0:  # Sorting needs an element, and NaN is above no threshold.
        scores = constant(np.full(1, math.nan, np.float32))
    order, count = _ranked(scores, threshold)
    facts = [(x.scores.size, x.scores.shape[1], *x.stride, *x.window) for x in searches]
    results = [((scores.size, 4), i32), ((scores.size,), f32), ((scores.size,), i64)]
    found = custom(list_windows, [scores, order, count], results, facts, int(margin))
    boxes, best, indices = (trimmed(x, converted(count, i64)) for x in found)
    return boxes, best, indices
