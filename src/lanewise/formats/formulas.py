"""What the converters of more than one format need, and Lanewise's public operators lack."""

import math
from collections.abc import Callable
from typing import Any

import lanewise as lw
from lanewise import lang
from lanewise.core.dtypes import i64, u8
from lanewise.core.shapes import Shape, as_axis
from lanewise.formats import fills
from lanewise.formats.values import known
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.graph.primitives import indexed, reshaped, trimmed
from lanewise.lang import Value
from lanewise.ops.elementwise.bitwise import truth
from lanewise.ops.integers import floor_quotient
from lanewise.ops.promotion import combine
from lanewise.ops.quantized import converted
from lanewise.ops.vision.features.points import points_where


def along(x: Any, items: dict[int, Any]) -> Any:
    """Index some axes, and keep the others whole."""
    return x[tuple(items.get(axis, slice(None)) for axis in range(x.ndim))]


def places(length: int, axis: int, ndim: int, dtype: Any = None) -> Any:
    """0, 1, ... `length - 1` along one of `ndim` axes."""
    counted = fills.arange(length, dtype=dtype)
    return counted[(slice(None), *[None] * (ndim - 1 - as_axis(axis, ndim)))]


def gathered(x: Array, indices: Array, axis: int) -> Any:
    if not indices.ndim and (index := known(indices)) is not None:  # A view costs nothing.
        return along(x, {as_axis(axis, x.ndim): index.item()})
    return lw.take(x, indices, axis)


def reversed_sequences(x: Array, lengths: Array, batch_axis: int, time_axis: int) -> Any:
    """Each sequence is reversed up to its own length."""
    times = places(x.shape[time_axis], time_axis, x.ndim, lengths.dtype)
    ends = lw.expand_dims(lengths, [axis for axis in range(x.ndim) if axis != batch_axis])
    return lw.take_along_axis(x, lw.where(times < ends, ends - 1 - times, times), time_axis)


def running(
    totals: Callable[[Array, int], Any],
    x: Array,
    axis: int,
    exclusive: int,
    reverse: int,
    neutral: int | None = None,
) -> Any:
    """Running `totals`, perhaps without each element itself, and perhaps from the end."""
    axis = as_axis(axis, x.ndim)
    x = lw.flip(x, axis) if reverse else x
    if exclusive:
        delayed = lw.pad(x, [(int(i == axis), 0) for i in range(x.ndim)], constant_values=neutral)
        x = along(delayed, {axis: slice(-1)})
    return lw.flip(totals(x, axis), axis) if reverse else totals(x, axis)


def unravelled(flat: Array, shape: Shape) -> list[Any]:
    """The index along each axis, from `flat` ones."""
    return [flat // math.prod(shape[i + 1 :]) % n for i, n in enumerate(shape)]


def _truncated(a: Value, b: Value) -> Value:
    below = floor_quotient(a, b, True)
    return below + lang.convert((below < 0) & (below * b != a), a.dtype)


@operator()
def truncated_quotient(a: Operand, b: Operand) -> Array:
    """Integers' a / b, rounded toward zero. Over 0 it is 0."""
    return combine({"a": a, "b": b}, Value.__truediv__, _truncated)


@operator()
def truncated_remainder(a: Array, b: Array) -> Array:
    """It has the sign of `a`. An integer modulo 0 is 0."""
    return combine(
        {"a": a, "b": b}, lang.fmod, lambda p, q: lang.select(q == 0, 0, p - _truncated(p, q) * q)
    )


@operator()
def flat_nonzero(x: Array) -> Array:
    """The flat indices of the elements that are not 0."""
    row = reshaped(converted(truth(x), u8), (1, x.size))
    points, count = points_where(lambda v: v != 0, row)
    return trimmed(converted(indexed(points, (..., 0)), i64), count)


def untrimmed(found: Array) -> tuple[Array, Array]:
    """All the rows of a result that is `trimmed`, and how many of them count."""
    rows, count = found.node.operands
    return Array(rows), Array(count)
