"""Makes boxes: grids of anchors, and what a network's deltas turn them into."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import f32, f64
from lanewise.core.errors import as_integer, invalid
from lanewise.core.shapes import as_axis
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import constant, coordinates, custom, elementwise, literal, reshaped
from lanewise.graph.trace import as_array
from lanewise.lang import Value
from lanewise.ops.checks import (
    as_flag,
    as_positive,
    as_positives,
    as_real,
    as_sizes,
    require_float,
    require_real,
    require_shape,
)
from lanewise.ops.elementwise.activation import sigmoid
from lanewise.ops.elementwise.selection import where
from lanewise.ops.promotion import repeated
from lanewise.ops.quantized import converted, real, stored_like
from lanewise.ops.spatial import channels_last
from lanewise.schedules.detection.boxes import map_boxes


def computable(**arrays: Array) -> list[Array]:
    """The real values of float or quantized arrays, as float32 unless one is float64."""
    for name, x in arrays.items():
        require_real(name, x)
    work = f64 if any(x.dtype is f64 for x in arrays.values()) else f32
    return [converted(real(x), work) for x in arrays.values()]


def require_boxes(argument: str, x: Array, rank: int = 2) -> None:
    if x.ndim != rank or x.shape[-1] != 4:
        raise invalid(argument, f"has shape {x.shape}", f"{rank} axes, the last of 4 numbers")


def _pairs(box: Value) -> tuple[Value, Value]:
    """The first two numbers of each box, and the last two, each repeated to fill it."""
    lanes = range(box.lanes)
    return lang.take(box, (i & ~2 for i in lanes)), lang.take(box, (i | 2 for i in lanes))


def _moved(centre: Value, size: Value, deltas: Value, most: Value | None = None) -> Value:
    """The corners of boxes that `deltas` shift and scale. Each box takes four lanes."""
    shift, growth = _pairs(deltas)
    half = lang.exp(growth if most is None else lang.at_most(most, growth)) * size * 0.5
    middle, lanes = centre + shift * size, deltas.lanes
    return lang.shuffle(
        middle - half, middle + half, (i + (i & 2) // 2 * lanes for i in range(lanes))
    )


def from_centres(deltas: Value, anchors: Value, weights: Value) -> Value:
    return _moved(*_pairs(anchors), deltas * weights)


def _from_corners(deltas: Value, priors: Value, _: Value) -> Value:
    low, high = _pairs(priors)
    return _moved((low + high) * 0.5, high - low, deltas)


def _by_size(deltas: Value, priors: Value, _: Value) -> Value:
    low, high = _pairs(priors)
    return priors + deltas * (high - low)


def _by_corner(deltas: Value, priors: Value, _: Value) -> Value:
    return priors + deltas


def _from_pixels(deltas: Value, boxes: Value, *settings: Value) -> Value:
    weights, before, most, trim, last, after = settings
    low, high = _pairs(boxes * before)
    size = high - low + 1
    moved = _moved(low + size * 0.5, size, deltas * weights, most)
    return lang.clamp(moved - trim, 0, last) * after


CODINGS = {"center_size": _from_corners, "corner": _by_corner, "corner_size": _by_size}


def decoded(body: Callable[..., Value], deltas: Array, anchors: Array, *settings: Any) -> Array:
    """`body` of deltas, anchors that broadcast to them, and settings of one or four numbers."""
    rows = constant(np.array([np.broadcast_to(x, 4) for x in settings], deltas.dtype.dtype))
    return custom(map_boxes, [deltas, anchors, rows], [(deltas.shape, deltas.dtype)], body)[0]


@operator(acl="BoundingBoxTransform", types="floats, quantized")
def bbox_transform(
    boxes: Array,
    deltas: Array,
    *,
    image_shape: int | tuple[int, int],
    weights: Sequence[float] = (1, 1, 1, 1),
    scale: float = 1.0,
    apply_scale: bool = False,
    correct_coords: bool = False,
    max_growth: float = math.log(1000 / 16),
) -> Array:
    """Move (n, 4) boxes of (x1, y1, x2, y2) by (..., n, 4 * classes) deltas, within the image.

    Boxes and image are first divided by `scale`, which `apply_scale` undoes at the end. With
    w = x2 - x1 + 1 and (dx, dy, dw, dh) = deltas / weights, the centre moves by dx * w and the
    width is w * exp(min(dw, max_growth)). `correct_coords` takes the 1 off x2 and y2 again.

    >>> lw.bbox_transform(np.float32([[0, 0, 9, 9]]), np.float32([[1, 0, 0, 0]]), image_shape=16)
    array([[10.,  0., 15., 10.]], dtype=float32)
    """
    require_boxes("boxes", boxes)
    if deltas.ndim < 2 or deltas.shape[-2] != boxes.shape[0] or deltas.shape[-1] % 4:
        raise invalid(
            "deltas", f"has shape {deltas.shape}", f"(..., {boxes.shape[0]}, 4 * classes)"
        )
    start, change = computable(boxes=boxes, deltas=deltas)
    scale, trim = as_positive("scale", scale), as_flag("correct_coords", correct_coords)
    image = as_sizes("image_shape", image_shape, 2)
    last = [max(math.floor(n / scale + 0.5) - 1, 0) for n in image]
    moved = decoded(
        _from_pixels,
        reshaped(change, (*deltas.shape[:-1], deltas.shape[-1] // 4, 4)),
        start[:, None],
        1 / np.array(as_positives("weights", weights, 4)),
        1 / scale,
        as_real("max_growth", max_growth),
        (0, 0, trim, trim),
        last[::-1] * 2,
        scale if as_flag("apply_scale", apply_scale) else 1,
    )
    return stored_like(reshaped(moved, deltas.shape), boxes)


def tiled(base: Array, height: int, width: int, steps: Sequence[float]) -> Array:
    """Copies of some boxes, shifted to each cell of a grid. `steps` are for y and x."""
    work = base.dtype

    def shifted(corner: Value, place: Value, y: Value, x: Value, *steps: Value) -> Value:
        down, right = (lang.convert(cell, work) * step for cell, step in zip((y, x), steps))
        return corner + lang.select((place & 1) == 0, right, down)

    cells = coordinates(height, trailing=2), coordinates(width, trailing=1)
    corners = reshaped(base, (base.size,)), coordinates(base.size)
    grid = elementwise(shifted, *corners, *cells, *(literal(step, work) for step in steps))
    return reshaped(grid, (height * width * base.shape[0], 4))


@operator(acl="ComputeAllAnchors", types="floats, quantized")
def compute_anchors(anchors: Array, shape: tuple[int, int], *, spatial_scale: float = 1.0) -> Array:
    """Return (H * W * A, 4) boxes: the A `anchors`, shifted by each cell's (x, y) / spatial_scale.

    >>> lw.compute_anchors(np.float32([[-1, -1, 1, 1]]), (1, 2), spatial_scale=0.25).tolist()
    [[-1.0, -1.0, 1.0, 1.0], [3.0, -1.0, 5.0, 1.0]]
    """
    require_boxes("anchors", anchors)
    height, width = as_sizes("shape", shape, 2, 0)
    [base] = computable(anchors=anchors)
    step = 1 / as_positive("spatial_scale", spatial_scale)
    return stored_like(tiled(base, height, width, (step, step)), anchors)


@operator(acl="PriorBoxLayer", types="float32")
def prior_box(
    features: Array,
    *,
    image_shape: int | tuple[int, int],
    min_sizes: Sequence[float],
    max_sizes: Sequence[float] = (),
    aspect_ratios: Sequence[float] = (),
    flip: bool = True,
    clip: bool = False,
    variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    steps: tuple[float, float] | None = None,
    offset: float = 0.5,
    layout: str = "NHWC",
) -> tuple[Array, Array]:
    """Return SSD's prior boxes for the `features`, and their variances.

    For each of `min_sizes`, a cell has a square of that side, a square of side sqrt(min * max) if
    there are `max_sizes`, and a box of the first one's area for each aspect ratio. `flip` adds the
    inverse ratios. A cell's centre is (index + offset) * step, where `steps` are pixels along
    (y, x): by default the image's size divided by the feature map's.

    Boxes are (x1, y1, x2, y2) as fractions of the image. `clip` limits those to 0..1.

    >>> lw.prior_box(np.zeros((1, 1, 2, 8)), image_shape=(4, 8), min_sizes=[2])[0].tolist()
    [[0.125, 0.25, 0.375, 0.75], [0.625, 0.25, 0.875, 0.75]]
    """
    cells = channels_last("features", features, layout).shape[1:3]
    image = np.array(as_sizes("image_shape", image_shape, 2))
    smalls, larges = as_positives("min_sizes", min_sizes), as_positives("max_sizes", max_sizes)
    if not smalls:
        raise invalid("min_sizes", "is empty", "at least one size")
    if len(larges) not in (0, len(smalls)):
        raise invalid("max_sizes", f"is {max_sizes!r}", "none, or one for each of `min_sizes`")
    ratios, sides, flip = [1.0], [], as_flag("flip", flip)
    for ratio in as_positives("aspect_ratios", aspect_ratios):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    for i, small in enumerate(smalls):
        first, *rest = ((small * ratio**0.5, small / ratio**0.5) for ratio in ratios)
        sides += [first, *[((small * large) ** 0.5,) * 2 for large in larges[i : i + 1]], *rest]
    if steps is None:
        step = 1 / np.array([max(int(n), 1) for n in cells])
    else:
        step = as_positives("steps", steps, 2) / image
    centre = as_real("offset", offset) * step[::-1]
    half = np.reshape(sides, (-1, 2)) / image[::-1] / 2
    base = constant(np.hstack([centre - half, centre + half]).astype(np.float32))
    boxes = tiled(base, cells[0], cells[1], step.tolist())
    if as_flag("clip", clip):
        boxes = elementwise(lambda v: lang.clamp(v, 0, 1), boxes)
    spreads = as_positives("variances", variances)
    if len(spreads) not in (1, 4):
        raise invalid("variances", f"is {variances!r}", "one positive number, or four")
    spread = constant(np.resize(spreads, 4).astype(np.float32))
    return boxes, repeated(spread, boxes.shape)


@operator(acl="YOLOLayer", types="floats")
def yolo(x: Array, classes: int, *, activation: Any = sigmoid, axis: int = -1) -> Array:
    """Apply `activation` to a YOLO head's channels, except each box's width and height.

    Along `axis` a box has x, y, width, height, objectness and `classes` scores.

    >>> lw.yolo(np.zeros(6, np.float32), 1)
    array([0.5, 0.5, 0. , 0. , 0.5, 0.5], dtype=float32)
    """
    require_float("x", x)
    axis, each = as_axis(axis, x.ndim), as_integer("classes", classes, 0) + 5
    if x.shape[axis] % each:
        raise invalid("x", f"has {x.shape[axis]} channels", f"a multiple of {each}")
    if not callable(activation):
        raise invalid("activation", f"is {activation!r}", "a function, such as lw.sigmoid")
    active = as_array(activation(x), "activation")
    require_shape("activation", active, x.shape)
    is_size = np.isin(np.arange(int(x.shape[axis])) % each, (2, 3))
    result: Array = where(constant(is_size.reshape(-1, *[1] * (x.ndim - 1 - axis))), x, active)
    return result
