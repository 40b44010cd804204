"""Operators that make an array from a few numbers, or from the places of its elements."""

from typing import Any, Literal

import numpy as np

import lanewise as lw
from lanewise.core.dtypes import DType, i64
from lanewise.formats import fills
from lanewise.formats.formulas import places
from lanewise.formats.onnx.operators.arithmetic import as_type
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array

ZERO = np.zeros(1, np.float32)


@converts("ConstantOfShape")
def constant_of_shape(shape: Known, *, value: Any = ZERO) -> Any:
    return fills.full(shape.tolist(), value.item(), value.dtype)


def range_type(*numbers: Known) -> Any:
    return next((x.dtype for x in numbers if x.dtype != object), np.int64)


@converts("Range")
def arange(start: Known, limit: Known, delta: Known, *, stash_type: Literal[1] = 1) -> Any:
    dtype = range_type(start, limit, delta)
    return fills.arange(start.item(), limit.item(), delta.item(), dtype=dtype)


def _diagonals(x: Array) -> Any:
    """How far above the main diagonal each element of a matrix lies."""
    return places(x.shape[-1], 1, 2) - places(x.shape[-2], 0, 2)


@converts("EyeLike")
def eye_like(x: Array, *, dtype: DType | None = None, k: int = 0) -> Any:
    return as_type(_diagonals(x) == k, dtype or x.dtype)


@converts("Trilu")
def triangle(x: Array, k: Array | None = None, *, upper: int = 1) -> Any:
    edge = 0 if k is None else k.reshape(())
    return lw.where(_diagonals(x) >= edge if upper else _diagonals(x) <= edge, x, False)


@converts("OneHot")
def one_hot(indices: Array, depth: Known, values: Array, *, axis: int = -1, opset: int) -> Any:
    count = int(depth.item()) if depth.dtype != object else depth.item()
    hot = lw.expand_dims(lw.cast(indices, i64), axis)
    if opset >= 11:  # Before, a negative index set nothing.
        hot = lw.where(hot < 0, hot + count, hot)
    return lw.where(hot == places(count, axis, hot.ndim), values[1], values[0])
