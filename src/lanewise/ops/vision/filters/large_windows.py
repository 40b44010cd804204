"""Filters over large windows. Their schedules are no stages, so the border is padded first."""

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.core.dtypes import DType
from lanewise.graph.array import Array
from lanewise.graph.primitives import custom, padded
from lanewise.ops.vision.images import extents, shape_like, with_four_axes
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
    source = with_four_axes(image)
    if window.border != "valid" and 0 not in size:
        widths = [(n // 2, n // 2) for n in (1, window.rows, window.columns, 1)]
        source = padded(source, widths, window.border, window.fill)
    result = shape_like(image, *size), dtype
    return custom(schedule, [source, *others], [result], how, (batch, *size, channels))[0]
