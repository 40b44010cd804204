"""NumPy's rules for axes, broadcasting, reshaping and indexing, on shapes alone.

While a function is traced its extents are symbolic, and each comparison becomes a condition
for reusing the trace. So these rules compare no more than they must.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.core.errors import as_integer, invalid
from lanewise.core.extents import Extent

Shape = tuple[int, ...]


def as_extent(argument: str, value: Any) -> Any:
    """Return `value` as an integer, but leave a symbolic one symbolic."""
    return value if isinstance(value, Extent) else as_integer(argument, value)


def as_axis(axis: Any, ndim: int, argument: str = "axis") -> int:
    number = as_integer(argument, axis)
    if not -ndim <= number < ndim:
        expected = f"an axis from {-ndim} to {ndim - 1}" if ndim else "None for a 0-d input"
        raise invalid(argument, f"is {number}", expected)
    return number % ndim


def as_axes(axes: Any, ndim: int, argument: str = "axis") -> tuple[int, ...]:
    """Return distinct non-negative axes in the order given. None means all."""
    if axes is None:
        return tuple(range(ndim))
    listed = axes if isinstance(axes, tuple | list | range) else [axes]
    result = tuple(as_axis(axis, ndim, argument) for axis in listed)
    if len(set(result)) != len(result):
        raise invalid(argument, f"is {axes}", "each axis at most once")
    return result


def as_permutation(axes: Any, ndim: int) -> tuple[int, ...]:
    """Return every axis in the order given. None reverses them."""
    order = as_axes(axes, ndim, "axes")
    if len(order) != ndim:
        raise invalid("axes", f"is {axes}", f"a permutation of all {ndim} axes")
    return order[::-1] if axes is None else order


def broadcast(a: Shape, b: Shape) -> Shape | None:
    """Return the shape to which both stretch, or None if there is none."""
    if len(a) < len(b):
        a, b = b, a
    result = list(a)
    for axis, extent in enumerate(b, len(a) - len(b)):
        if (isinstance(extent, int) and extent == 1) or extent == a[axis]:
            continue
        if a[axis] == 1:
            result[axis] = extent
        elif extent != 1:
            return None
    return tuple(result)


def reshaped(shape: Shape, wanted: Any) -> Shape:
    """Return `wanted` with its -1 resolved, if it has as many elements as `shape`."""
    listed = wanted if isinstance(wanted, tuple | list) else [wanted]
    extents = [as_extent("shape", extent) for extent in listed]
    size = math.prod(shape)
    known = math.prod(extent for extent in extents if extent != -1)
    if extents.count(-1) == 1 and known > 0:
        extents[extents.index(-1)] = size // known
    if any(extent < 0 for extent in extents) or math.prod(extents) != size:
        raise invalid("shape", f"is {wanted}", f"a shape with the {size} elements of {shape}")
    return tuple(extents)


class Pick(NamedTuple):
    """What an index takes from one axis. An integer has no `length`, and None has no `axis`."""

    axis: int | None
    start: int
    step: int
    length: int | None


def picks(shape: Shape, index: Any) -> tuple[Pick, ...]:
    """Resolve a basic index: integers, slices, None and one Ellipsis."""
    items = list(index) if isinstance(index, tuple) else [index]
    spare = len(shape) - sum(item is not None and item is not ... for item in items)
    dots = [i for i, item in enumerate(items) if item is ...] or [len(items)]
    if spare < 0 or len(dots) > 1:
        raise invalid("index", f"is {index!r}", f"at most {len(shape)} indices and one Ellipsis")
    items[dots[0] : dots[0] + 1] = [slice(None)] * spare
    axes = iter(range(len(shape)))
    return tuple(
        Pick(None, 0, 0, 1) if item is None else _pick(item, next(axes), shape) for item in items
    )


def picked_shape(chosen: Sequence[Pick]) -> Shape:
    return tuple(pick.length for pick in chosen if pick.length is not None)


def _pick(item: Any, axis: int, shape: Shape) -> Pick:
    extent = shape[axis]
    if not isinstance(item, slice):
        at = as_extent("index", item)
        if not -extent <= at < extent:
            raise invalid("index", f"is {at} on axis {axis}", f"one within its {extent} elements")
        return Pick(axis, at + extent if at < 0 else at, 0, None)
    step = 1 if item.step is None else as_integer("index", item.step)
    if step == 0:
        raise invalid("index", f"is {item}", "a step other than 0")
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    def end(given: Any, default: int) -> Any:
        if given is None:
            return default
        at = as_extent("index", given)
        return max(at + extent, low) if at < 0 else min(at, high)

    start = end(item.start, low if step > 0 else high)
    stop = end(item.stop, high if step > 0 else low)
    span = stop - start if step > 0 else start - stop
    return Pick(axis, start, step, max((span + (abs(step) - 1)) // abs(step), 0))
