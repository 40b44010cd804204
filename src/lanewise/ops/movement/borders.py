"""Operators that write a border around an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.core.border import BorderSize
from lanewise.core.errors import invalid, require_choice
from lanewise.core.shapes import as_axes, as_extent
from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.ops.checks import as_element, require_axes, require_rank
from lanewise.schedules.borders import BORDERS

Widths = list[tuple[int, int]]


def as_widths(argument: str, given: Any, ndim: int) -> Widths:
    """`(before, after)` for each axis, from one size, one pair, or a size or a pair for each."""
    listed = list(given) if isinstance(given, tuple | list) else [given]
    if not any(isinstance(item, tuple | list) for item in listed):
        listed = [listed]
    pairs = [list(item) if isinstance(item, tuple | list) else [item] for item in listed]
    if len(pairs) not in (1, ndim) or any(len(pair) not in (1, 2) for pair in pairs):
        raise invalid(argument, f"is {given!r}", f"a size, (before, after), or {ndim} such pairs")
    widths = [(as_extent(argument, pair[0]), as_extent(argument, pair[-1])) for pair in pairs]
    if any(width < 0 for pair in widths for width in pair):
        raise invalid(argument, f"is {given!r}", "no negative size")
    return widths * ndim if len(widths) == 1 else widths


def _fill(x: Array, widths: Widths, value: Any, argument: str = "value") -> Any:
    """The stored value of a constant border. By default it stands for a real 0."""
    q = x.quantization
    if q is not None and q.axis is not None:
        if widths[q.axis] != (0, 0):
            raise invalid("x", f"is quantized along axis {q.axis}", "no border along that axis")
        if value is None and len(set(q.zero_point)) > 1:
            raise invalid(argument, "is None", "a stored value, since the zero points differ")
    if value is None:
        return 0 if q is None else int(np.ravel(q.zero_point)[0])
    return as_element(argument, value, x.dtype)


def border_value(x: Array, value: Any) -> Any:
    """The stored value around the pixels of an image."""
    return _fill(x, [(0, 0)] * x.ndim, value)


@operator(acl="PadLayer", types="any, quantized")
def pad(x: Array, pad_width: Any, mode: str = "constant", *, constant_values: Any = None) -> Array:
    """Extend each axis, like `numpy.pad`, in mode "constant", "edge", "reflect" or "symmetric".

    `constant_values` is one stored value: 0 by default, or a quantized tensor's zero point.

    >>> lw.pad(np.int8([1, 2, 3]), (2, 1), "reflect")
    array([3, 2, 1, 2, 3, 2], dtype=int8)
    """
    require_choice("mode", mode, ("edge", *BORDERS))
    widths = as_widths("pad_width", pad_width, x.ndim)
    if mode == "constant":
        fill = _fill(x, widths, constant_values, "constant_values")
        return primitives.padded(x, widths, mode, fill)
    if constant_values is not None:
        raise invalid("constant_values", f"was given with mode {mode!r}", 'mode "constant"')
    if any(extent == 0 and pair != (0, 0) for extent, pair in zip(x.shape, widths)):
        raise invalid("x", f"has shape {x.shape}", f"elements to repeat, for mode {mode!r}")
    border = "replicate" if mode == "edge" else mode
    return primitives.padded(x, widths, border, _fill(x, widths, 0))


def _as_border(border_size: Any, **_: Any) -> BorderSize:
    if isinstance(border_size, BorderSize):
        return border_size
    sizes = border_size if isinstance(border_size, tuple | list) else [border_size]
    if len(sizes) not in (1, 2, 4) or any(as_extent("border_size", size) < 0 for size in sizes):
        raise invalid("border_size", f"is {border_size!r}", "a BorderSize, or 1, 2 or 4 sizes")
    return BorderSize(*sizes)


@operator(acl="FillBorder", types="any, quantized", in_place=True, border=_as_border)
def fill_border(
    array: Array,
    border_size: BorderSize | int | Sequence[int],
    *,
    border: str = "replicate",
    value: Any = None,
    axes: Sequence[int] | None = None,
) -> Array:
    """Overwrite the outer ring of an image in place, from what the ring encloses, and return it.

    The image is (H, W), (H, W, C) or (N, H, W, C), unless `axes` names its rows and columns.
    `border` is "replicate", "constant" (the stored `value`), "reflect", "symmetric", or "valid",
    which writes nothing.

    >>> lw.fill_border(np.arange(8).reshape(2, 4), lw.BorderSize(0, 1)).tolist()
    [[1, 1, 2, 2], [5, 5, 6, 6]]
    """
    require_choice("border", border, (*BORDERS, "valid"))
    require_axes("array", array, 2)
    if axes is None:
        require_rank("array", array, 2, 3, 4)
        axes = (1, 2) if array.ndim == 4 else (0, 1)
    plane = as_axes(axes, array.ndim, "axes")
    if len(plane) != 2:
        raise invalid("axes", f"is {axes!r}", "the axis of the rows and that of the columns")
    size, widths = _as_border(border_size), [(0, 0)] * array.ndim
    least_inside = 0 if border in ("constant", "valid") else 1
    for axis, pair in zip(plane, [(size.top, size.bottom), (size.left, size.right)]):
        if pair != (0, 0) and array.shape[axis] < pair[0] + pair[1] + least_inside:
            expected = f"one that fits in shape {array.shape}, around something to repeat"
            raise invalid("border_size", f"is {size}", expected)
        widths[axis] = (0, 0) if border == "valid" else pair
    fill = _fill(array, widths, value if border == "constant" else 0)
    return primitives.refilled(array, widths, border if border in BORDERS else "constant", fill)
