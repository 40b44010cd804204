"""The last layers of detectors, which decode boxes and then suppress among them.

Detections come image by image, best first; equal scores go by label and then by the box's index.
"""

import math
from collections.abc import Sequence

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import i64
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
    coordinates,
    elementwise,
    literal,
    reshaped,
    table,
    trimmed,
)
from lanewise.lang import Value
from lanewise.ops.checks import as_positive, as_positives, as_real, require_rank, require_shape
from lanewise.ops.detection.boxes import (
    CODINGS,
    bbox_transform,
    computable,
    decoded,
    from_centres,
    tiled,
)
from lanewise.ops.detection.suppression import count_limit, score_above, select_boxes
from lanewise.ops.promotion import repeated
from lanewise.ops.quantized import converted, stored_like
from lanewise.ops.reductions import extremes
from lanewise.ops.reductions.ranking import top_k as best_of
from lanewise.ops.spatial import channels_last


@operator(acl="GenerateProposalsLayer", types="floats, quantized")
def generate_proposals(
    scores: Array,
    deltas: Array,
    anchors: Array,
    *,
    image_shape: int | tuple[int, int],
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
    An image keeps at most `post_nms` regions.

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
    step = 1 / as_positive("spatial_scale", spatial_scale)
    grid = tiled(anchors, height, width, (step, step))
    boxes = bbox_transform(grid, reshaped(deltas, (images, *grid.shape)), image_shape=image_shape)
    found = select_boxes(
        boxes[:, :, None],
        reshaped(values, (images, grid.shape[0], 1)),
        -math.inf,
        iou_threshold,
        total=count_limit("post_nms", post_nms),
        candidates=count_limit("pre_nms", pre_nms),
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

    `deltas` (N, n, 4) times `variances` move the (n, 4) `priors`, by the `coding` "center_size",
    "corner" or "corner_size". With `deltas` of (N, n, classes, 4), each class has boxes of its own.

    In each class of `scores` (N, n, classes) but `background`, the best `top_k` boxes go to
    suppression. Each box that is kept multiplies `iou_threshold` by `eta`, while that is over 0.5.
    An image keeps at most `keep_top_k` boxes.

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
        total=count_limit("keep_top_k", keep_top_k),
        candidates=count_limit("top_k", top_k),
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

    `deltas` (N, n, 4), divided by `scales`, move (n, 4) `anchors` of (y, x, height, width).
    `scores` (N, n, classes) has no background class.

    The `method` "regular" suppresses within each class, and keeps up to `detections_per_class`.
    "fast" suppresses once, by each box's highest score. Each box that it keeps gives a row for each
    of its best `classes_per_detection` classes.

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
    total, rule = count_limit("max_detections", max_detections), (score_threshold, iou_threshold)
    most = count_limit("detections_per_class", detections_per_class)
    each = min(as_integer("classes_per_detection", classes_per_detection, 1), scores.shape[2])
    if method == "regular" or scores.size == 0:
        return select_boxes(boxes, scores, *rule, total=total, per_class=most).complete()
    found = select_boxes(boxes, extremes.max(scores, 2, keepdims=True), *rule, total=total)
    rows = elementwise(
        lang.lookup, table(scores, 0, 1), found.images[:, None], found.indices[:, None]
    )

    def flat(x: Array) -> Array:
        shape = (x.shape[0], each, *x.shape[2:])
        return reshaped(repeated(x, shape), (shape[0] * each, *shape[2:]))

    columns = found.boxes[:, None], *best_of(rows, each), found.images[:, None]
    count = elementwise(Value.__mul__, found.total, literal(each, i64))
    return tuple(trimmed(flat(x), count) for x in columns)
