"""Lists of types, and exact arithmetic on their values."""

import ml_dtypes
import numpy as np

SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = SIGNED + UNSIGNED
FLOATS = ["float16", "bfloat16", "float32", "float64"]
NUMBERS = INTEGERS + FLOATS
ALL_TYPES = ["bool", *NUMBERS]


# One type of each size, for operators that only move elements.
BY_SIZE = ["uint8", "int16", "float32", "int64"]


def is_float(dtype):
    return np.dtype(dtype).name in FLOATS


def epsilon(dtype):
    return float(ml_dtypes.finfo(np.dtype(dtype)).eps)


def extremes(dtype):
    """The values of a type that break careless code."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if is_float(dtype):
        info = ml_dtypes.finfo(dtype)
        sizes = [0.0, 1.0, np.inf, info.max, info.smallest_normal, info.smallest_subnormal]
        return np.array([np.nan] + [sign * float(x) for x in sizes for sign in (1, -1)], dtype)
    info = np.iinfo(dtype)
    return np.array([info.min, info.min + 1, 0, 1, info.max - 1, info.max], dtype)


def exact(array):
    """Integers as Python's, which cannot overflow; floats as float64."""
    return array.astype(np.float64 if is_float(array.dtype) else object)


def saturate(values, dtype):
    info = np.iinfo(dtype)
    clipped = np.clip(np.array(values, object, ndmin=1), int(info.min), int(info.max))
    return clipped.astype(dtype).reshape(np.shape(values))


def wrap(values, dtype):
    low_bits = np.array(values, object, ndmin=1) % 2**64
    return low_bits.astype(np.uint64).astype(dtype).reshape(np.shape(values))


def dequantize(tensor):
    """The real values of a quantized Tensor, in float64."""
    scale, zero_point = parameters_of(tensor.quantization, tensor.ndim)
    return (tensor.numpy().astype(np.float64) - zero_point) * scale


def parameters_of(quantization, rank):
    """The scale and the zero point, shaped to broadcast."""
    shape = [-1 if axis == quantization.axis else 1 for axis in range(rank)]
    return (
        np.reshape(np.array(x, np.float64), shape)
        for x in (quantization.scale, quantization.zero_point)
    )


def as_complex(pairs):
    return exact(pairs[..., 0]) + 1j * exact(pairs[..., 1])
