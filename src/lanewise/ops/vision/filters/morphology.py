"""The least and the greatest pixel of each window."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from lanewise import lang
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.lang import Value
from lanewise.ops.vision.filters.masks import Column, Masked
from lanewise.ops.vision.images import TYPES


@operator(acl="Erode", types=TYPES)
def erode(
    image: Array,
    size: Any = None,
    *,
    mask: Any = "box",
    border: str = "replicate",
    value: Any = None,
) -> Array:
    """Return the least pixel of each window of an odd `size` (3 by default), or (rows, columns).

    Only the cells of `mask` count: "box", "cross", "disk", or those that are not 0 in an array,
    which has its own size. A window with a NaN gives NaN.

    >>> lw.erode(np.uint8([[5, 1, 7, 8, 9]]))
    array([[1, 1, 1, 7, 8]], dtype=uint8)
    """
    return _extreme(Masked.on(image, size, mask, border, value), lang.minimum)


@operator(acl="Dilate", types=TYPES)
def dilate(
    image: Array,
    size: Any = None,
    *,
    mask: Any = "box",
    border: str = "replicate",
    value: Any = None,
) -> Array:
    """As `erode`, but the greatest pixel. The mask is not mirrored.

    >>> lw.dilate(np.uint8([[0, 0, 0], [0, 9, 0], [0, 0, 0]]), mask="cross")
    array([[0, 9, 0],
           [9, 9, 9],
           [0, 9, 0]], dtype=uint8)
    """
    return _extreme(Masked.on(image, size, mask, border, value), lang.maximum)


def _extreme(masked: Masked, pick: Callable[[Value, Value], Value]) -> Array:
    if masked.is_box:
        return masked.window.combined(masked.image, pick, may_repeat=True)
    found: dict[Column, Array] = {}
    for column in sorted(dict.fromkeys(masked.columns.values()), key=len):
        # A column goes on from the longest that it contains, so a disk takes each row once.
        inner = max((x for x in found if set(x) < set(column)), key=len, default=())
        rest = tuple(dy for dy in column if dy not in inner)
        known = [found[inner]] if inner else []
        found[column] = masked.down(partial(reduce, pick), rest, *known)
    return masked.across(
        lambda columns: reduce(pick, (x for (x,) in columns)), {c: [x] for c, x in found.items()}
    )
