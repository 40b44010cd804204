"""Operators that read or write where an array of indices says."""

from collections.abc import Callable

from lanewise import lang
from lanewise.core.dtypes import DType, boolean, i32, i64, u64
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.core.quantization import Quantization
from lanewise.core.shapes import as_axis
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import custom, elementwise, indexed, literal, reshaped, table
from lanewise.lang import Formula, Value
from lanewise.ops.checks import (
    require_axes,
    require_indices,
    require_plain,
    require_rank,
    require_shape,
)
from lanewise.ops.integers import saturating_multiply
from lanewise.ops.promotion import wraps
from lanewise.schedules.scatter import scatter

_Combine = Callable[[Value, Value], Value]
_REDUCTIONS: dict[str, _Combine] = {
    "update": lambda old, new: new,
    "add": Value.__add__,
    "sub": Value.__sub__,
    "mul": Value.__mul__,
    "max": lang.maximum,
    "min": lang.minimum,
}
_SATURATING: dict[str, _Combine] = {
    "add": lang.saturating_add,
    "sub": lang.saturating_sub,
    "mul": saturating_multiply,
}


def _from_start(index: Value, extent: Value) -> Value:
    """A negative index counts from the end."""
    wide = lang.saturate(index, extent.dtype)
    return lang.select(wide < 0, wide + extent, wide) if index.dtype.is_signed else wide


def _looked_up(x: Array, indices: dict[int, Array]) -> Array:
    """Read `x` at `indices` for some axes. They broadcast with the axes that are left."""
    sizes = []
    for axis, places in indices.items():
        require_indices("indices", places)
        if (extent := x.shape[axis]) == 0 and places.size != 0:
            raise invalid("x", "has an empty axis", f"elements to take along axis {axis}")
        sizes.append(
            literal(extent, i32 if places.dtype.bits < 64 and extent <= i32.highest else i64)
        )

    def read(rows: Value, *numbers: Value) -> Value:
        return lang.lookup(rows, *map(_from_start, numbers, numbers[len(sizes) :]))

    return elementwise(read, table(x, *indices), *indices.values(), *sizes)


@operator(acl="Gather", types="any, quantized")
def take(x: Array, indices: Array, axis: int | None = None) -> Array:
    """Return `x[..., indices, ...]`, indexed along `axis`. With None, `x` is flattened first.

    A negative index counts from the end. One that is out of range reads the nearest end.

    >>> lw.take(np.int8([10, 20, 30]), np.int32([2, -3, 99]))
    array([30, 10, 30], dtype=int8)
    """
    if axis is None:
        x, axis = reshaped(x, (x.size,)), 0
    axis = as_axis(axis, x.ndim)
    q = x.quantization
    if q is not None and q.axis is not None:
        if q.axis == axis:
            raise invalid("axis", f"is {axis}", "one along which `x` has a single scale")
        q = q.along(q.axis + (indices.ndim - 1) * (q.axis > axis))
    rows = indexed(x, (slice(None),) * (axis + 1) + (None,) * indices.ndim)
    taken = _looked_up(rows, {axis: indexed(indices, (..., *[None] * (x.ndim - 1 - axis)))})
    return Array(taken.node, q)


def _one_scale(x: Array) -> Quantization | None:
    if x.quantization is not None and x.quantization.axis is not None:
        raise invalid("x", f"has a scale for each index of axis {x.quantization.axis}", "one scale")
    return x.quantization


@operator(types="any, quantized")
def take_along_axis(x: Array, indices: Array, axis: int = -1) -> Array:
    """Return y[i, j, k] = x[i, indices[i, j, k], k], for axis 1. The other axes broadcast.

    Negative indices, and those out of range, are treated as in `take`.

    >>> lw.take_along_axis(np.int8([[1, 2], [3, 4]]), np.int32([[1], [0]])).tolist()
    [[2], [3]]
    """
    require_rank("indices", indices, x.ndim)
    axis = as_axis(axis, x.ndim)
    rows = indexed(x, (slice(None),) * (axis + 1) + (None,))
    return Array(_looked_up(rows, {axis: indices}).node, _one_scale(x))


@operator(types="any, quantized")
def gather_nd(x: Array, indices: Array, batch_axes: int = 0) -> Array:
    """Return y[i] = x[tuple(indices[i])]: the last axis of `indices` holds coordinates.

    Both arrays may start with the same `batch_axes`, which are not indexed. Negative indices, and
    those out of range, are treated as in `take`.

    >>> lw.gather_nd(np.int8([[1, 2], [3, 4]]), np.int32([[1, 0], [0, -1]]))
    array([3, 2], dtype=int8)
    """
    first = as_integer("batch_axes", batch_axes, 0)
    require_axes("indices", indices, first + 1)
    end = first + int(indices.shape[-1])
    if not first < end <= x.ndim or indices.shape[:first] != x.shape[:first]:
        expected = f"the batch of shape {x.shape}, and coordinates for its next axes"
        raise invalid("indices", f"has shape {indices.shape}", expected)
    spaced = indexed(x, (slice(None),) * end + (None,) * (indices.ndim - 1 - first))
    rest = (None,) * (x.ndim - end)
    places = {axis: indexed(indices, (..., axis - first, *rest)) for axis in range(first, end)}
    return Array(_looked_up(spaced, places).node, _one_scale(x))


@operator(acl="Scatter", types="any; quantized except for add, sub and mul")
def scatter_nd(
    x: Array,
    indices: Array,
    updates: Array,
    reduction: str = "update",
    *,
    overflow: str = "saturate",
) -> Array:
    """Return a copy y of `x` after `y[tuple(indices[i])] = updates[i]` for each i in order.

    The last axis of `indices` holds coordinates on the leading axes of `x`. A negative one counts
    from the end, and an update that is out of range is left out. `reduction` may also be "add",
    "sub", "mul", "max" or "min". Integers saturate at each update, unless `overflow="wrap"`.

    >>> lw.scatter_nd(np.int8([0, 0, 0]), np.int32([[2], [0], [2]]), np.int8([1, 2, 3]), "add")
    array([2, 0, 4], dtype=int8)
    """
    require_choice("reduction", reduction, _REDUCTIONS)
    require_indices("indices", indices)
    require_axes("indices", indices, 1)
    depth = int(indices.shape[-1])
    if not 1 <= depth <= x.ndim:
        expected = f"from 1 to {x.ndim} coordinates along its last axis"
        raise invalid("indices", f"has shape {indices.shape}", expected)
    require_shape("updates", updates, indices.shape[:-1] + x.shape[depth:])
    if updates.dtype is not x.dtype:
        raise invalid("updates", f"has type {updates.dtype}", f"{x.dtype}, like `x`")
    if updates.quantization != x.quantization or getattr(x.quantization, "axis", None) is not None:
        raise invalid("updates", f"has {updates.quantization}", "one scale, the same as in `x`")
    if reduction in _SATURATING:
        require_plain("x", x)
    if reduction != "update" and x.dtype.kind == "b":
        raise invalid("x", "has type bool", f"numbers, for {reduction!r}")
    locate = Formula.trace(_place, [indices.dtype] * depth + [i64] * depth)
    combine = _combination(reduction, x.dtype, wraps(overflow))
    operands = [x, indices, indexed(updates, None)]  # A view, even of a number.
    [result] = custom(scatter, operands, [(x.shape, x.dtype)], locate, combine)
    return Array(result.node, x.quantization)


def _place(*numbers: Value) -> Value:
    """The flat index for coordinates and then extents, or -1 if any is out of range."""
    place, inside = lang.constant(0, i64), lang.constant(True, boolean)
    for index, extent in zip(numbers, numbers[len(numbers) // 2 :]):
        at = _from_start(index, extent)
        place = place * extent + at
        inside &= lang.bitcast(at, u64) < lang.bitcast(extent, u64)  # What is negative is huge.
    return lang.select(inside, place, -1)


def _combination(reduction: str, dtype: DType, wrap: bool) -> Formula:
    saturating = _SATURATING if dtype.is_integer and not wrap else {}
    combine = (_REDUCTIONS | saturating)[reduction]
    work = dtype if reduction == "update" else dtype.arithmetic

    def body(old: Value, new: Value) -> Value:
        return lang.convert(combine(lang.convert(old, work), lang.convert(new, work)), dtype)

    return Formula.trace(body, [dtype, dtype])
