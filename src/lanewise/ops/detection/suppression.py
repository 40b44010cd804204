"""Non-maximum suppression: keeps the best of boxes that overlap.

Detections come image by image, best first; equal scores go by label and then by the box's index.
"""

import math
from typing import Any, NamedTuple

from lanewise.core.dtypes import i32, i64
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
    custom,
    literal,
    permuted,
    reshaped,
    trimmed,
)
from lanewise.ops.checks import (
    as_flag,
    as_positive,
    as_real,
    as_threshold,
    least_above,
    require_countable,
    require_rank,
    require_shape,
)
from lanewise.ops.detection.boxes import computable, require_boxes
from lanewise.ops.quantized import stored_like
from lanewise.schedules.detection.suppress import suppress

_NO_LIMIT = 2**62


class _Found(NamedTuple):
    """Detections, of which the first `total` are real."""

    boxes: Array
    scores: Array
    labels: Array
    images: Array
    indices: Array
    total: Array

    def complete(self) -> tuple[Array, ...]:
        columns = self.boxes, self.scores, self.labels, self.images
        return tuple(trimmed(x, self.total) for x in columns)


def count_limit(argument: str, value: Any) -> int:
    return _NO_LIMIT if value is None else as_integer(argument, value, 0)


def score_above(threshold: Any, like: Array) -> float:
    return least_above("score_threshold", threshold, like.dtype)


def select_boxes(
    boxes: Array,
    scores: Array,
    least: float,
    iou_threshold: float,
    *,
    total: int,
    candidates: int = _NO_LIMIT,
    per_class: int = _NO_LIMIT,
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
    least = as_threshold("score_threshold", least)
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

    A kept box suppresses those whose intersection over union with it is above `iou_threshold`.
    Boxes that score under `score_threshold` are left out.

    >>> boxes = np.float32([[0, 0, 4, 4], [0, 0, 4, 5], [6, 6, 8, 8]])
    >>> lw.nms(boxes, np.float32([0.8, 0.9, 0.1]), 0.5)
    array([1, 2])
    """
    require_boxes("boxes", boxes)
    require_shape("scores", scores, boxes.shape[:1])
    boxes, scores = computable(boxes=boxes, scores=scores)
    most = count_limit("max_outputs", max_outputs)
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

    `boxes` is (N, n, 4 * classes) and `scores` (N, n, classes). The class `background` is skipped,
    unless it is the only one. With `inclusive`, a box's width is x2 - x1 + 1.

    The `method` "hard" drops boxes as `nms` does. The soft ones lower their scores instead, and
    drop those under `min_score`: "linear" multiplies by 1 - iou where that overlap is above
    `iou_threshold`, and "gaussian" by exp(-iou**2 / sigma).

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
        total=count_limit("max_detections", max_detections),
        background=None if scores.shape[2] == 1 else background,
        method=method,
        inclusive=as_flag("inclusive", inclusive),
        sigma=as_positive("sigma", sigma),
        min_score=as_real("min_score", min_score),
    )
    return found._replace(
        boxes=stored_like(found.boxes, boxes), scores=stored_like(found.scores, scores)
    ).complete()
