"""Operators that go along axes: reductions, running sums and rankings."""

from collections.abc import Callable
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.core.shapes import as_axis
from lanewise.formats.formulas import running
from lanewise.formats.tflite.registry import Out, converts
from lanewise.formats.values import Known, pinned
from lanewise.graph.array import Array


def _axes(axes: Known, rank: int) -> tuple[int, ...]:
    """A file may name an axis twice."""
    return tuple(sorted({as_axis(x, rank) for x in pinned(axes).ravel().tolist()})) if rank else ()


def _reduction(name: str, function: Callable[..., Any], in_numpy: Any = None) -> None:
    def on_host(x: Known, axes: Known, *, keep_dims: bool = False) -> Any:
        return in_numpy(x, _axes(axes, x.ndim), keepdims=keep_dims)

    @converts(name, on_host=on_host if in_numpy else False)
    def reduce(x: Array, axes: Known, *, keep_dims: bool = False, out: Out) -> Any:
        return function(x, _axes(axes, x.ndim), keepdims=keep_dims, **out)


def _mean(x: Array, axes: Any, **how: Any) -> Any:
    if x.dtype.is_float or x.quantization:
        return lw.mean(x, axes, **how)
    return lw.mean(x, axes, dtype=x.dtype, rounding="toward_zero", **how)


_reduction("MEAN", _mean)
_reduction("SUM", lw.sum, np.sum)
_reduction("REDUCE_PROD", lw.prod, np.prod)
_reduction("REDUCE_MAX", lambda x, axes, keepdims, **_: lw.max(x, axes, keepdims=keepdims), np.max)
_reduction("REDUCE_MIN", lambda x, axes, keepdims, **_: lw.min(x, axes, keepdims=keepdims), np.min)
_reduction("REDUCE_ANY", lw.max, np.any)
_reduction("REDUCE_ALL", lw.min, np.all)


@converts("ARG_MAX")
def arg_max(x: Array, axis: Known, *, dtype: Any) -> Any:
    return lw.argmax(x, axis.item(), dtype=dtype)


@converts("ARG_MIN")
def arg_min(x: Array, axis: Known, *, dtype: Any) -> Any:
    return lw.argmin(x, axis.item(), dtype=dtype)


@converts("TOPK_V2")
def top_k(x: Array, k: Known) -> Any:
    return lw.top_k(x, k.item())


@converts("CUMSUM")
def cumsum(x: Array, axis: Known, *, exclusive: bool = False, reverse: bool = False) -> Any:
    return running(lw.cumsum, x, axis.item(), exclusive, reverse)
