"""ONNX's types and tensors as ours."""

import math
from typing import Any

import numpy as np

from lanewise.core.dtypes import ALL, DType, f32, f64, i64, u32, u64
from lanewise.core.errors import Error
from lanewise.core.info import TensorInfo
from lanewise.formats import limits
from lanewise.formats.converter import Unsupported
from lanewise.formats.onnx.external import Folder
from lanewise.formats.onnx.messages import TensorProto
from lanewise.formats.values import Known

_NAMES = {"float32": "FLOAT", "float64": "DOUBLE"}
TYPES: dict[int, DType] = {getattr(TensorProto, _NAMES.get(x.name, x.name.upper())): x for x in ALL}
# Where a tensor without raw data has its numbers. The other types have theirs in `int32_data`.
_FIELDS = {f32: "float", f64: "double", i64: "int64", u32: "uint64", u64: "uint64"}


def dtype_of(code: int) -> DType:
    if code not in TYPES:
        name = TensorProto.DataType.Name(code) if code in TensorProto.DataType.values() else code
        raise Unsupported(f"the type {str(name).lower()}")
    return TYPES[code]


def info_of(value: Any) -> TensorInfo | None:
    """What a `ValueInfoProto` says, or None if that is not even a type and a rank."""
    kind, tensor = value.type.WhichOneof("value"), value.type.tensor_type
    if kind not in (None, "tensor_type"):
        raise Unsupported(f"values of the kind {kind.removesuffix('_type')}")
    dtype = dtype_of(tensor.elem_type) if tensor.elem_type else None
    if dtype is None or not tensor.HasField("shape"):
        return None
    shape = [d.dim_value if d.dim_value > 0 or _is_zero(d) else None for d in tensor.shape.dim]
    limits.require_modest(shape, dtype.itemsize)
    return TensorInfo(shape, dtype)


def _is_zero(dimension: Any) -> bool:
    return bool(dimension.HasField("dim_value") and dimension.dim_value == 0)


def array_of(tensor: Any, folder: Folder) -> Known:
    """`folder` holds the model, and any external data."""
    dtype = dtype_of(tensor.data_type)
    limits.require_modest(tensor.dims, dtype.itemsize)
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"its shape is {tensor.dims}")
        if tensor.HasField("segment"):
            raise ValueError("it is only a segment")
        if tensor.data_location == TensorProto.EXTERNAL:
            return folder.read(tensor, dtype)
        return _elements(tensor, dtype).reshape(tuple(tensor.dims))
    except (OSError, OverflowError, TypeError, ValueError) as error:
        raise Error(f"cannot read the tensor {tensor.name!r}: {error}") from error


def _elements(tensor: Any, dtype: DType) -> Known:
    if tensor.HasField("raw_data"):
        return np.frombuffer(tensor.raw_data, dtype.dtype)
    field = _FIELDS.get(dtype, "int32")
    numbers = np.array(getattr(tensor, f"{field}_data"), np.float32 if dtype is f32 else field)
    if dtype.is_half:  # These are given by their bits.
        return numbers.astype(np.uint16).view(dtype.dtype)
    return numbers.astype(dtype.dtype, copy=False)


def dense_of(sparse: Any, folder: Folder) -> Known:
    values, indices = array_of(sparse.values, folder), array_of(sparse.indices, folder)
    limits.require_modest(sparse.dims, values.itemsize)
    limits.tally().add_bytes(math.prod(sparse.dims) * values.itemsize)
    try:
        if len(values) != len(indices) or indices.min(initial=0) < 0:
            raise ValueError("its indices do not fit its values")
        dense = np.zeros(tuple(sparse.dims), values.dtype)
        flat = indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)
        dense.flat[flat] = values
    except (IndexError, TypeError, ValueError) as error:
        raise Error(f"cannot read the sparse tensor {sparse.values.name!r}: {error}") from error
    return dense
