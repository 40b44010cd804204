"""A value while a network is traced: a traced array, or a NumPy array if it is known already.

Extents are known, but symbolic. An array that holds some has NumPy's type `object`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.core.dtypes import DType, as_dtype
from lanewise.core.extents import Extent
from lanewise.core.tensor import Tensor
from lanewise.formats import limits
from lanewise.graph.array import Array
from lanewise.graph.nodes import Constant, Literal
from lanewise.graph.primitives import concatenated, literal, reshaped

Known = NDArray[Any]


def from_numbers(numbers: Any) -> Known:
    """An array of ints and extents, or one that NumPy's arithmetic has made of such."""
    if isinstance(numbers, Extent):
        return np.array([numbers], object).reshape(())
    if isinstance(numbers, np.ndarray | np.generic) and numbers.dtype != object:
        return np.asarray(numbers)
    array = np.array(numbers, object)
    if any(isinstance(x, Extent) for x in array.flat):
        return array
    return np.array(array.tolist()) if array.size else array.astype(np.int64)


def pinned(x: Known) -> Known:
    """Plain numbers. If there are extents, another size will need another trace."""
    return np.array([int(n) for n in x.flat], np.int64).reshape(x.shape) if x.dtype == object else x


def taken(x: Known, indices: Known, axis: int) -> Any:
    limits.require_few_numbers(x.size // (x.shape[axis] or 1), indices.size)
    return np.take(x, pinned(indices), axis)


def known(x: Any) -> Known | None:
    """The stored values of a traced array, if it is a constant."""
    if not isinstance(x, Array):
        return None if x is None else np.asarray(x)
    if isinstance(x.node, Constant):
        return x.node.data
    if isinstance(x.node, Literal):
        number = x.node.number
        return (
            from_numbers(number) if isinstance(number, Extent) else np.array(number, x.dtype.dtype)
        )
    return None


def traced(x: Array | Tensor | Known, index_type: DType) -> Array:
    """Unlike an operator's argument, an array is not copied."""
    if isinstance(x, Array):
        return x
    data, quantization = (x.numpy(), x.quantization) if isinstance(x, Tensor) else (x, None)
    if data.dtype == object:
        limits.require_few_nodes(data.size)
        numbers = [literal(n, index_type) for n in data.flat]
        if not data.ndim:
            return numbers[0]
        return reshaped(concatenated([reshaped(n, (1,)) for n in numbers], 0), data.shape)
    dtype = as_dtype(data.dtype)
    if not data.ndim:
        return Array(literal(data[()], dtype).node, quantization)
    return Array(Constant(data.shape, dtype, (), np.ascontiguousarray(data)), quantization)


def listed(result: Any) -> list[Any]:
    """A converter returns its one output, or several."""
    return list(result) if isinstance(result, tuple | list) else [result]
