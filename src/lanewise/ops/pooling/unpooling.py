"""The inverse of max pooling, as far as it has one."""

from typing import Any

from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.ops.checks import as_image_size, as_sizes, require_indices, require_shape
from lanewise.ops.movement.borders import border_value
from lanewise.ops.spatial import as_padding, channels_last, require_whole_channels
from lanewise.schedules.unpool import unpool


@operator(acl="MaxUnpoolingLayer", types="any, quantized")
def max_unpool2d(
    x: Array,
    indices: Array,
    size: Any = 2,
    *,
    stride: Any = None,
    padding: Any = 0,
    shape: Any = None,
    layout: str = "NHWC",
) -> Array:
    """Put each element where `max_pool2d(..., return_indices=True)` found it, among zeros.

    `shape` is the output's (height, width). By default it is the smallest that this `size`,
    `stride` and `padding` would pool to the size of `x`. An index outside it is ignored.

    >>> image = np.int8([1, 4, 3, 2]).reshape(1, 2, 2, 1)
    >>> lw.max_unpool2d(*lw.max_pool2d(image, 2, return_indices=True)).ravel()
    array([0, 4, 0, 0], dtype=int8)
    """
    require_shape("indices", indices, x.shape)
    require_indices("indices", indices)
    images, places = channels_last("x", x, layout), channels_last("indices", indices, layout)
    require_whole_channels(x, (1, 2) if layout == "NHWC" else (2, 3))
    if shape is None:
        sizes = as_sizes("size", size, 2)
        strides = sizes if stride is None else as_sizes("stride", stride, 2)
        reaches = [(n - 1) * by + k for n, by, k in zip(images.shape[1:3], strides, sizes)]
        widths = as_padding(padding, tuple(reaches), list(sizes), strides)
        shape = [max(reach - sum(pair), 0) for reach, pair in zip(reaches, widths)]
    plane, (batch, _, _, channels) = as_image_size("shape", shape), images.shape
    whole = (batch, *plane, channels) if layout == "NHWC" else (batch, channels, *plane)
    operands = images, places, primitives.literal(border_value(x, None), x.dtype)
    [result] = primitives.custom(unpool, operands, [(whole, x.dtype)], layout)
    return Array(result.node, x.quantization)
