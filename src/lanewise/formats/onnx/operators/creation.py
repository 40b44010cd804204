"""Operators that make an array from a few numbers."""

from typing import Any, Literal

import numpy as np

import lanewise as lw
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known

ZERO = np.zeros(1, np.float32)


@converts("ConstantOfShape")
def constant_of_shape(shape: Known, *, value: Any = ZERO) -> Any:
    return lw.full(shape.tolist(), value.item(), value.dtype)


def range_type(*numbers: Known) -> Any:
    return next((x.dtype for x in numbers if x.dtype != object), np.int64)


@converts("Range")
def arange(start: Known, limit: Known, delta: Known, *, stash_type: Literal[1] = 1) -> Any:
    return lw.arange(start.item(), limit.item(), delta.item(), range_type(start, limit, delta))
