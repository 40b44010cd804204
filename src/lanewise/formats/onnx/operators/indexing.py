"""Operators that read or write where indices say."""

import math
from typing import Any, Literal

import lanewise as lw
from lanewise.core.dtypes import boolean, i64, integer, u8
from lanewise.core.shapes import as_axis
from lanewise.formats import fills
from lanewise.formats.formulas import along, gathered, places, reversed_sequences
from lanewise.formats.onnx.operators.arithmetic import as_type
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]
_OF_TRUTHS = {"add": "max", "mul": "min"}


@converts("Gather", picks=True)
def gather(data: Array, indices: Array, *, axis: int = 0) -> Any:
    return gathered(data, indices, axis)


@converts("GatherElements")
def gather_elements(data: Array, indices: Array, *, axis: int = 0) -> Any:
    axis = as_axis(axis, data.ndim)
    reached = along(data, {i: slice(n) for i, n in enumerate(indices.shape) if i != axis})
    return lw.take_along_axis(reached, indices, axis)


@converts("GatherND")
def gather_nd(data: Array, indices: Array, *, batch_dims: int = 0) -> Any:
    return lw.gather_nd(data, indices, batch_dims)


@converts("ReverseSequence")
def reverse_sequence(
    x: Array, lengths: Array, *, batch_axis: Literal[0, 1] = 1, time_axis: Literal[0, 1] = 0
) -> Any:
    return reversed_sequences(x, lengths, batch_axis, time_axis)


def _scattered_mean(data: Array, indices: Array, updates: Array) -> Any:
    """Each element counts once beside its updates. Integers round down."""
    ones = [fills.full(x.shape, 1, i64) for x in (data, updates)]
    counts = lw.scatter_nd(ones[0], indices, ones[1], "add")
    divisors = lw.gather_nd(counts, indices)

    def total(own: Array, others: Array) -> Any:
        return lw.scatter_nd(own, indices, others, "add", overflow="wrap")

    # Terms are divided first, since their sum may not fit.
    work = data.dtype.arithmetic if data.dtype.is_float else integer(8, data.dtype.is_signed)
    own, others, counts, divisors = (as_type(x, work) for x in (data, updates, counts, divisors))
    if work.is_float:
        plain = total(own, others) / counts
        mean = lw.where(abs(plain) < math.inf, plain, total(own / counts, others / divisors))
    else:
        rest = total(own % counts, others % divisors) // counts
        mean = lw.add(total(own // counts, others // divisors), rest, overflow="wrap")
    return as_type(mean, data.dtype)


@converts("ScatterND")
def scatter_nd(
    data: Array, indices: Array, updates: Array, *, reduction: Reduction = "none"
) -> Any:
    if indices.shape[-1] == 0:  # Each update is for the whole array.
        firsts = fills.full((*indices.shape[:-1], 1), 0, i64)
        return scatter_nd(data[None], firsts, updates, reduction=reduction)[0]
    if reduction == "none":
        return lw.scatter_nd(data, indices, updates)
    if reduction == "mean":
        return _scattered_mean(data, indices, updates)
    if data.dtype is boolean:
        how = _OF_TRUTHS.get(reduction, reduction)
        return lw.scatter_nd(as_type(data, u8), indices, as_type(updates, u8), how) != 0
    return lw.scatter_nd(data, indices, updates, reduction, overflow="wrap")


@converts("Scatter", "ScatterElements")
def scatter_elements(
    data: Array, indices: Array, updates: Array, *, axis: int = 0, reduction: Reduction = "none"
) -> Any:
    coordinates = [places(n, i, data.ndim) for i, n in enumerate(indices.shape)]
    coordinates[as_axis(axis, data.ndim)] = indices
    whole = lw.stack([lw.broadcast_to(x, indices.shape) for x in coordinates], -1)
    return scatter_nd(data, whole, updates, reduction=reduction)


@converts("TensorScatter")
def tensor_scatter(
    cache: Array,
    update: Array,
    starts: Array | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Any:
    """Each element of the result looks up its own update, if it has one."""
    axis = as_axis(axis, cache.ndim)
    if update.shape[axis] == 0:
        return cache
    sources = places(cache.shape[axis], axis, cache.ndim)[(None,) * axis]
    if starts is not None:
        sources = sources - lw.expand_dims(starts, list(range(1, cache.ndim)))
    if mode == "circular":
        sources = sources % cache.shape[axis]
    is_written = (sources >= 0) & (sources < update.shape[axis])
    return lw.where(is_written, lw.take_along_axis(update, sources, axis), cache)
