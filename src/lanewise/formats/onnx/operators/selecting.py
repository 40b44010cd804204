"""Operators whose result's size depends on data.

Each first finds the places that it keeps, which ends a segment. The next one reads those places.
"""

import math
from typing import Any

import lanewise as lw
from lanewise.core.dtypes import i64
from lanewise.core.shapes import as_axis
from lanewise.formats import fills, limits
from lanewise.formats.formulas import flat_nonzero, places, unravelled
from lanewise.formats.onnx.operators.arithmetic import as_type
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array


@converts("NonZero", after=lambda x: flat_nonzero(x))
def nonzero(kept: Array, x: Array) -> Any:
    if not x.ndim:
        return fills.full((0, kept.size), 0, i64)
    return lw.stack(unravelled(kept, x.shape))


def _chosen(x: Array, condition: Array, *, axis: int | None = None) -> Any:
    return flat_nonzero(condition[: x.size if axis is None else x.shape[axis]])


@converts("Compress", after=_chosen)
def compress(kept: Array, x: Array, condition: Array, *, axis: int | None = None) -> Any:
    return lw.take(x, kept, axis)


def _sorted_items(x: Array, axis: int | None) -> tuple[Any, Any]:
    """The order that sorts the items along `axis`, and where in it each run of equals starts."""
    axis = None if axis is None else as_axis(axis, x.ndim)
    items = x.reshape(x.size) if axis is None else x.transpose(_first(axis, x.ndim))
    rows = items.reshape(items.shape[0], math.prod(items.shape[1:]))
    count, width = rows.shape
    limits.require_few_rounds(width)
    order = counted = places(count, 0, 1)
    for column in reversed(range(width)):  # Equal keys keep their order.
        keys = lw.take(rows[:, column], order)
        order = lw.take(order, lw.top_k(keys, count, largest=False)[1])
    own, before = lw.take(rows, order, 0), lw.take(rows, lw.take(order, counted - 1), 0)
    differs = (own != before) & ((own == own) | (before == before))  # NaNs are one value.
    return order, (lw.sum(differs, 1) > 0) | (counted == 0)


def _first(axis: int, ndim: int) -> list[int]:
    return [axis, *range(axis), *range(axis + 1, ndim)]


def _run_starts(x: Array, *, axis: int | None = None, sorted: int = 1) -> Any:
    return flat_nonzero(_sorted_items(x, axis)[1])


@converts("Unique", after=_run_starts)
def unique(starts: Array, x: Array, *, axis: int | None = None, sorted: int = 1) -> Any:
    order, is_start = _sorted_items(x, axis)
    firsts = lw.take(order, starts)
    counts = lw.pad(starts, (0, 1), constant_values=order.size)[1:] - starts
    runs = lw.scatter_nd(order, order[:, None], as_type(lw.cumsum(is_start), i64) - 1)
    if not sorted:
        firsts, met = lw.top_k(firsts, starts.size, largest=False)
        ranks = lw.scatter_nd(met, met[:, None], places(starts.size, 0, 1))
        counts, runs = lw.take(counts, met), lw.take(ranks, runs)
    return lw.take(x, firsts, axis), firsts, runs, counts
