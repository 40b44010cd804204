"""ONNX's types and tensors as ours."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from lanewise.core.dtypes import ALL, DType
from lanewise.core.errors import Error
from lanewise.core.info import TensorInfo
from lanewise.formats.converter import Unsupported
from lanewise.formats.values import Known

_NAMES = {"float32": "FLOAT", "float64": "DOUBLE"}
TYPES: dict[int, DType] = {getattr(TensorProto, _NAMES.get(x.name, x.name.upper())): x for x in ALL}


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
    return TensorInfo(
        [d.dim_value if d.dim_value > 0 or _is_zero(d) else None for d in tensor.shape.dim], dtype
    )


def _is_zero(dimension: Any) -> bool:
    return bool(dimension.HasField("dim_value") and dimension.dim_value == 0)


def array_of(tensor: Any, folder: Path | None) -> Known:
    """`folder` holds the model, and any external data."""
    dtype = dtype_of(tensor.data_type)
    try:
        if tensor.data_location == TensorProto.EXTERNAL:
            return _external(tensor, dtype, folder)
        array: Known = onnx.numpy_helper.to_array(tensor)
        return array.astype(dtype.dtype, copy=False)
    except (OSError, OverflowError, TypeError, ValueError) as error:
        raise Error(f"cannot read the tensor {tensor.name!r}: {error}") from error


def dense_of(sparse: Any, folder: Path | None) -> Known:
    values, indices = array_of(sparse.values, folder), array_of(sparse.indices, folder)
    try:
        dense = np.zeros(tuple(sparse.dims), values.dtype)
        flat = indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)
        dense.flat[flat] = values
    except (IndexError, MemoryError, TypeError, ValueError) as error:
        raise Error(f"cannot read the sparse tensor {sparse.values.name!r}: {error}") from error
    return dense


def _external(tensor: Any, dtype: DType, folder: Path | None) -> Known:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    if folder is None:
        raise ValueError("its data is in a file, and the model came from none")
    path = (folder / entries.get("location", "")).resolve()
    if not path.is_relative_to(folder) or not path.is_file():
        raise ValueError(f"{entries.get('location')!r} is no file inside {folder}")
    count, offset = int(np.prod(tensor.dims, dtype=object)), int(entries.get("offset", 0))
    size = count * dtype.itemsize
    if (
        not 0 <= offset <= offset + size <= path.stat().st_size
        or int(entries.get("length", size)) != size
    ):
        raise ValueError(f"{path.name} does not hold its {size} bytes at offset {offset}")
    return np.fromfile(path, dtype.dtype, count, offset=offset).reshape(tuple(tensor.dims))
