"""The largest or smallest few elements along an axis."""

from lanewise import lang
from lanewise.core.dtypes import i32, i64
from lanewise.core.errors import as_integer, invalid
from lanewise.core.extents import Extent
from lanewise.core.shapes import as_axis
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import custom, elementwise, indexed, literal, permuted, table
from lanewise.lang import Value
from lanewise.ops.checks import (
    as_flag,
    require_axes,
    require_countable,
    require_indices,
    require_shape,
)
from lanewise.ops.quantized import converted, real
from lanewise.ops.reductions import totals
from lanewise.schedules.sort import sort


def _comparable(x: Array) -> Array:
    """Values in the order of those that `x` stands for. One scale keeps the stored order."""
    return Array(x.node) if x.quantization is None or x.quantization.axis is None else real(x)


def _taken(x: Array, indices: Array) -> Array:
    """The elements at some `indices` of each row."""
    rows = table(indexed(x, (..., None, slice(None))), x.ndim)
    return elementwise(lang.lookup, rows, indices)


@operator(types="any, quantized")
def top_k(x: Array, k: int, axis: int = -1, *, largest: bool = True) -> tuple[Array, Array]:
    """Return the `k` largest elements along `axis`, or the smallest, and their int64 indices.

    The most extreme comes first, and of equal elements the one with the lowest index. NaN is
    above every number, as in NumPy's sort.

    >>> lw.top_k(np.float32([1, 7, 3, 7]), 3)
    (array([7., 7., 3.], dtype=float32), array([1, 3, 2]))
    """
    axis, largest = as_axis(axis, x.ndim), as_flag("largest", largest)
    k = k if isinstance(k, Extent) else as_integer("k", k)
    if not 0 <= k <= x.shape[axis]:
        raise invalid("k", f"is {k}", f"0 to {x.shape[axis]}, the extent of axis {axis}")
    require_countable("x", x.shape[axis], f"elements along axis {axis}", i32)
    if x.quantization is not None and x.quantization.axis == axis:
        raise invalid("x", f"has a scale for each index of axis {axis}", "one scale along it")
    rows = permuted(Array(x.node), [*range(axis), *range(axis + 1, x.ndim), axis])
    lead, back = rows.shape[:-1], [*range(axis), x.ndim - 1, *range(axis, x.ndim - 1)]
    order, _ = custom(sort, [rows], [((*lead, k), i32), (lead, i32)], largest)
    values = _taken(rows, order) if k > 0 else rows[..., :0]
    return Array(permuted(values, back).node, x.quantization), converted(permuted(order, back), i64)


@operator(acl="TopKV", types="numbers, quantized")
def in_top_k(predictions: Array, targets: Array, k: int) -> Array:
    """Return whether each row's target class is among its `k` highest predictions.

    Ties count in the target's favour. A target that is out of range, or whose prediction is NaN,
    gives False.

    >>> lw.in_top_k(np.float32([[0.1, 0.7, 0.2], [0.5, 0.3, 0.2]]), np.int32([2, 2]), 2)
    array([ True, False])
    """
    require_axes("predictions", predictions, 1)
    require_shape("targets", targets, predictions.shape[:-1])
    require_indices("targets", targets)
    if predictions.shape[-1] == 0:
        raise invalid("predictions", f"has shape {predictions.shape}", "at least one class")
    k, scores = min(as_integer("k", k, 0), i64.highest), real(_comparable(predictions))
    own = real(elementwise(lang.lookup, table(_comparable(predictions), scores.ndim - 1), targets))
    above = elementwise(lambda p, t: lang.convert(p > t, i32), scores, indexed(own, (..., None)))

    def is_among(count: Value, score: Value, target: Value, classes: Value, k: Value) -> Value:
        target = lang.saturate(target, i64)
        return (count < k) & ~lang.is_nan(score) & (target >= 0) & (target < classes)

    sizes = literal(scores.shape[-1], i64), literal(k, i64)
    return elementwise(is_among, totals.sum(above, -1), own, targets, *sizes)
