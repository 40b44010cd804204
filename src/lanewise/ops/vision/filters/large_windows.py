"""Operators over large boxes, whose schedules are no stages and know no border."""

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.core.dtypes import DType
from lanewise.graph.array import Array
from lanewise.graph.primitives import custom, indexed, padded
from lanewise.ops.vision.images import extents, shape_like
from lanewise.ops.vision.windows import Window


def scheduled_over(
    window: Window,
    schedule: Callable[..., None],
    how: Any,
    dtype: DType,
    operands: Sequence[Array],
) -> Array:
    """Run `schedule` with the options `how` and the result's shape as NHWC.

    The first operand is an image. It arrives as NHWC too, with all the pixels that windows read.
    """
    image, *others = operands
    size, (batch, _, _, channels) = window.size(image), extents(image)
    source = indexed(image, (None,) * (image.ndim < 4) + (...,) + (None,) * (image.ndim == 2))
    if window.border != "valid" and 0 not in size:
        widths = [(n // 2, n // 2) for n in (1, window.rows, window.columns, 1)]
        source = padded(source, widths, window.border, window.fill)
    result = shape_like(image, *size), dtype
    return custom(schedule, [source, *others], [result], how, (batch, *size, channels))[0]
