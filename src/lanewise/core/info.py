"""What is known of a tensor before it has memory."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.core.dtypes import as_dtype
from lanewise.core.errors import as_integer, invalid
from lanewise.core.quantization import Quantization, fitted

_MOST_AXES = 64  # As in NumPy.


@dataclass(frozen=True, init=False)
class TensorInfo:
    """A shape in NumPy's order, an element type and, for quantized integers, their meaning.

    In a model's description, a free dimension is None.

    >>> lw.matrix_transpose.validate(lw.TensorInfo((480, 640), "uint8")).shape
    (640, 480)
    """

    shape: tuple[Any, ...]
    dtype: np.dtype[Any]
    quantization: Quantization | None

    def __init__(self, shape: Any, dtype: Any, quantization: Quantization | None = None) -> None:
        if not isinstance(shape, tuple | list):
            raise invalid("shape", f"is {shape!r}", "a tuple of integers")
        extents = tuple(n if n is None else as_integer("shape", n, minimum=0) for n in shape)
        if len(extents) > _MOST_AXES:
            raise invalid("shape", f"has {len(extents)} axes", f"at most {_MOST_AXES}")
        element = as_dtype(dtype)
        if math.prod(extent or 1 for extent in extents) * element.itemsize >= 2**62:
            raise invalid("shape", f"is {extents}", "a tensor of fewer than 2**62 bytes")
        object.__setattr__(self, "shape", extents)
        object.__setattr__(self, "dtype", element.dtype)
        object.__setattr__(self, "quantization", fitted(quantization, extents, element))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.whole_shape)

    @property
    def whole_shape(self) -> tuple[int, ...]:
        """The shape, which must have no free dimension."""
        if None in self.shape:
            raise invalid("shape", f"is {self.shape}", "a size in place of each free dimension")
        return self.shape

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __str__(self) -> str:
        quantized = f" with {self.quantization}" if self.quantization else ""
        return f"shape {self.shape} of {self.dtype}{quantized}"
