"""Operators that choose among boxes.

Detections come image by image, best first; equal scores go by label and then by the box's index.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import i32, i64
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
    coordinates,
    custom,
    elementwise,
    literal,
    permuted,
    reshaped,
    table,
    trimmed,
)
from lanewise.lang import Value
from lanewise.ops import reduction
from lanewise.ops.boxes import (
    CODINGS,
    as_positives,
    bbox_transform,
    computable,
    decoded,
    from_centres,
    require_boxes,
    stored_like,
    tiled,
)
from lanewise.ops.checks import as_flag, as_real, require_countable, require_rank, require_shape
from lanewise.ops.quantized import converted
from lanewise.ops.ranking import top_k as best_of
from lanewise.ops.spatial import channels_last
from lanewise.schedules.detection.suppress import suppress


class _Found(NamedTuple):
    """Detections, of which the first `total` are real."""

    boxes: Array
    scores: Array
    labels: Array
    images: Array
    indices: Array
    total: Array

    def complete(self) -> tuple[Array, ...]:
        return tuple(trimmed(x, self.total) for x in self[:4])


def _limit(argument: str, value: Any) -> int:
    return 2**62 if value is None else as_integer(argument, value, 0)


def score_above(threshold: Any, like: Array) -> float:
    """The least score that exceeds a threshold."""
    with np.errstate(over="ignore"):
        number = like.dtype.dtype.type(as_real("score_threshold", threshold))
        return float(np.nextafter(number, np.inf))


def select_boxes(
    boxes: Array,
    scores: Array,
    least: float,
    iou_threshold: float,
    *,
    total: int,
    candidates: int = 2**62,
    per_class: int = 2**62,
    background: int | None = None,
    method: str = "hard",
    inclusive: bool = False,
    min_size: float = -math.inf,
    eta: float = 1.0,
    sigma: float = 1.0,
    min_score: float = 0.0,
) -> _Found:
    """Suppress among (images, n, classes or 1, 4) boxes with (images, n, classes) scores."""
    (images, count, classes), work = scores.shape, scores.dtype
    if not 0 <= as_real("iou_threshold", iou_threshold) <= 1:
        raise invalid("iou_threshold", f"is {iou_threshold}", "a number from 0 to 1")
    if math.isnan(as_real("score_threshold", least)):
        raise invalid("score_threshold", "is NaN", "a number")
    require_countable("scores", count * classes, "scores in an image", i32)
    candidates = min(candidates, count)
    per_class = min(per_class, total, candidates)
    total = min(total, per_class * classes)
    rule = least, iou_threshold, inclusive, min_size, eta, sigma, min_score
    operands = [permuted(boxes, (0, 2, 1, 3)), permuted(scores, (0, 2, 1))]
    operands += [literal(float(number), work) for number in rule]
    rows = images * total
    skipped = -1 if background is None else as_integer("background", background)
    results = [((rows, 4), work), ((rows,), work), *[((rows,), i64)] * 3, ((), i64)]
    return _Found(
        *custom(suppress, operands, results, method, (candidates, per_class, total, skipped))
    )


@operator(acl="NonMaximumSuppression", types="floats, quantized")
def nms(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    *,
    score_threshold: float = -math.inf,
    max_outputs: int | None = None,
) -> Array:
    """Return the indices of the (x1, y1, x2, y2) boxes that no better one suppresses, best first.

    A kept box suppresses those whose intersection over union with it is above the threshold.

    >>> boxes = np.float32([[0, 0, 4, 4], [0, 0, 4, 5], [6, 6, 8, 8]])
    >>> lw.nms(boxes, np.float32([0.8, 0.9, 0.1]), 0.5)
    array([1, 2])
    """
    require_boxes("boxes", boxes)
    require_shape("scores", scores, boxes.shape[:1])
    boxes, scores = computable(boxes=boxes, scores=scores)
    most = _limit("max_outputs", max_outputs)
    found = select_boxes(
        boxes[None, :, None], scores[None, :, None], score_threshold, iou_threshold, total=most
    )
    return trimmed(found.indices, found.total)


@operator(acl="BoxWithNonMaximaSuppressionLimit", types="floats, quantized")
def box_nms_limit(
    boxes: Array,
    scores: Array,
    *,
    score_threshold: float = 0.05,
    iou_threshold: float = 0.3,
    max_detections: int | None = 100,
    method: str = "hard",
    sigma: float = 0.5,
    min_score: float = 0.001,
    background: int | None = 0,
    inclusive: bool = True,
) -> tuple[Array, ...]:
    """Suppress within each class, and return the best boxes, scores, labels and images.

    `boxes` is (N, n, 4 * classes) and `scores` (N, n, classes). The soft methods scale a score by
    1 - iou above the threshold ("linear") or by exp(-iou**2 / sigma) ("gaussian"), and drop it
    under `min_score`. `inclusive` boxes count both end pixels. A lone class is no `background`.

    >>> boxes, scores = np.float32([[[0, 0, 3, 3], [0, 0, 3, 1]]]), np.float32([[[1], [0.5]]])
    >>> lw.box_nms_limit(boxes, scores, method="linear")[1]
    array([1.  , 0.25], dtype=float32)
    """
    require_rank("scores", scores, 3)
    require_shape("boxes", boxes, (*scores.shape[:2], 4 * scores.shape[2]))
    require_choice("method", method, ("hard", "linear", "gaussian"))
    corners, values = computable(boxes=boxes, scores=scores)
    found = select_boxes(
        reshaped(corners, (*scores.shape, 4)),
        values,
        score_above(score_threshold, values),
        iou_threshold,
        total=_limit("max_detections", max_detections),
        background=None if scores.shape[2] == 1 else background,
        method=method,
        inclusive=as_flag("inclusive", inclusive),
        sigma=as_positives("sigma", sigma, 1)[0],
        min_score=as_real("min_score", min_score),
    )
    return found._replace(
        boxes=stored_like(found.boxes, boxes), scores=stored_like(found.scores, scores)
    ).complete()


@operator(acl="GenerateProposalsLayer", types="floats, quantized")
def generate_proposals(
    scores: Array,
    deltas: Array,
    anchors: Array,
    *,
    image_shape: tuple[int, int],
    spatial_scale: float = 1.0,
    pre_nms: int | None = 6000,
    post_nms: int | None = 300,
    iou_threshold: float = 0.7,
    min_size: float = 16.0,
    layout: str = "NHWC",
) -> tuple[Array, Array]:
    """Return regions of interest, as rows of (image, x1, y1, x2, y2), and their scores.

    `deltas` (N, H, W, 4 * A) move the A `anchors` of each cell as in `bbox_transform`. Of the best
    `pre_nms` by `scores` (N, H, W, A), those with no side under `min_size` go to suppression.

    >>> scores, deltas = np.ones((1, 1, 1, 1), np.float32), np.zeros((1, 1, 1, 4), np.float32)
    >>> lw.generate_proposals(scores, deltas, np.float32([[0, 0, 19, 19]]), image_shape=32)[0]
    array([[ 0.,  0.,  0., 20., 20.]], dtype=float32)
    """
    values, deltas, anchors = computable(scores=scores, deltas=deltas, anchors=anchors)
    values = channels_last("scores", values, layout)
    images, height, width, each = values.shape
    cells = (height, width, 4 * each) if layout == "NHWC" else (4 * each, height, width)
    require_shape("deltas", deltas, (images, *cells))
    require_shape("anchors", anchors, (each, 4))
    deltas = channels_last("deltas", deltas, layout)
    grid = tiled(
        anchors, height, width, [1 / as_positives("spatial_scale", spatial_scale, 1)[0]] * 2
    )
    boxes = bbox_transform(grid, reshaped(deltas, (images, *grid.shape)), image_shape=image_shape)
    found = select_boxes(
        boxes[:, :, None],
        reshaped(values, (images, grid.shape[0], 1)),
        -math.inf,
        iou_threshold,
        total=_limit("post_nms", post_nms),
        candidates=_limit("pre_nms", pre_nms),
        inclusive=True,
        min_size=as_real("min_size", min_size),
    )

    def region(box: Value, image: Value, column: Value) -> Value:
        corner = lang.lookup(box, column - 1)
        return lang.select(column == 0, lang.convert(image, corner.dtype), corner)

    rois = elementwise(
        region, table(found.boxes[:, None], 2), found.images[:, None], coordinates(5)
    )
    return trimmed(rois, found.total), trimmed(stored_like(found.scores, scores), found.total)


@operator(acl="DetectionOutputLayer", types="floats, quantized")
def detection_output(
    deltas: Array,
    scores: Array,
    priors: Array,
    variances: Array | None = None,
    *,
    coding: str = "center_size",
    score_threshold: float = 0.01,
    iou_threshold: float = 0.45,
    top_k: int | None = 400,
    keep_top_k: int | None = 200,
    background: int | None = 0,
    eta: float = 1.0,
) -> tuple[Array, ...]:
    """Decode as Caffe's SSD does, and return the best boxes, scores, labels and images.

    `deltas` (N, n, 4) times `variances` move the (n, 4) `priors`. Each class of `scores` (N, n,
    classes) has `top_k` candidates. Each survivor multiplies an IoU threshold over 0.5 by `eta`.
    With `deltas` of (N, n, classes, 4), each class has boxes of its own.

    >>> deltas, scores = np.float32([[[1, 0, 0, 0]]]), np.float32([[[0.2, 0.8]]])
    >>> lw.detection_output(deltas, scores, np.float32([[0, 0, 0.5, 0.5]]))[0]
    array([[0.5, 0. , 1. , 0.5]], dtype=float32)
    """
    require_rank("scores", scores, 3)
    require_shape("deltas", deltas, (*scores.shape[: 3 if deltas.ndim == 4 else 2], 4))
    require_shape("priors", priors, (scores.shape[1], 4))
    require_choice("coding", coding, CODINGS)
    if not 0 < as_real("eta", eta) <= 1:
        raise invalid("eta", f"is {eta}", "a number above 0, and at most 1")
    deltas, scores, priors = computable(deltas=deltas, scores=scores, priors=priors)
    deltas = deltas if deltas.ndim == 4 else deltas[:, :, None]
    if variances is not None:
        require_shape("variances", variances, (4,) if variances.ndim == 1 else priors.shape)
        spread = converted(computable(variances=variances)[0], deltas.dtype)
        deltas = elementwise(Value.__mul__, deltas, spread[..., None, :])
    return select_boxes(
        decoded(CODINGS[coding], deltas, priors[:, None], 1),
        scores,
        score_above(score_threshold, scores),
        iou_threshold,
        total=_limit("keep_top_k", keep_top_k),
        candidates=_limit("top_k", top_k),
        background=background,
        eta=eta,
    ).complete()


@operator(acl="DetectionPostProcessLayer", types="floats, quantized")
def detection_postprocess(
    deltas: Array,
    scores: Array,
    anchors: Array,
    *,
    score_threshold: float,
    iou_threshold: float,
    max_detections: int | None = 100,
    scales: Sequence[float] = (10, 10, 5, 5),
    method: str = "fast",
    classes_per_detection: int = 1,
    detections_per_class: int | None = 100,
) -> tuple[Array, ...]:
    """Decode as TFLite's SSD does, and return (y1, x1, y2, x2) boxes, scores, labels and images.

    `deltas` (N, n, 4) over `scales` move (n, 4) `anchors` of (y, x, height, width). `scores` (N, n,
    classes) has no background. "regular" suppresses within each class. "fast" does so once, by each
    box's highest score, and gives a survivor a row for each of its best `classes_per_detection`.

    >>> given = np.zeros((1, 1, 4)), np.array([[[0.2, 0.8]]]), np.array([[1.0, 1, 2, 2]])
    >>> lw.detection_postprocess(*given, score_threshold=0.5, iou_threshold=0.5)[:3]
    (array([[0., 0., 2., 2.]]), array([0.8]), array([1]))
    """
    require_rank("scores", scores, 3)
    require_shape("deltas", deltas, (*scores.shape[:2], 4))
    require_shape("anchors", anchors, deltas.shape[1:])
    require_choice("method", method, ("fast", "regular"))
    deltas, scores, anchors = computable(deltas=deltas, scores=scores, anchors=anchors)
    weights = 1 / np.array(as_positives("scales", scales, 4))
    boxes = decoded(from_centres, deltas, anchors, weights)[:, :, None]
    total, rule = _limit("max_detections", max_detections), (score_threshold, iou_threshold)
    most = _limit("detections_per_class", detections_per_class)
    each = min(as_integer("classes_per_detection", classes_per_detection, 1), scores.shape[2])
    if method == "regular" or scores.size == 0:
        return select_boxes(boxes, scores, *rule, total=total, per_class=most).complete()
    found = select_boxes(boxes, reduction.max(scores, 2, keepdims=True), *rule, total=total)
    rows = elementwise(
        lang.lookup, table(scores, 0, 1), found.images[:, None], found.indices[:, None]
    )

    def flat(x: Array) -> Array:
        shape = (x.shape[0], each, *x.shape[2:])
        return reshaped(elementwise(lambda v: v, x, shape=shape), (shape[0] * each, *shape[2:]))

    columns = found.boxes[:, None], *best_of(rows, each), found.images[:, None]
    count = elementwise(Value.__mul__, found.total, literal(each, i64))
    return tuple(trimmed(flat(x), count) for x in columns)
