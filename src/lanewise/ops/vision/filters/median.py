"""The median of each window."""

import math
from collections.abc import Sequence
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.border import BorderSize
from lanewise.core.dtypes import u8
from lanewise.core.errors import invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.lang import Value
from lanewise.ops.vision.filters.large_windows import scheduled_over
from lanewise.ops.vision.filters.masks import Masked, looped_over
from lanewise.ops.vision.filters.morphology import dilate, erode
from lanewise.ops.vision.images import TYPES, as_window
from lanewise.schedules.vision.median import box_median
from lanewise.schedules.vision.selection import LONGEST_SIDE, Bisection, ranked, ranked_among

_MOST_CELLS = 121  # A larger network takes seconds to compile for a GPU.
_MOST_RANKS = 15  # Each rank of each kind of column is a stage.


def _reach(size: Any, mask: Any, **_: Any) -> BorderSize:
    sides = as_window("size", size or 3) if isinstance(mask, str) else np.shape(mask)
    return BorderSize(sides[0] // 2, sides[1] // 2)


@operator(acl="Median3x3", types=TYPES, border=_reach)
def median_blur(
    image: Array,
    size: Any = None,
    *,
    mask: Any = "box",
    border: str = "replicate",
    value: Any = None,
) -> Array:
    """Return the median of each window: `sorted(pixels)[len(pixels) // 2]`.

    `size` and `mask` are as for `erode`, with sides of up to 255. A window with a NaN gives NaN.

    >>> lw.median_blur(np.uint8([[1, 2, 99, 4, 5]]))
    array([[1, 2, 4, 5, 5]], dtype=uint8)
    """
    masked = Masked.on(image, size, mask, border, value)
    window, cells, kinds = masked.window, masked.cells, dict.fromkeys(masked.columns.values())
    if max(window.rows, window.columns) > LONGEST_SIDE:
        came = f"is {(window.rows, window.columns)}"
        raise invalid("size", came, f"sides of at most {LONGEST_SIDE}")
    if len(cells) > _MOST_CELLS and masked.is_box and image.dtype is u8:
        return scheduled_over(window, box_median, (window.rows, window.columns), u8, [image])
    if len(cells) > _MOST_CELLS:
        top, left = window.centre
        offsets = tuple(sorted((top + dy, left + dx) for dy, dx in cells))
        return looped_over(
            window, Bisection(image.dtype, offsets, len(cells) // 2), image.dtype, image
        )
    if sum(map(len, kinds)) > _MOST_RANKS or len(kinds) == len(masked.columns):
        return window.apply(lambda pixel: _median([pixel(*at) for at in cells]), image)
    ranks = {c: [masked.down(partial(_in_column, i), c) for i in range(len(c))] for c in kinds}
    return masked.across(_median_of_sorted, ranks)


@operator(acl="NonLinearFilter", types=TYPES, border=_reach)
def rank_filter(
    image: Array,
    function: str,
    size: Any = None,
    *,
    mask: Any = "box",
    border: str = "replicate",
    value: Any = None,
) -> Array:
    """Return `erode`, `median_blur` or `dilate`, for the `function` "min", "median" or "max".

    >>> lw.rank_filter(np.uint8([[1, 2, 3, 4]]), "max", mask=[[1, 0, 0]])
    array([[1, 1, 2, 3]], dtype=uint8)
    """
    filters = {"min": erode, "median": median_blur, "max": dilate}
    require_choice("function", function, tuple(filters))
    filtered: Array = filters[function](image, size, mask=mask, border=border, value=value)
    return filtered


def _unless_nan(pixels: Sequence[Value], result: Value) -> Value:
    if not result.dtype.is_float:
        return result
    return lang.select(reduce(or_, map(lang.is_nan, pixels)), math.nan, result)


def _median(pixels: Sequence[Value]) -> Value:
    return _unless_nan(pixels, ranked(pixels, len(pixels) // 2))


def _in_column(rank: int, pixels: Sequence[Value]) -> Value:
    """The first rank also tells whether the column has a NaN."""
    return ranked(pixels, rank) if rank else _unless_nan(pixels, ranked(pixels, 0))


def _median_of_sorted(columns: Sequence[Sequence[Value]]) -> Value:
    median = ranked_among(columns, sum(map(len, columns)) // 2)
    return _unless_nan([column[0] for column in columns], median)
