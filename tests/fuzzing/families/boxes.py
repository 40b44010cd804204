"""Anchors, and the boxes that deltas make of them."""

import numpy as np
from references.boxes import WILD, in_eighths, moved, random_boxes
from references.elementwise import sigmoid
from support import is_float

import lanewise as lw
from fuzzing.cases import Case, draws
from fuzzing.layers import (
    FLOAT_TYPES,
    layout_of,
    operand,
    perhaps_empty,
    real,
    rounded_from,
    roundoff,
    sprinkled,
)
from fuzzing.verifiers import each_of


def stored_boxes(draw, shape, dtype, reach=60):
    """Floats, or else eighths of a pixel."""
    boxes = random_boxes(draw.rng, *shape, reach=reach)
    return boxes.astype(dtype) if is_float(dtype) else in_eighths(boxes, dtype)


def tiled(base, shape, steps):
    shifts = np.indices(shape).reshape(2, -1).T * steps
    return (np.tile(shifts[:, ::-1], 2)[:, None] + base).reshape(-1, 4)


def _like(x, want, bound):
    return rounded_from(want, bound, x.dtype, getattr(x, "quantization", None))


@draws("bbox_transform")
def bbox_transform(draw, name):
    dtype, batch = draw.choice(*FLOAT_TYPES, "uint16"), draw.choice((), (2,))
    count, classes = perhaps_empty(draw, draw.shape(2, size=2000))
    boxes = sprinkled(draw, stored_boxes(draw, [count], dtype), WILD)
    deltas = operand(draw, (*batch, count, 4 * classes), dtype if is_float(dtype) else "uint8")
    options = {"apply_scale": draw.flag(), "correct_coords": draw.flag()}
    scale, weights, most = (
        draw.choice(1, 2, 0.3),
        draw.choice(1, (10, 8, 5, 4)),
        draw.choice(0.5, 4),
    )
    image = draw.extent(), draw.extent()
    options |= {"scale": scale, "weights": weights, "max_growth": most, "image_shape": image}
    change = real(sprinkled(draw, deltas, WILD)).reshape(*batch, count, classes, 4) / weights
    corners = real(boxes)[:, None] / scale
    size = corners[..., 2:] - corners[..., :2] + 1
    want = moved(
        corners[..., :2] + size / 2, size, np.minimum(change, [np.inf, np.inf, most, most])
    )
    want[..., 2:] -= options["correct_coords"]
    last = np.floor(np.divide(image[::-1] * 2, scale) + 0.5) - 1
    growth = 1 + np.abs(change).max(-1) + np.exp(change.max(-1).clip(max=most))
    bound = 16 * roundoff(dtype) * growth * (1 + np.abs(corners).max(-1))
    bound = np.minimum(
        np.nan_to_num(bound, nan=np.inf)[..., None], last + 1
    )  # Wild ones stay near.
    after = scale if options["apply_scale"] else 1
    want, bound = (
        x.reshape(deltas.shape) * after for x in (np.nan_to_num(want).clip(0, last), bound)
    )
    return Case(lw.bbox_transform, (boxes, deltas), options, _like(boxes, want, bound))


@draws("compute_anchors")
def compute_anchors(draw, name):
    dtype, scale = draw.choice(*FLOAT_TYPES, "int16"), draw.choice(1, 1 / 16, 0.3)
    count, *shape = perhaps_empty(draw, draw.shape(3))
    anchors = sprinkled(draw, stored_boxes(draw, [count], dtype))
    want = tiled(real(anchors), shape, 1 / scale)
    return Case(
        lw.compute_anchors, (anchors, shape), {"spatial_scale": scale}, _like(anchors, want, 0)
    )


@draws("prior_box")
def prior_box(draw, name):
    (layout, arranged), cells = layout_of(draw), perhaps_empty(draw, draw.shape(2, size=1000))
    image, smalls = (
        np.array([draw.extent(), draw.extent()]),
        draw.rng.uniform(1, 30, draw.extent(1, 3)),
    )
    larges, ratios = draw.choice([], (3 * smalls).tolist()), draw.choice([], [2], [2, 3.5])
    flip, clip, offset = draw.flag(), draw.flag(), draw.choice(0.5, 0.2)
    steps, variances = draw.choice(None, (3, 7.5)), draw.choice([0.3], [0.1, 0.1, 0.2, 0.2])
    options = {"image_shape": image.tolist(), "min_sizes": smalls.tolist(), "max_sizes": larges}
    options |= {"aspect_ratios": ratios, "flip": flip, "clip": clip, "variances": variances}
    options |= {"steps": steps, "offset": offset, "layout": layout}
    roots = [ratio**power for ratio in ratios for power in (0.5, -0.5)[: 1 + flip]]
    sides = [(1, 1), *[(3**0.5, 3**0.5)] * bool(larges), *((x, 1 / x) for x in roots)]
    half = np.multiply.outer(smalls, sides).reshape(-1, 2) / 2
    steps = np.array(steps or image / np.maximum(cells, 1))
    want = tiled(np.hstack([-half, half]) + np.tile(offset * steps[::-1], 2), cells, steps)
    want /= np.tile(image[::-1], 2)
    bound = 4 * roundoff("float32") * np.abs(want).max(initial=0)
    verify = each_of(
        rounded_from(want.clip(0, 1) if clip else want, bound, "float32"),
        rounded_from(np.broadcast_to(variances, want.shape), 0, "float32"),
    )
    return Case(lw.prior_box, (draw.array(arranged((1, *cells, 2)), "float32"),), options, verify)


@draws("yolo")
def yolo(draw, name):
    dtype, rank, classes = draw.choice(*FLOAT_TYPES), draw.choice(1, 2, 4), draw.extent(0, 80)
    axis, shape = (
        draw.choice(-1, *range(rank)),
        list(perhaps_empty(draw, draw.shape(rank, size=200))),
    )
    shape[axis] *= classes + 5
    x, options = draw.array(shape, dtype, extreme=True), {"axis": axis}
    options["activation"], activated = draw.choice((lw.sigmoid, sigmoid), (lw.tanh, np.tanh))
    values = real(x).swapaxes(axis, -1)
    want = np.where(
        np.isin(np.arange(shape[axis]) % (classes + 5), (2, 3)), values, activated(values)
    )
    return Case(lw.yolo, (x, classes), options, _like(x, want.swapaxes(axis, -1), roundoff(dtype)))
