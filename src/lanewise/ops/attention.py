"""Scaled dot-product attention."""

import math

from lanewise import lang
from lanewise.core import shapes
from lanewise.core.dtypes import boolean, promote
from lanewise.core.errors import invalid
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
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


def _masked(scores: Array, mask: Array) -> Array:
    if shapes.broadcast(scores.shape, mask.shape) != scores.shape:
        raise invalid("mask", f"has shape {mask.shape}", f"one that broadcasts to {scores.shape}")
    if mask.dtype is boolean:
        return elementwise(lambda s, kept: select(kept, s, -math.inf), scores, mask)
    if not mask.dtype.is_float:
        raise invalid("mask", f"has type {mask.dtype}", "bool, or floats to add")
    return elementwise(Value.__add__, scores, converted(mask, scores.dtype))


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
    work, last = dtype.arithmetic, len(batch) + 1
    rows, keys = (*batch, q.shape[-2]), k.shape[-2]
    k, v = (indexed(converted(x, work), (None,) * (last + 1 - x.ndim)) for x in (k, v))

    turned = permuted(k, [*range(len(batch)), last, last - 1])
    scores = matrix_product(converted(q, work), turned, (*rows, keys))
    if scale is None:
        depth = literal(q.shape[-1], work)
        factor = elementwise(lambda n: 1 / lang.sqrt(lang.at_least(n, 1)), depth)
    else:
        factor = literal(as_real("scale", scale), work)
    scores = elementwise(Value.__mul__, scores, factor)
    if mask is not None:
        scores = _masked(scores, mask)
    if as_flag("causal", causal):
        places = indexed(coordinates(rows[-1]), (..., None)), indexed(coordinates(keys), None)
        scores = elementwise(lambda s, i, j: select(j <= i, s, -math.inf), scores, *places)

    # With a finite peak, a row that is all masked has weights of 0, and not NaN.
    peak = reduce(scores, [last], Peak(work, True), lambda m: select(m > -math.inf, m, 0), True)
    weights = elementwise(
        lambda s, m: lang.negative_exp2((s - m) * (1 / math.log(2))), scores, peak
    )
    inverse = elementwise(lambda t: select(t == 0, 0, 1 / t), summed(weights, [last]))
    mixed = matrix_product(weights, v, (*rows, v.shape[-1]))
    return converted(elementwise(Value.__mul__, mixed, inverse), dtype)
