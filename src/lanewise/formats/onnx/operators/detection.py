"""Choosing among boxes, and pooling over them."""

import math
from typing import Any, Literal

import lanewise as lw
from lanewise.formats.onnx.operators.windows import Ints
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import trimmed
from lanewise.ops.checks import require_float, require_rank, require_shape
from lanewise.ops.detection.regions import pooled_regions
from lanewise.ops.detection.suppression import score_above, select_boxes


@operator()
def _survivors(boxes: Array, scores: Array, most: int, overlap: float, least: float) -> Array:
    """Rows of (image, class, box). Each class passes for an image, so they come class by class."""
    images, classes, count = scores.shape
    copies = lw.broadcast_to(boxes[:, None], (images, classes, count, 4))
    found = select_boxes(
        lw.reshape(copies, (images * classes, count, 1, 4)),
        lw.reshape(scores, (images * classes, count, 1)),
        least,
        overlap,
        total=most,
    )
    rows = lw.stack([found.images // classes, found.images % classes, found.indices], 1)
    return trimmed(rows, found.total)


def _number(given: Known | None, default: Any) -> Any:
    return default if given is None or not given.size else given.item()


@converts("NonMaxSuppression", varies=True)
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_boxes_per_class: Known | None = None,
    iou_threshold: Known | None = None,
    score_threshold: Known | None = None,
    *,
    center_point_box: Literal[0, 1] = 0,
) -> Any:
    require_float("boxes", boxes)
    require_float("scores", scores)
    require_rank("scores", scores, 3)
    require_shape("boxes", boxes, (scores.shape[0], scores.shape[2], 4))
    a, b = boxes[..., :2], boxes[..., 2:]
    corners = (a - b / 2, a + b / 2) if center_point_box else (lw.minimum(a, b), lw.maximum(a, b))
    threshold = _number(score_threshold, None)
    least = -math.inf if threshold is None else score_above(threshold, scores)
    most, overlap = max(_number(max_output_boxes_per_class, 0), 0), _number(iou_threshold, 0.0)
    return _survivors(lw.concatenate(corners, -1), scores, most, overlap, least)


@operator()
def _largest_terms(
    x: Array, rois: Array, size: Any, scale: float, method: str, ratio: int
) -> Array:
    """ONNX's "max": the largest of the weighted pixels that the samples of a bin would add up."""
    return pooled_regions(x, rois, size, scale, "NCHW", None, method, ratio, True)


@converts("RoiAlign")
def roi_align(
    x: Array,
    rois: Array,
    batch_indices: Array,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "half_pixel",
    mode: Literal["avg", "max"] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    opset: int,
) -> Any:
    work, size = rois.dtype.arithmetic, (output_height, output_width)
    rows = lw.concatenate([lw.cast(batch_indices[:, None], work), lw.cast(rois, work)], 1)
    aligned = opset >= 16 and coordinate_transformation_mode == "half_pixel"
    if mode == "max":
        method = "aligned" if aligned else "mean"
        return _largest_terms(x, rows, size, spatial_scale, method, sampling_ratio)
    options = {"spatial_scale": spatial_scale, "sampling_ratio": sampling_ratio}
    return lw.roi_align(x, rows, size, aligned=aligned, layout="NCHW", **options)


@converts("MaxRoiPool")
def max_roi_pool(x: Array, rois: Array, *, pooled_shape: Ints, spatial_scale: float = 1.0) -> Any:
    return lw.roi_pool(x, rois, tuple(pooled_shape), spatial_scale=spatial_scale, layout="NCHW")
