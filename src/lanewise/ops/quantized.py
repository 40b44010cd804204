"""To and from the real values that quantized tensors stand for."""

from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import DType, as_dtype, f32, i32
from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization, fitted
from lanewise.graph.array import Array
from lanewise.graph.primitives import constant, elementwise, literal
from lanewise.lang import Value


def parameter(values: Any, dtype: DType, quantization: Quantization, ndim: int) -> Array:
    """A scale or a zero point, shaped to broadcast against a tensor of `ndim` axes."""
    if quantization.axis is None:
        return literal(values, dtype)
    shape = (-1,) + (1,) * (ndim - 1 - quantization.axis)
    return constant(np.array(values, dtype.dtype).reshape(shape))


def converted(x: Array, dtype: DType) -> Array:
    """The stored values of `x` as another type, which can hold them."""
    if x.dtype is dtype:
        return Array(x.node)
    return elementwise(lambda v: lang.convert(v, dtype), x)


def real(x: Array) -> Array:
    """The values that `x` stands for, in a type that can be computed with."""
    q = x.quantization
    if q is None:
        return converted(x, x.dtype.arithmetic)
    scale, zero = (parameter(values, f32, q, x.ndim) for values in (q.scale, q.zero_point))
    return elementwise(lambda v, s, z: (lang.convert(v, f32) - z) * s, x, scale, zero)


def to_steps(steps: Value, zero: Value, dtype: DType, fits: bool = False) -> Value:
    """`saturate(rint(steps) + zero)` for float32 values. NaN gives the lowest value.

    It is quicker where the caller knows that `steps` `fits` in 31 bits.
    """
    if fits and dtype.bits < 32:
        return lang.saturate(lang.nearest_int32(steps) + lang.convert(zero, i32), dtype)
    if dtype.bits >= 32:
        return lang.saturate(lang.at_least(lang.rint(steps) + zero, float(dtype.lowest)), dtype)
    # The addition rounds, and leaves the integer in the low bits: the rest needs no float unit.
    rounder = lang.constant(1.5 * 2**23, f32)
    bits = lang.bitcast(lang.at_least(steps, -(2.0**22)) + rounder, i32)
    return lang.saturate(bits - lang.bitcast(rounder - zero, i32), dtype)


def quantized(x: Array, dtype: DType, quantization: Any, divide: bool = False) -> Array:
    """The nearest stored values to a float array.

    Multiplying by the inverse scale is quicker than to `divide`, but may take a tie the other way.
    """
    q = fitted(quantization, x.shape, dtype)
    assert q is not None
    factor = parameter(q.scale if divide else 1 / np.float32(q.scale), f32, q, x.ndim)
    scaled = Value.__truediv__ if divide else Value.__mul__
    zero = parameter(q.zero_point, f32, q, x.ndim)
    stored = elementwise(
        lambda v, f, z: to_steps(scaled(lang.convert(v, f32), f), z, dtype), x, factor, zero
    )
    return Array(stored.node, q)


def stored_as(x: Array, like: Array, dtype: Any, quantization: Any) -> Array:
    """Store the real result `x` of an operator on the array `like`, as its caller asks."""
    wanted = like.dtype if dtype is None else as_dtype(dtype)
    if like.quantization is None:
        require_no_quantization(quantization)
        if not wanted.is_float:
            raise invalid("dtype", f"is {wanted}", "a float type")
    if quantization is not None:
        return quantized(x, wanted, quantization)
    if not wanted.is_float:
        expected = "the output's lw.Quantization, or a float `dtype`, for a quantized input"
        raise invalid("quantization", "is None", expected)
    return converted(x, wanted)


def stored_like(x: Array, like: Array, quantization: Quantization | None = None) -> Array:
    """The same for a result that keeps the type of `like`, and by default its quantization."""
    return stored_as(x, like, None, quantization or like.quantization)


def unit_quantization(x: Array, dtype: Any, quantization: Any, signed: bool) -> Any:
    """`quantization`, or for a quantized `x` the standard one of results in [0, 1] or [-1, 1]."""
    wanted = x.dtype if dtype is None else as_dtype(dtype)
    if quantization is not None or x.quantization is None or not wanted.is_integer:
        return quantization
    if signed or (wanted.is_signed and wanted.bits > 8):  # Wide signed types are symmetric.
        half = 1 << wanted.bits - 1
        return Quantization(1 / half, wanted.lowest + half)
    return Quantization(2.0**-wanted.bits, wanted.lowest)


def require_no_quantization(quantization: Any) -> None:
    if quantization is not None:
        raise invalid("quantization", "was given for plain inputs", "None; or use lw.quantize")
