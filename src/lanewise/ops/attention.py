"""Scaled dot-product attention."""

import math
from itertools import pairwise

from lanewise import lang
from lanewise.core import shapes
from lanewise.core.dtypes import DType, boolean, promote
from lanewise.core.errors import invalid
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
    concatenated,
    coordinates,
    elementwise,
    indexed,
    literal,
    matrix_product,
    permuted,
    reduce,
)
from lanewise.lang import Value, select
from lanewise.ops.checks import as_flag, as_real, require_axes, require_float
from lanewise.ops.quantized import converted
from lanewise.ops.reducers import Peak
from lanewise.ops.statistics import summed

# A long causal sequence goes in parts, each without the keys after it: 5 / 8 of the work.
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
    if shapes.broadcast(shape, mask.shape) != shape:
        raise invalid("mask", f"has shape {mask.shape}", f"one that broadcasts to {shape}")
    if mask.dtype is not boolean and not mask.dtype.is_float:
        raise invalid("mask", f"has type {mask.dtype}", "bool, or floats to add")
    return _with_rank(mask, len(shape))


def _with_rank(x: Array, rank: int) -> Array:
    return indexed(x, (None,) * (rank - x.ndim))


def _scores(q: Array, k: Array, mask: Array | None, scale: Array, batch: Shape) -> Array:
    turned = permuted(k, [*range(len(batch)), k.ndim - 1, k.ndim - 2])
    products = matrix_product(q, turned, (*batch, q.shape[-2], k.shape[-2]))
    scores = elementwise(Value.__mul__, products, scale)
    if mask is None:
        return scores
    if mask.dtype is boolean:
        return elementwise(lambda s, kept: select(kept, s, -math.inf), scores, mask)
    return elementwise(Value.__add__, scores, converted(mask, scores.dtype))


def _mixed(scores: Array, v: Array, dtype: DType) -> Array:
    """softmax(scores) @ v. The sums divide the result, which is smaller than the weights."""
    axes, largest = [scores.ndim - 1], Peak(scores.dtype, True)
    # With a finite peak, a row that is all masked has weights of 0, and not NaN.
    peak = reduce(scores, axes, largest, lambda m: select(m > -math.inf, m, 0), True)
    weights = elementwise(
        lambda s, m: lang.negative_exp2((s - m) * (1 / math.log(2))), scores, peak
    )
    inverse = elementwise(lambda t: select(t == 0, 0, 1 / t), summed(weights, axes))
    mixed = matrix_product(weights, v, (*scores.shape[:-1], v.shape[-1]))
    return converted(elementwise(Value.__mul__, mixed, inverse), dtype)


def _causal_scores(
    q: Array, k: Array, mask: Array | None, scale: Array, batch: Shape, span: slice
) -> Array:
    """Those of the queries in `span`, against the keys up to the last of them."""
    seen = slice(span.stop)
    if mask is not None:
        cuts = (slice(None) if n == 1 else cut for n, cut in zip(mask.shape[-2:], [span, seen]))
        mask = indexed(mask, (..., *cuts))
    scores = _scores(_rows(q, span), _rows(k, seen), mask, scale, batch)
    query = indexed(coordinates(q.shape[-2]), (span, None))
    key = indexed(coordinates(k.shape[-2]), (None, seen))
    return elementwise(lambda s, i, j: select(j <= i, s, -math.inf), scores, query, key)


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

    The CPU takes a band of queries at a time, and never holds all the scores.

    >>> q, v = np.zeros((2, 4), np.float32), np.float32([[2], [4]])
    >>> lw.attention(q, q, v, causal=True).tolist()
    [[2.0], [3.0]]
    """
    batch = _batch_shape(q, k, v)
    if not batch:  # A lone matrix of constant keys would pass for a layer's weights.
        return indexed(attention(indexed(q, None), k, v, mask, scale=scale, causal=causal), 0)
    dtype = promote(promote(q.dtype, k.dtype), v.dtype)
    work, queries = dtype.arithmetic, q.shape[-2]
    q, k, v = (_with_rank(converted(x, work), len(batch) + 2) for x in (q, k, v))
    if mask is not None:
        mask = _checked_mask(mask, (*batch, queries, k.shape[-2]))
    if scale is None:
        depth = literal(q.shape[-1], work)
        factor = elementwise(lambda n: 1 / lang.sqrt(lang.at_least(n, 1)), depth)
    else:
        factor = literal(as_real("scale", scale), work)
    if not as_flag("causal", causal):
        return _mixed(_scores(q, k, mask, factor, batch), v, dtype)

    def part(span: slice) -> Array:
        scores = _causal_scores(q, k, mask, factor, batch, span)
        return _mixed(scores, _rows(v, slice(span.stop)), dtype)

    if queries < _LONG_SEQUENCE:
        return part(slice(0, queries))
    ends = [queries * i // _STAIRS for i in range(_STAIRS + 1)]
    return concatenated([part(slice(*pair)) for pair in pairwise(ends)], len(batch))
