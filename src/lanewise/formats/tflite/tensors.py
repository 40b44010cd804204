"""TFLite's types and tensors as ours."""

import math
from typing import Any

import numpy as np
import tflite

from lanewise.core.dtypes import ALL, DType, i8
from lanewise.core.info import TensorInfo
from lanewise.core.quantization import Quantization
from lanewise.core.tensor import Tensor
from lanewise.formats import limits
from lanewise.formats.converter import Unsupported
from lanewise.formats.tflite.schema import member, name_in, numbers
from lanewise.formats.values import Known

_TYPES = {x.name.upper(): x for x in ALL} | {"INT4": i8}


def _dtype_of(tensor: Any) -> DType:
    name = name_in(tflite.TensorType, tensor.Type())
    if name not in _TYPES:
        raise Unsupported(f"the type {name.lower()}")
    return _TYPES[name]


def _quantization_of(tensor: Any, dtype: DType, rank: int) -> Quantization | None:
    """Wider integers have none: a bias is in the steps of its sums, whatever the file says."""
    given = tensor.Quantization()
    if given is None or not dtype.is_integer or dtype.bits > 16:
        return None
    if given.DetailsType():
        raise Unsupported("blockwise or custom quantization")
    scales, zeros = numbers(given, "Scale"), numbers(given, "ZeroPoint") or [0]
    if not any(scales):
        return None
    if len(scales) == 1:
        return Quantization(scales[0], zeros[0])
    # A channel whose weights are all 0 may have a scale of 0.
    scales = [x if x < 0 else max(x, float(np.finfo(np.float32).tiny)) for x in scales]
    axis = given.QuantizedDimension() if rank > 1 else 0
    return Quantization(scales, zeros if len(zeros) > 1 else zeros[0], axis)


def info_of(tensor: Any) -> TensorInfo:
    dtype, shape = _dtype_of(tensor), numbers(tensor, "ShapeSignature") or numbers(tensor, "Shape")
    limits.require_modest(shape, dtype.itemsize)
    quantization = _quantization_of(tensor, dtype, len(shape))
    return TensorInfo([None if n == -1 else n for n in shape], dtype, quantization)


def is_packed(tensor: Any) -> bool:
    return bool(tensor.Type() == tflite.TensorType.INT4)


def constant_of(tensor: Any, info: TensorInfo, data: Known) -> Known | Tensor:
    """`data` is the bytes of its buffer."""
    shape, sparsity = numbers(tensor, "Shape"), tensor.Sparsity()
    limits.require_modest(shape, info.dtype.itemsize)
    if sparsity is not None:
        limits.tally().add_bytes(math.prod(shape) * info.dtype.itemsize)
    if is_packed(tensor) or not data.view(info.dtype).flags.aligned:
        limits.tally().add_bytes(2 * len(data))
    if is_packed(tensor):  # Two to a byte, the low half first.
        halves = np.stack([data << 4, data], axis=-1).view(np.int8) >> 4
        data = halves.ravel()[: 2 * len(data) - math.prod(shape) % 2]
    values = np.require(data.view(info.dtype), requirements="A")
    array = values.reshape(shape) if sparsity is None else _dense(values, shape, sparsity)
    return Tensor(array, info.quantization) if info.quantization else array


def _dense(values: Known, shape: list[int], sparsity: Any) -> Known:
    """A sparse tensor is a tree with a level for each axis, and then one for each block's axis."""
    order, blocked = numbers(sparsity, "TraversalOrder"), numbers(sparsity, "BlockMap")
    limits.require_at_most(len(order), 2 * limits.MOST_AXES, "levels in a sparse tensor")
    places: dict[int, Known] = {}
    """Along each axis so far, the index of each node of this level."""
    count, sizes = 1, {}
    for level, axis in enumerate(order):
        about = sparsity.DimMetadata(level)
        if about.Format() == tflite.DimensionType.DENSE:
            sizes[axis] = about.DenseSize()
            if count * sizes[axis] > math.prod(shape):
                raise ValueError("a sparse tensor has more elements than its shape")
            limits.tally().add_bytes(count * sizes[axis] * 8 * (level + 1))  # The indices.
            children, indices = sizes[axis], np.tile(np.arange(sizes[axis]), count)
        else:
            segments, indices = (
                np.array(numbers(member(about, field, tflite.SparseIndexVector), "Values"), int)
                for field in ("ArraySegments", "ArrayIndices")
            )
            if segments[-1] != len(indices):
                raise ValueError("a sparse tensor's segments do not cover its indices")
            children = np.diff(segments)
            if segments[0]:
                raise ValueError("a sparse tensor's segments do not start at 0")
        places = {a: np.repeat(x, children) for a, x in places.items()} | {axis: indices}
        count = len(indices)
    for inner, axis in enumerate(blocked, len(shape)):
        places[axis] = places[axis] * sizes[inner] + places[inner]
    dense = np.zeros(shape, values.dtype)
    at = np.ravel_multi_index([places[axis] for axis in range(len(shape))], shape)
    dense.reshape(-1)[at] = values.reshape(count)
    return dense
