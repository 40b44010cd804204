"""Shapes, arrays made from them, and the operators that give the same elements another shape."""

from typing import Any

import numpy as np

import lanewise as lw
from lanewise.core import shapes
from lanewise.core.dtypes import i32
from lanewise.core.errors import ValidationError
from lanewise.formats import fills
from lanewise.formats.tflite.registry import converts
from lanewise.formats.values import Known, from_numbers, traced
from lanewise.graph.array import Array


@converts("SHAPE", reads_shape=True)
def shape(x: Array) -> Known:
    return from_numbers(x.shape)


@converts("RANK", reads_shape=True)
def rank(x: Array) -> Known:
    return from_numbers(x.ndim)


def _broadcast_shape(a: Known, b: Known) -> Known:
    joint = shapes.broadcast(tuple(a.tolist()), tuple(b.tolist()))
    if joint is None:
        raise ValidationError(f"shapes {a} and {b} do not broadcast")
    return from_numbers(joint)


@converts("BROADCAST_ARGS", on_host=_broadcast_shape)
def broadcast_args(a: Known, b: Known) -> Array:
    return traced(_broadcast_shape(a, b), i32)


@converts("RESHAPE", on_host=True)
def reshape(x: Array, shape: Known | None = None, *, new_shape: Any = ()) -> Any:
    if shape is not None and shape.ndim == 1:
        return x.reshape(shape.tolist())
    return x.reshape([] if list(new_shape) == [0] else new_shape)  # Once the way to say "scalar".


@converts("SQUEEZE", on_host=lambda x, *, squeeze_dims=(): x.squeeze(tuple(squeeze_dims) or None))
def squeeze(x: Array, *, squeeze_dims: Any = ()) -> Any:
    return lw.squeeze(x, squeeze_dims or None)


@converts("EXPAND_DIMS", on_host=lambda x, axis: np.expand_dims(x, axis.item()))
def expand_dims(x: Array, axis: Known) -> Any:
    return lw.expand_dims(x, axis.item())


@converts("TRANSPOSE", on_host=True)
def transpose(x: Array, order: Known) -> Any:
    return x.transpose(order.tolist())


@converts("BROADCAST_TO")
def broadcast_to(x: Array, shape: Known) -> Any:
    return lw.broadcast_to(x, shape.tolist())


@converts("FILL")
def fill(shape: Known, value: Array) -> Any:
    return lw.broadcast_to(value, shape.tolist())


@converts("ZEROS_LIKE")
def zeros_like(x: Array) -> Any:
    return fills.full(x.shape, 0, x.dtype)


@converts("RANGE")
def arange(start: Known, limit: Known, delta: Known, *, dtype: Any) -> Any:
    return fills.arange(start.item(), limit.item(), delta.item(), dtype=dtype)
