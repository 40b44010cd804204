"""Searching HOG descriptors with linear models."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import f32, i32, i64
from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
    concatenated,
    constant,
    coordinates,
    custom,
    elementwise,
    indexed,
    literal,
    reshaped,
    table,
    trimmed,
    windows,
)
from lanewise.graph.trace import as_array
from lanewise.lang import Value
from lanewise.ops.checks import (
    as_non_negative,
    as_real,
    as_sizes,
    least_above,
    require_countable,
    require_float,
    require_rank,
)
from lanewise.ops.products.convolution import conv2d
from lanewise.ops.quantized import converted
from lanewise.ops.reductions import totals
from lanewise.ops.vision.features.hog import Describer
from lanewise.schedules.sort import sort
from lanewise.schedules.vision.hog_windows import list_windows
from lanewise.schedules.vision.spacing import space_out

# `space_out` wants positive floats as strengths. These bits, less a rank, make such a float: it
# falls as the rank rises, and gives the rank back exactly.
_FIRST_RANK = 0x7F000000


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


class _Ranking(NamedTuple):
    """The scores of all searches in a row, and the indices of `total` detections, best first."""

    scores: Array
    order: Array
    total: Array
    grids: list[tuple[int, ...]]
    margin: int
    """The pixels that the descriptor leaves out at the image's top and left."""

    def listed(self) -> list[Array]:
        """The windows, their scores and their models. Only the first `total` rows are written."""
        rows = self.scores.size
        results = [((rows, 4), i32), ((rows,), f32), ((rows,), i64)]
        return custom(
            list_windows, [self.scores, self.order, self.total], results, self.grids, self.margin
        )

    def complete(self) -> tuple[Array, Array, Array]:
        boxes, scores, models = (trimmed(x, self.total) for x in self.listed())
        return boxes, scores, models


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
    search = _search(
        descriptor, HogModel(weights, bias, block=block, block_stride=block_stride), stride
    )
    return _ranked([search], threshold).complete()[:2]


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
    min_distance = as_non_negative("min_distance", min_distance)
    describer = Describer(image, border, value, rounded)
    searches = []
    for x, step in zip(models, strides):
        blocks = describer.blocks(x.cell, x.block, x.block_stride, x.bins, x.norm, x.clip, x.signed)
        searches.append(_search(indexed(blocks, 0), x, step))
    ranking = _ranked(searches, threshold, int(border == "valid"))
    if min_distance > 0 and image.size > 0:
        ranking = _spaced(ranking, image.shape[0], image.shape[1], min_distance)
    return ranking.complete()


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
    for blocks, unit, side in zip(descriptor.shape, gap, block):
        require_countable("descriptor", (blocks - 1) * unit + side, "pixels along an axis", i32)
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
    sums: Array = totals.sum(wanted, axis=2)
    return sums


def _ranked(searches: Sequence[_Search], threshold: float, margin: int = 0) -> _Ranking:
    scores = concatenated([reshaped(x.scores, (x.scores.size,)) for x in searches], 0)
    require_countable("image", scores.size, "windows", i32)
    if scores.size == 0:  # Sorting needs an element, and NaN is above no threshold.
        scores = constant(np.full(1, math.nan, np.float32))
    least = literal(least_above("threshold", threshold, f32), f32)
    order, count = custom(sort, [scores, least], [(scores.shape, i32), ((), i32)], True)
    grids = [(x.scores.size, x.scores.shape[1], *x.stride, *x.window) for x in searches]
    return _Ranking(scores, order, converted(count, i64), grids, margin)


def _spaced(ranking: _Ranking, height: int, width: int, min_distance: float) -> _Ranking:
    """Drop the windows that are too close to better ones, in an image of this size."""
    boxes, _, models = ranking.listed()
    # Each model gets its own copy of the image, too far below the last to have rivals there.
    distance = min(min_distance, height + width)
    pitch = 2 * height + width

    def moved(at: Value, axis: Value, model: Value, pitch: Value) -> Value:
        return at + axis * lang.convert(model, i32) * pitch

    corners, column = indexed(boxes, np.s_[:, :2]), indexed(models, np.s_[:, None])
    places = elementwise(moved, corners, coordinates(2), column, literal(pitch, i32))
    strengths = elementwise(lambda i: lang.bitcast(_FIRST_RANK - i, f32), coordinates(models.size))
    given = [places, strengths, ranking.total]
    results, size = [(x.shape, x.dtype) for x in given], (len(ranking.grids) * pitch, width)
    _, kept, count = custom(space_out, given, results, size, distance)
    ranks = elementwise(lambda strength: _FIRST_RANK - lang.bitcast(strength, i32), kept)
    order = elementwise(lang.lookup, table(ranking.order, 0), ranks)
    return ranking._replace(order=order, total=count)
