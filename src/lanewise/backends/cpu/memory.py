"""Host memory for results and scratch."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from lanewise.core.dtypes import DType
from lanewise.core.shapes import Shape

ALIGNMENT = 64
_SMALLEST_RECYCLED, _MOST_RECYCLED = 12 << 20, 128 << 20


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    block = np.empty(size + ALIGNMENT, np.uint8)
    start = -block.__array_interface__["data"][0] % ALIGNMENT
    return block[start : start + size]


def aligned(shape: Shape, dtype: DType) -> NDArray[Any]:
    return np.ndarray(shape, dtype.dtype, aligned_bytes(math.prod(shape) * dtype.itemsize))


def new_result(shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    recycled = recycler(shape, dtype)
    return recycled() if recycled else np.empty(shape, dtype)


def recycler(shape: Shape, dtype: np.dtype[Any]) -> Callable[[], NDArray[Any]] | None:
    """What makes results of this size from recycled memory, or None if NumPy should make them."""
    size = math.prod(shape) * dtype.itemsize
    if not _SMALLEST_RECYCLED <= size <= _MOST_RECYCLED:
        return None
    return lambda: np.ndarray(shape, dtype, np.asarray(_Lease(size)))


class _Lease:
    """Owns a block while any array views it, and then keeps it for the next result of its size.

    Fresh pages from the system cost as much as a streaming operator itself.
    """

    # Each operation on a deque is atomic, so `__del__` needs no lock wherever it strikes.
    _spare: ClassVar[deque[NDArray[np.uint8]]] = deque(maxlen=4)

    def __init__(self, size: int) -> None:
        self._block = self._take(size)
        self.__array_interface__ = self._block.__array_interface__

    def _take(self, size: int) -> NDArray[np.uint8]:
        with suppress(IndexError):
            for _ in range(len(self._spare)):
                if (block := self._spare.pop()).size == size:
                    return block
                self._spare.appendleft(block)
        return aligned_bytes(size)

    def __del__(self) -> None:
        with suppress(AttributeError):  # There was no memory to take.
            self._spare.append(self._block)
