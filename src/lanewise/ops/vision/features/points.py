"""Turns the pixels that pass a test into a list of points."""

from collections.abc import Callable

from lanewise.core.dtypes import DType, i32, i64
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.primitives import custom
from lanewise.lang import Formula, Value
from lanewise.ops.checks import require_countable
from lanewise.schedules.vision.compact import compact


def nonzero_points(image: Array) -> tuple[Array, Array, Array]:
    """The (x, y) of a 2-D image's non-zero pixels in raster order, their values, and their count.

    The first two have a row for every pixel, of which `trimmed` keeps those that were written.
    """
    keeps = Formula.trace(lambda pixel: pixel != 0, [image.dtype])
    results = [*_point_list(image), ((image.size,), image.dtype)]
    points, count, values = custom(compact, [image], results, keeps)
    return points, values, count


def points_where(test: Callable[..., Value], image: Array, *others: Array) -> tuple[Array, Array]:
    """Likewise the points where `test(pixel, *others)` holds, and their count. Others are 0-d."""
    operands = [image, *others]
    keeps = Formula.trace(test, [x.dtype for x in operands])
    points, count = custom(compact, operands, _point_list(image), keeps)
    return points, count


def _point_list(image: Array) -> list[tuple[Shape, DType]]:
    """The shapes and types of the points and of their count."""
    for extent in image.shape:
        require_countable("image", extent, "pixels along an axis", i32)
    return [((image.size, 2), i32), ((), i64)]
