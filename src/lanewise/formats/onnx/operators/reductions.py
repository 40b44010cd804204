"""Reductions. Results keep their input's type."""

import math
from collections.abc import Callable
from typing import Any

import lanewise as lw
from lanewise.core.dtypes import f64
from lanewise.core.shapes import as_axes
from lanewise.formats import fills
from lanewise.formats.formulas import truncated_quotient
from lanewise.formats.onnx.operators.arithmetic import as_type
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array

Axes = tuple[int, ...]
Reduction = Callable[[Array, Axes, bool], Any]


def reduced_axes(ndim: int, axes: Known | None, noop_with_empty_axes: int) -> Axes:
    listed = [] if axes is None else axes.ravel().tolist()
    return as_axes(listed if listed or noop_with_empty_axes else None, ndim, "axes")


def _reduces(name: str) -> Callable[[Reduction], Reduction]:
    def register(reduction: Reduction) -> Reduction:
        @converts(name)
        def convert(
            data: Array,
            axes: Known | None = None,
            *,
            keepdims: int = 1,
            noop_with_empty_axes: int = 0,
        ) -> Any:
            chosen = reduced_axes(data.ndim, axes, noop_with_empty_axes)
            return as_type(reduction(data, chosen, bool(keepdims)), data.dtype)

        return reduction

    return register


def _count(x: Array, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def _as_float(x: Array) -> Any:
    return as_type(x, x.dtype.arithmetic if x.dtype.is_float else f64)


@_reduces("ReduceSum")
def _sum(x: Array, axes: Axes, keepdims: bool) -> Any:
    return lw.sum(x, axes, keepdims=keepdims, overflow="wrap")


@_reduces("ReduceMean")
def _mean(x: Array, axes: Axes, keepdims: bool) -> Any:
    if x.dtype.is_float:
        return lw.mean(x, axes, keepdims=keepdims)
    return truncated_quotient(_sum(x, axes, keepdims), _count(x, axes))


@_reduces("ReduceProd")
def _product(x: Array, axes: Axes, keepdims: bool) -> Any:
    return lw.prod(x, axes, keepdims=keepdims, overflow="wrap")


@_reduces("ReduceSumSquare")
def _sum_squares(x: Array, axes: Axes, keepdims: bool) -> Any:
    return lw.sum_squares(x, axes, keepdims=keepdims, overflow="wrap")


@_reduces("ReduceL1")
def _l1(x: Array, axes: Axes, keepdims: bool) -> Any:
    return _sum(lw.abs(x, overflow="wrap"), axes, keepdims)


@_reduces("ReduceL2")
def _l2(x: Array, axes: Axes, keepdims: bool) -> Any:
    return lw.sqrt(_sum_squares(_as_float(x), axes, keepdims))


@_reduces("ReduceLogSum")
def _log_sum(x: Array, axes: Axes, keepdims: bool) -> Any:
    return lw.log(_sum(_as_float(x), axes, keepdims))


def _of_nothing(x: Array, axes: Axes, keepdims: bool, value: Any) -> Any:
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    return fills.full(shape, value, x.dtype)


@_reduces("ReduceMax")
def _max(x: Array, axes: Axes, keepdims: bool) -> Any:
    if _count(x, axes) == 0:
        return _of_nothing(x, axes, keepdims, -math.inf if x.dtype.is_float else x.dtype.lowest)
    return lw.max(x, axes, keepdims=keepdims)


@_reduces("ReduceMin")
def _min(x: Array, axes: Axes, keepdims: bool) -> Any:
    if _count(x, axes) == 0:
        return _of_nothing(x, axes, keepdims, math.inf if x.dtype.is_float else x.dtype.highest)
    return lw.min(x, axes, keepdims=keepdims)


@_reduces("ReduceLogSumExp")
def _log_sum_exp(x: Array, axes: Axes, keepdims: bool) -> Any:
    x = _as_float(x)
    top = _max(x, axes, True)
    shift = lw.where(lw.abs(top) < math.inf, top, 0)
    total = _log_sum(lw.exp(x - shift), axes, True) + shift
    return total if keepdims else lw.squeeze(total, axes)
