"""Host memory for results and scratch."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.core.dtypes import DType
from lanewise.core.shapes import Shape

ALIGNMENT = 64


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    block = np.empty(size + ALIGNMENT, np.uint8)
    start = -block.__array_interface__["data"][0] % ALIGNMENT
    return block[start : start + size]


def aligned(shape: Shape, dtype: DType) -> NDArray[Any]:
    return np.ndarray(shape, dtype.dtype, aligned_bytes(math.prod(shape) * dtype.itemsize))


def allocator(shape: Shape, dtype: DType) -> Callable[[], NDArray[Any]]:
    """Return the quickest way to make arrays of this shape and type."""
    return partial(np.empty, shape, dtype.dtype)
