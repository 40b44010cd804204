"""Operators that take regular parts of an array. Called alone they copy; compiled, they view."""

import builtins
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from lanewise.core.errors import as_integer, invalid
from lanewise.core.shapes import as_axes, as_axis, as_extent
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import indexed

Bounds = Sequence[int | None]
_ALL = builtins.slice(None)


def _along(x: Array, items: dict[int, Any]) -> Array:
    """Index some axes, and keep the others whole."""
    return indexed(x, tuple(items.get(axis, _ALL) for axis in range(x.ndim)))


def _bounds(argument: str, given: Any, count: int) -> list[Any]:
    """An integer or None for each of `count` axes. Those left out at the end are None."""
    listed = () if given is None else given
    if not isinstance(listed, tuple | list) or len(listed) > count:
        raise invalid(argument, f"is {given!r}", f"a sequence of at most {count} integers")
    found = [None if item is None else as_extent(argument, item) for item in listed]
    return found + [None] * (count - len(found))


def _bits(argument: str, mask: Any, count: int) -> list[bool]:
    if as_integer(argument, mask, 0) >> count:
        raise invalid(argument, f"is {mask}", f"one bit for each of {count} axes")
    return [bool(mask >> axis & 1) for axis in range(count)]


@operator(acl="Slice", types="any, quantized")
def slice(x: Array, starts: Bounds, ends: Bounds, axes: Sequence[int] | None = None) -> Array:
    """Return `x[starts[0]:ends[0], starts[1]:ends[1], ...]`, on the leading axes or on `axes`.

    Bounds are Python's: a negative one counts from the end, and None is open.

    >>> lw.slice(np.arange(6).reshape(2, 3), (0, 1), (1, None)).tolist()
    [[1, 2]]
    """
    chosen = as_axes(axes, x.ndim, "axes")
    pairs = _bounds("starts", starts, len(chosen)), _bounds("ends", ends, len(chosen))
    return _along(x, dict(zip(chosen, map(builtins.slice, *pairs))))


@operator(acl="StridedSlice", types="any, quantized")
def strided_slice(
    x: Array,
    index: Any = ...,
    *,
    starts: Bounds | None = None,
    ends: Bounds | None = None,
    strides: Bounds | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    """Return `x[index]`, for integers, slices, None and an Ellipsis.

    In place of `index`, axis i can be given as `starts[i]:ends[i]:strides[i]`. Bit i of
    `begin_mask` or `end_mask` leaves that bound open. Bit i of `shrink_axis_mask` takes only the
    element at the start, and drops the axis. With a negative stride, an open start is the last
    element.

    >>> lw.strided_slice(np.arange(6).reshape(2, 3), np.s_[::-1, 1:]).tolist()
    [[4, 5], [1, 2]]
    >>> lw.strided_slice(np.arange(6), starts=(1,), ends=(2,), strides=(2,), end_mask=1)
    array([1, 3, 5])
    """
    columns = (
        _bounds("starts", starts, x.ndim),
        _bounds("ends", ends, x.ndim),
        _bounds("strides", strides, x.ndim),
        _bits("begin_mask", begin_mask, x.ndim),
        _bits("end_mask", end_mask, x.ndim),
        _bits("shrink_axis_mask", shrink_axis_mask, x.ndim),
    )
    if 0 in columns[2]:
        raise invalid("strides", f"is {strides!r}", "steps other than 0")
    items = tuple(map(_masked, *columns))
    if index is not ... and any(item != _ALL for item in items):
        raise invalid("index", "was given with bounds or masks", "one form or the other")
    return indexed(x, items if index is ... else index)


def _masked(start: Any, end: Any, step: Any, no_start: bool, no_end: bool, shrinks: bool) -> Any:
    start = None if no_start else start
    if not shrinks:
        return builtins.slice(start, None if no_end else end, step)
    if start is None:
        return -1 if step is not None and step < 0 else 0
    return start


@operator(acl="Reverse", types="any, quantized")
def flip(x: Array, axis: Sequence[int] | int | None = None) -> Array:
    """Reverse the order of the elements along some axes, by default all.

    >>> lw.flip(np.arange(6).reshape(2, 3), axis=1).tolist()
    [[2, 1, 0], [5, 4, 3]]
    """
    return _along(x, dict.fromkeys(as_axes(axis, x.ndim), builtins.slice(None, None, -1)))


@operator(acl="Split", types="any, quantized")
def split(x: Array, indices_or_sections: Sequence[int] | int, axis: int = 0) -> tuple[Array, ...]:
    """Cut `axis` into a number of equal sections, or before each of some indices.

    >>> lw.split(np.arange(5), [1, 3])
    (array([0]), array([1, 2]), array([3, 4]))
    """
    name, axis = "indices_or_sections", as_axis(axis, x.ndim)
    if isinstance(indices_or_sections, tuple | list):
        cuts = [as_extent(name, cut) for cut in indices_or_sections]
    else:
        sections, extent = as_integer(name, indices_or_sections, 1), x.shape[axis]
        if extent % sections:
            raise invalid(name, f"is {sections}", f"a divisor of the {extent} elements on the axis")
        cuts = [extent // sections * i for i in range(1, sections)]
    return tuple(_along(x, {axis: builtins.slice(*ends)}) for ends in pairwise([None, *cuts, None]))


@operator(acl="Unstack", types="any, quantized")
def unstack(x: Array, axis: int = 0) -> tuple[Array, ...]:
    """Return one array for each index along `axis`, without that axis.

    >>> lw.unstack(np.arange(4).reshape(2, 2), axis=1)
    (array([0, 2]), array([1, 3]))
    """
    axis = as_axis(axis, x.ndim)
    return tuple(_along(x, {axis: i}) for i in range(x.shape[axis]))
