"""Non-maximum suppression. TFLite's results have a fixed length, and a count of the real rows."""

from typing import Any

import numpy as np

import lanewise as lw
from lanewise.core.errors import invalid
from lanewise.formats import fills
from lanewise.formats.converter import Unsupported
from lanewise.formats.formulas import places, untrimmed
from lanewise.formats.tflite.operators.conversions import real
from lanewise.formats.tflite.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array
from lanewise.graph.operator import operator


def _filled(rows: Array, count: Array, length: int) -> Any:
    """The first `count` rows, and then zeros."""
    kept = lw.where(places(rows.shape[0], 0, rows.ndim) < count, rows, 0)
    return lw.pad(kept, [(0, length - rows.shape[0]), *[(0, 0)] * (rows.ndim - 1)])


@operator()
def _detections(deltas: Array, scores: Array, anchors: Array, how: dict[str, Any]) -> Any:
    boxes, best, labels, _ = lw.detection_postprocess(deltas, scores, anchors, **how)
    return *(untrimmed(x)[0] for x in (boxes, labels, best)), untrimmed(boxes)[1]


def _few_classes(
    max_classes_per_detection: int, num_classes: int, use_regular_nms: bool = False, **_: Any
) -> None:
    if max_classes_per_detection > 1 and use_regular_nms:
        raise Unsupported("regular suppression and several classes for each detection")
    if max_classes_per_detection > max(num_classes, 1):
        raise Unsupported("more classes for each detection than there are")


@converts("TFLite_Detection_PostProcess", limits=_few_classes)
def detection_post_process(
    deltas: Array,
    scores: Array,
    anchors: Array,
    *,
    max_detections: int,
    max_classes_per_detection: int,
    num_classes: int,
    nms_score_threshold: float,
    nms_iou_threshold: float,
    y_scale: float,
    x_scale: float,
    h_scale: float,
    w_scale: float,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
) -> Any:
    """The boxes, their classes, their scores and their number."""
    if deltas.shape[0] != 1:
        raise invalid("deltas", f"has shape {deltas.shape}", "one image")
    how = {
        "score_threshold": nms_score_threshold,
        "iou_threshold": nms_iou_threshold,
        "max_detections": max_detections,
        "scales": (y_scale, x_scale, h_scale, w_scale),
        "method": "regular" if use_regular_nms else "fast",
        "classes_per_detection": max_classes_per_detection,
        "detections_per_class": detections_per_class,
    }
    # Keypoints may follow each box, and the background may come before the classes.
    given = map(real, (deltas[..., :4], scores[..., -num_classes:], anchors))
    *columns, count = _detections(*given, how)
    filled = [_filled(x, count, max_detections * max_classes_per_detection) for x in columns]
    return *(x[None] for x in filled), count[None] // max_classes_per_detection


@operator()
def _survivors(boxes: Array, scores: Array, most: int, iou: float, least: float) -> Any:
    return untrimmed(lw.nms(boxes, scores, iou, score_threshold=least, max_outputs=most))


@converts("NON_MAX_SUPPRESSION_V4")
def suppression(boxes: Array, scores: Array, most: Known, iou: Known, least: Known) -> Any:
    """Unlike `lw.nms`, it takes corners in any order, and drops what just meets a threshold."""
    a, b = boxes[:, :2], boxes[:, 2:]
    ordered = lw.concatenate([lw.minimum(a, b), lw.maximum(a, b)], 1)
    limits = float(np.nextafter(iou, np.float32(0))), float(np.nextafter(least, np.float32("inf")))
    indices, count = _survivors(ordered, scores, most.item(), *limits)
    return _filled(indices, count, most.item()), count


def _hard(sigma: Any = 0, **_: Any) -> None:
    if np.any(sigma):
        raise Unsupported("soft suppression")


@converts("NON_MAX_SUPPRESSION_V5", limits=_hard)
def suppression_with_scores(
    boxes: Array, scores: Array, most: Known, iou: Known, least: Known, sigma: Known
) -> Any:
    if sigma != 0:  # An input of the model, which was not known at load.
        raise invalid("sigma", f"is {sigma}", "0, since soft suppression is not supported")
    indices, count = suppression(boxes, scores, most, iou, least)
    return indices, lw.where(fills.arange(most.item()) < count, lw.take(scores, indices), 0), count
