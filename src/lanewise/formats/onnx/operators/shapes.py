"""Constants, shapes, and the operators that give the same elements another shape."""

import math
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.core.errors import ValidationError
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known, from_numbers
from lanewise.graph.array import Array


@converts("Constant")
def constant(
    *,
    value: Any = None,
    sparse_value: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Known:
    forms = [(value, None), (sparse_value, None), (value_float, "f4"), (value_floats, "f4")]
    for given, dtype in [*forms, (value_int, "i8"), (value_ints, "i8")]:
        if given is not None:
            return np.asarray(given, dtype)
    raise ValidationError("a Constant has no value")


@converts("Shape", reads_shape=True)
def shape(data: Array, *, start: int = 0, end: int | None = None) -> Known:
    return from_numbers(data.shape[start:end])


@converts("Size", reads_shape=True)
def size(data: Array) -> Known:
    return from_numbers(data.size)


@converts("Identity")
def identity(x: Array) -> Array:
    return x


def new_shape(old: tuple[int, ...], shape: Known, allowzero: int) -> list[int]:
    return [old[i] if not allowzero and n == 0 else n for i, n in enumerate(shape.tolist())]


@converts("Reshape", since=5)
def reshape(data: Array, shape: Known, *, allowzero: int = 0) -> Any:
    return lw.reshape(data, new_shape(data.shape, shape, allowzero))


@converts("Flatten")
def flatten(x: Array, *, axis: int = 1) -> Any:
    return lw.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@converts("Squeeze", picks=True)
def squeeze(data: Array, axes: Known | None = None) -> Any:
    return lw.squeeze(data, None if axes is None else axes.ravel().tolist())


@converts("Unsqueeze", picks=True)
def unsqueeze(data: Array, axes: Known) -> Any:
    return lw.expand_dims(data, axes.ravel().tolist())


@converts("Transpose")
def transpose(data: Array, *, perm: list[int] | None = None) -> Any:
    return lw.transpose(data, perm)
