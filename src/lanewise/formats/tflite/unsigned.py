"""Holds the int8 values between layers as uint8, which x86's byte products read as they are.

Adding 128 to both the stored values and the zero point changes no real value.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.core.dtypes import i8, u8
from lanewise.core.info import TensorInfo
from lanewise.core.quantization import Quantization
from lanewise.formats.tflite.schema import Operation
from lanewise.graph.array import Array

# Their converters take either type on either side.
_INDIFFERENT = {
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL"),
    *("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "MEAN", "ARG_MAX", "QUANTIZE", "DEQUANTIZE"),
    *("RELU", "RELU6", "LEAKY_RELU", "PRELU", "HARD_SWISH", "LOGISTIC", "TANH", "GELU", "SOFTMAX"),
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"),
    *("CONCATENATION", "PAD", "RESHAPE", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "SPLIT"),
}


def as_unsigned(
    operations: list[Operation], infos: Mapping[str, TensorInfo], outputs: Iterable[str]
) -> dict[str, TensorInfo]:
    """New descriptions for the tensors that can change."""
    others = [x for x in operations if x.name not in _INDIFFERENT]
    kept = {*outputs, *(name for x in others for name in x.inputs + x.outputs)}
    free = {name for x in operations for name in x.outputs} - kept
    return {
        name: TensorInfo(x.shape, u8, _moved(x.quantization, 128))
        for name, x in infos.items()
        if name in free and x.dtype == np.int8 and x.quantization and x.quantization.axis is None
    }


def _moved(q: Quantization, steps: int) -> Quantization:
    return Quantization(q.scale, np.add(q.zero_point, steps), q.axis)


def with_sign_of(x: Array, dtype: Any) -> Array:
    """The same real values, if `x` is quantized in the other type of bytes."""
    if x.quantization is None or {x.dtype.dtype, np.dtype(dtype)} != {i8.dtype, u8.dtype}:
        return x
    steps = 128 if x.dtype is i8 else -128
    return Array((lw.cast(x, dtype, overflow="wrap") ^ steps).node, _moved(x.quantization, steps))
