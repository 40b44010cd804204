"""Operators that read or write where indices say."""

import math
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.core.shapes import as_axis
from lanewise.formats import fills, limits
from lanewise.formats.formulas import (
    flat_nonzero,
    gathered,
    places,
    reversed_sequences,
    unravelled,
    untrimmed,
)
from lanewise.formats.tflite.operators.conversions import real_weights
from lanewise.formats.tflite.registry import Out, converts
from lanewise.formats.values import Known, taken
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import trimmed


def _gather_on_host(x: Known, indices: Known, *, axis: int = 0, batch_dims: int = 0) -> Any:
    axis, batch = as_axis(axis, x.ndim), batch_dims + indices.ndim * (batch_dims < 0)
    if not batch:
        return taken(x, indices, axis)
    limits.require_few_numbers(x.size // (math.prod(x.shape[:batch]) * x.shape[axis]), indices.size)
    each = [_gather_on_host(*pair, axis=axis - 1, batch_dims=batch - 1) for pair in zip(x, indices)]
    return np.array(each)


@converts("GATHER", on_host=_gather_on_host)
def gather(x: Array, indices: Array, *, axis: int = 0, batch_dims: int = 0) -> Any:
    axis, batch = as_axis(axis, x.ndim), batch_dims + indices.ndim * (batch_dims < 0)
    if not batch:
        return gathered(x, indices, axis)
    # `gather_nd` indexes the axis that follows the batch, so those in between move aside.
    ahead = lw.transpose(x, [*range(batch), axis, *range(batch, axis), *range(axis + 1, x.ndim)])
    rows = lw.gather_nd(Array(ahead.node), indices[..., None], batch)
    picked, between = range(batch, indices.ndim), range(indices.ndim, indices.ndim + axis - batch)
    return lw.transpose(rows, [*range(batch), *between, *picked, *range(between.stop, rows.ndim)])


@converts("GATHER_ND")
def gather_nd(x: Array, indices: Array) -> Any:
    return lw.gather_nd(Array(x.node), indices)


@converts("EMBEDDING_LOOKUP")
def embedding_lookup(indices: Array, rows: Array, *, out: Out) -> Any:
    """Only the rows that are taken are dequantized, though each may have a scale of its own."""
    q = rows.quantization
    if out or not q:
        return lw.take(rows, indices, 0)
    if q.axis != 0:
        return real_weights(lw.take(rows, indices, 0))
    steps = lw.take(Array(rows.node, lw.Quantization(1.0)), indices, 0)
    scales = np.float32(q.scale).reshape(-1, *[1] * (rows.ndim - 1))
    return real_weights(steps) * lw.take(scales, indices, 0)


@converts("ONE_HOT")
def one_hot(indices: Array, depth: Known, on: Array, off: Array, *, axis: int = -1) -> Any:
    classes = places(depth.item(), axis, indices.ndim + 1, indices.dtype)
    return lw.where(lw.expand_dims(indices, axis) == classes, on, off)


@converts("SCATTER_ND")
def scatter_nd(indices: Array, updates: Array, shape: Known) -> Any:
    zeros, stored = fills.full(shape.tolist(), 0, updates.dtype), Array(updates.node)
    reduction = "max" if updates.dtype.kind == "b" else "add"
    return lw.scatter_nd(zeros, indices, stored, reduction, overflow="wrap")


@operator()
def _coordinates_where(x: Array) -> Array:
    flat, count = untrimmed(flat_nonzero(x))
    return trimmed(lw.stack(unravelled(flat, x.shape), 1), count)


@converts("WHERE", varies=True)
def where(x: Array) -> Any:
    return _coordinates_where(x)


@converts("REVERSE_SEQUENCE")
def reverse_sequence(x: Array, lengths: Array, *, seq_dim: int = 0, batch_dim: int = 0) -> Any:
    return reversed_sequences(Array(x.node), lengths, batch_dim, seq_dim)
