"""Scaled dot-product attention."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core import shapes
from lanewise.core.dtypes import DType, boolean, i32, promote
from lanewise.core.errors import invalid
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.attention import as_attention
from lanewise.graph.nodes import Count
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
    concatenated,
    elementwise,
    indexed,
    literal,
    matrix_product,
    permuted,
    reduce,
)
from lanewise.lang import Value, select
from lanewise.ops.checks import (
    as_flag,
    as_real,
    require_axes,
    require_broadcasts_to,
    require_countable,
    require_float,
)
from lanewise.ops.quantized import converted
from lanewise.ops.reductions.along import summed
from lanewise.ops.reductions.reducers import Peak
from lanewise.schedules.attention.cpu import LONGEST_ROWS
from lanewise.schedules.attention.work import finite_peak, guarded, inverse_total, weight

# The attention kernel skips hidden keys itself. Where heads are too wide for it, a long causal
# sequence goes in `_STAIRS` parts, each without the keys after it: 5 / 8 of the work.
_LONG_SEQUENCE, _STAIRS = 256, 4


def _batch_shape(q: Array, k: Array, v: Array) -> Shape:
    batch: Shape = ()
    for name, x in ("q", q), ("k", k), ("v", v):
        require_float(name, x)
        require_axes(name, x, 2)
        joint = shapes.broadcast(batch, x.shape[:-2])
        if joint is None:
            raise invalid(name, f"has shape {x.shape}", f"batch axes that broadcast with {batch}")
        batch = joint
    if k.shape[-1] != q.shape[-1]:
        raise invalid("k", f"has shape {k.shape}", f"a last axis of {q.shape[-1]}, as `q` has")
    if v.shape[-2] != k.shape[-2]:
        raise invalid("v", f"has shape {v.shape}", f"{k.shape[-2]} rows, one for each key")
    return batch


def _checked_mask(mask: Array, shape: Shape) -> Array:
    require_broadcasts_to("mask", mask, shape)
    if mask.dtype is not boolean and not mask.dtype.is_float:
        raise invalid("mask", f"has type {mask.dtype}", "bool, or floats to add")
    return _with_rank(mask, len(shape))


def _with_rank(x: Array, rank: int) -> Array:
    return indexed(x, (None,) * (rank - x.ndim))


def _attended(
    q: Array,
    k: Array,
    v: Array,
    scale: Array,
    mask: Array | None,
    dtype: DType,
    first: Any,
    is_guarded: bool,
) -> Array:
    """Given the position of the `first` query, each query sees no key after its own position."""
    batch, queries, keys = _batch_shape(q, k, v), q.shape[-2], k.shape[-2]
    masks = [] if mask is None else [mask]
    places = []
    if first is not None:
        require_countable("q", first + queries, "positions", i32)
        require_countable("k", keys, "positions", i32)
        positions, of_keys = (Array(Count((n,), i32, ())) for n in (first + queries, keys))
        places = [indexed(positions, (slice(first, None), None)), indexed(of_keys, None)]

    def score(product: Value, factor: Value, *others: Value) -> Value:
        s = product * factor
        for m in others[: len(masks)]:
            s = select(m, s, -math.inf) if m.dtype is boolean else s + lang.convert(m, s.dtype)
        return select(others[-1] <= others[-2], s, -math.inf) if places else s

    def formula(q: Array, turned: Array, v: Array, *others: Array) -> Array:
        products = matrix_product(q, turned, (*batch, queries, keys))
        return converted(_mixed(elementwise(score, products, *others), v, is_guarded), dtype)

    turned = permuted(k, [*range(len(batch)), k.ndim - 1, k.ndim - 2])
    operands = [q, turned, v, scale, *masks, *places]
    return as_attention(formula, operands, dtype.arithmetic, first, is_guarded)


def _mixed(scores: Array, v: Array, is_guarded: bool) -> Array:
    """softmax(scores) @ v. The sums divide the result, which is smaller than the weights."""
    axes = [scores.ndim - 1]
    peak = reduce(scores, axes, Peak(scores.dtype, True), finite_peak, True)
    weights = elementwise(weight, scores, peak)
    inverse = elementwise(inverse_total, summed(weights, axes))
    if is_guarded:
        weights, inverse = (elementwise(lambda w: guarded(w, True), x) for x in (weights, inverse))
    mixed = matrix_product(weights, v, (*scores.shape[:-1], v.shape[-1]))
    return elementwise(Value.__mul__, mixed, inverse)


def _rows(x: Array, span: slice) -> Array:
    return indexed(x, (..., span, slice(None)))


@operator(types="floats")
def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    *,
    scale: float | None = None,
    causal: bool = False,
) -> Array:
    """Return softmax(scale * q @ k.T + mask) @ v. The default `scale` is 1 / sqrt(depth).

    `q` is (..., queries, depth), `k` (..., keys, depth) and `v` (..., keys, width). The leading
    axes, such as batch and heads, broadcast. `mask` broadcasts to (..., queries, keys); a bool one
    is True where a query sees a key. With `causal`, query i sees no key after key i. A query that
    sees no key gives zeros.

    It takes a few queries at a time, and never holds all the scores unless the rows are very long.

    >>> q, v = np.zeros((2, 4), np.float32), np.float32([[2], [4]])
    >>> lw.attention(q, q, v, causal=True).tolist()
    [[2.0], [3.0]]
    """
    return _attention(q, k, v, mask, scale, causal, is_guarded=False)


@operator(types="floats")
def guarded_attention(q: Array, k: Array, v: Array, mask: Array | None, *, scale: float) -> Array:
    """What a network's pieces do if they put zeros for the NaN in their softmax."""
    return _attention(q, k, v, mask, scale, causal=False, is_guarded=True)


def _attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    scale: float | None,
    causal: bool,
    is_guarded: bool,
) -> Array:
    batch = _batch_shape(q, k, v)
    dtype = promote(promote(q.dtype, k.dtype), v.dtype)
    work, queries = dtype.arithmetic, q.shape[-2]
    q, k, v = (_with_rank(x, len(batch) + 2) for x in (q, k, v))
    if mask is not None:
        mask = _checked_mask(mask, (*batch, queries, k.shape[-2]))
    if scale is None:
        scale = float(1 / np.sqrt(max(int(q.shape[-1]), 1), dtype=work.dtype))
    factor = literal(as_real("scale", scale), work)
    if not as_flag("causal", causal):
        return _attended(q, k, v, factor, mask, dtype, None, is_guarded)

    def part(span: slice) -> Array:
        """For the queries in `span`, and the keys up to the last of them."""
        seen, own = slice(span.stop), mask
        if mask is not None:
            cuts = (slice(None) if n == 1 else cut for n, cut in zip(mask.shape[-2:], [span, seen]))
            own = indexed(mask, (..., *cuts))
        sides = _rows(q, span), _rows(k, seen), _rows(v, seen)
        return _attended(*sides, factor, own, dtype, span.start, is_guarded)

    if queries < _LONG_SEQUENCE or q.shape[-1] + v.shape[-1] <= LONGEST_ROWS:
        return part(slice(0, queries))
    ends = [queries * i // _STAIRS for i in range(_STAIRS + 1)]
    return concatenated([part(slice(*pair)) for pair in pairwise(ends)], len(batch))
