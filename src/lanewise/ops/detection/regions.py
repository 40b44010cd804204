"""Pooling over regions of interest, which are rows of (image, x1, y1, x2, y2).

In quantized rows only the corners are scaled: the image's index is the stored integer.
"""

from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.core.errors import as_integer, invalid
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import coordinates, custom, elementwise, literal
from lanewise.lang import Value
from lanewise.ops.checks import as_flag, as_positive, as_sizes
from lanewise.ops.detection.boxes import computable
from lanewise.ops.quantized import converted, real, stored_like
from lanewise.ops.spatial import channels_last, in_layout
from lanewise.schedules.detection.regions import MOST_SAMPLES, pool_regions


def _regions(rois: Array, work: DType) -> Array:
    if rois.quantization is None:
        return converted(rois, work)

    def number(stored: Value, corner: Value, column: Value) -> Value:
        return lang.select(column == 0, lang.convert(stored, work), lang.convert(corner, work))

    return elementwise(number, rois, real(rois), coordinates(5))


def pooled_regions(
    x: Array, rois: Array, size: Any, scale: Any, layout: str, quantization: Any, *how: Any
) -> Array:
    maps = channels_last("x", computable(x=x)[0], layout)
    if rois.ndim != 2 or rois.shape[1] != 5:
        raise invalid("rois", f"has shape {rois.shape}", "rows of (image, x1, y1, x2, y2)")
    if rois.shape[0] > 0 and 0 in maps.shape[:3]:
        raise invalid("x", f"has shape {x.shape}", "at least one pixel")
    regions = _regions(rois, maps.dtype)
    operands = maps, regions, literal(as_positive("spatial_scale", scale), maps.dtype)
    shape = (rois.shape[0], *as_sizes("size", size, 2), maps.shape[3])
    [pooled] = custom(pool_regions, operands, [(shape, maps.dtype)], *how)
    return stored_like(in_layout(pooled, layout), x, quantization)


@operator(acl="ROIPoolingLayer", types="floats, quantized")
def roi_pool(
    x: Array,
    rois: Array,
    size: int | tuple[int, int],
    *,
    spatial_scale: float = 1.0,
    inclusive: bool = True,
    layout: str = "NHWC",
    quantization: Quantization | None = None,
) -> Array:
    """Cut each region into `size` bins, and return the maximum of each, or 0 if it is outside.

    `rois` has rows of (image, x1, y1, x2, y2). Corners are multiplied by `spatial_scale` and
    rounded, and both belong to the region. A bin has every pixel it touches. That is Caffe's and
    ONNX's rule. `inclusive=False` is ACL's: the far corner is left out, and the edges of bins are
    rounded down, so that they share no pixel and some may be empty.

    >>> x = np.arange(16, dtype=np.float32).reshape(1, 4, 4, 1)
    >>> lw.roi_pool(x, np.float32([[0, 0, 0, 3, 3]]), 2).ravel()
    array([ 5.,  7., 13., 15.], dtype=float32)
    """
    method = "max" if as_flag("inclusive", inclusive) else "disjoint"
    return pooled_regions(x, rois, size, spatial_scale, layout, quantization, method, 0)


@operator(acl="ROIAlignLayer", types="floats, quantized")
def roi_align(
    x: Array,
    rois: Array,
    size: int | tuple[int, int],
    *,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    aligned: bool = False,
    layout: str = "NHWC",
    quantization: Quantization | None = None,
) -> Array:
    """Cut each region into `size` bins, and return the mean of bilinear samples in each.

    `rois` is as for `roi_pool`. A bin has `sampling_ratio` samples along each side, by default its
    length rounded up. A sample that lies over a pixel's width outside the image counts as 0.
    `aligned` puts the centres of pixels at half coordinates.

    >>> x = np.arange(16, dtype=np.float32).reshape(1, 4, 4, 1)
    >>> lw.roi_align(x, np.float32([[0, 0, 0, 2, 2]]), 2).ravel()
    array([2.5, 3.5, 6.5, 7.5], dtype=float32)
    """
    method = "aligned" if as_flag("aligned", aligned) else "mean"
    samples = as_integer("sampling_ratio", sampling_ratio, 0)
    if samples > MOST_SAMPLES:
        raise invalid("sampling_ratio", f"is {samples}", f"at most {MOST_SAMPLES}")
    return pooled_regions(x, rois, size, spatial_scale, layout, quantization, method, samples)
