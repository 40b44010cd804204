"""Operators that find the largest or smallest elements along an axis."""

from collections.abc import Callable
from typing import Any

import lanewise as lw
from lanewise.core.shapes import as_axis
from lanewise.formats.formulas import places
from lanewise.formats.onnx.operators.arithmetic import as_type
from lanewise.formats.onnx.operators.shapes import flatten
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array


def _position(name: str, first: Callable[..., Any]) -> None:
    @converts(name)
    def convert(x: Array, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
        if not select_last_index:
            return first(x, axis, keepdims=bool(keepdims))
        from_end = first(lw.flip(x, axis), axis, keepdims=bool(keepdims))
        return lw.subtract(x.shape[axis] - 1, from_end, overflow="wrap")


_position("ArgMax", lw.argmax)
_position("ArgMin", lw.argmin)


@converts("Hardmax", since=13)
def hardmax(x: Array, *, axis: int = -1) -> Any:
    first = lw.argmax(x, axis, keepdims=True)
    return as_type(first == places(x.shape[axis], axis, x.ndim), x.dtype)


@converts("Hardmax")
def hardmax_of_rows(x: Array, *, axis: int = 1) -> Any:
    return lw.reshape(hardmax(flatten(x, axis=as_axis(axis, x.ndim))), x.shape)


@converts("TopK")
def top_k(x: Array, k: Known, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> Any:
    return lw.top_k(x, k.item(), axis, largest=bool(largest))
