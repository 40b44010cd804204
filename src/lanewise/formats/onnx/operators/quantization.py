"""To and from quantized values.

Constant scales and zero points become an `lw.Quantization`, which passes can take into integer
kernels. Any others are operands of ordinary arithmetic.
"""

from typing import Any

import numpy as np

import lanewise as lw
from lanewise import lang
from lanewise.core.dtypes import DType, f32, u8
from lanewise.core.errors import ValidationError, invalid
from lanewise.core.quantization import fitted
from lanewise.core.shapes import as_axis
from lanewise.formats import fills
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import known
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.ops.quantized import to_steps


def quantization_of(scale: Array, zero: Array | None, axis: int = 1) -> lw.Quantization | None:
    """None unless they are constants that a `Quantization` can hold."""
    scales, zeros = known(scale), np.array(0) if zero is None else known(zero)
    if scales is None or zeros is None or scale.ndim > 1:
        return None
    scales, zeros = (x.reshape(()) if x.size == 1 else x for x in (scales.astype("f4"), zeros))
    if zeros.ndim and not scales.ndim:
        scales = np.broadcast_to(scales, zeros.shape)
    try:
        return lw.Quantization(scales, zeros, axis if scales.ndim else None)
    except ValidationError:  # Such as the scale of 0 that a channel of zeros may have.
        return None


def labelled(x: Array, quantization: lw.Quantization) -> Array:
    """The stored values `x`, as a quantized array."""
    return Array(x.node, fitted(quantization, x.shape, x.dtype))


def _spread(parameter: Array | None, x: Array, axis: int, block_size: int) -> Any:
    """A scale or a zero point, shaped to broadcast to `x`."""
    if parameter is None:
        return literal(0, f32)
    if parameter.size == 1:
        return lw.reshape(parameter, ())
    axis = as_axis(axis, x.ndim)
    if block_size:
        expected = (*x.shape[:axis], -(-x.shape[axis] // block_size), *x.shape[axis + 1 :])
    else:
        expected = (x.shape[axis],)
    if parameter.shape != expected:
        raise invalid("scale", f"or the zero point has shape {parameter.shape}", str(expected))
    if block_size:
        return lw.take(parameter, fills.arange(x.shape[axis]) // block_size, axis)
    return lw.reshape(parameter, (*expected, *[1] * (x.ndim - 1 - axis)))


@operator()
def rounded(steps: Array, zero: Array, dtype: DType) -> Array:
    """saturate(rint(steps) + zero)"""
    return elementwise(
        lambda v, z: to_steps(lang.convert(v, f32), lang.convert(z, f32), dtype), steps, zero
    )


@converts("QuantizeLinear", "com.microsoft:QuantizeLinear")
def quantize_linear(
    x: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
    precision: DType | None = None,
    saturate: int = 1,
) -> Any:
    dtype = (output_dtype or u8) if zero is None else zero.dtype
    work = precision or (scale.dtype if scale.dtype.is_float else f32)
    if work is f32 and not block_size and (q := quantization_of(scale, zero, axis)):
        return Array(lw.quantize(x, q, dtype).node)
    steps = lw.cast(x, work) / lw.cast(_spread(scale, x, axis, block_size), work)
    return rounded(steps, _spread(zero, x, axis, block_size), dtype)


@converts("DequantizeLinear", "com.microsoft:DequantizeLinear")
def dequantize_linear(
    x: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
) -> Any:
    dtype = output_dtype or scale.dtype
    if not block_size and (q := quantization_of(scale, zero, axis)):
        return lw.dequantize(labelled(x, q), dtype)
    scale, zero = (lw.cast(_spread(v, x, axis, block_size), f32) for v in (scale, zero))
    return lw.cast((lw.cast(x, f32) - zero) * scale, dtype)


@converts("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Array) -> Any:
    low, high = lw.minimum(lw.min(x), 0), lw.maximum(lw.max(x), 0)
    scale = lw.where(high == low, 1, (high - low) / 255)  # Any scale suits all zeros.
    zero = rounded(-low / scale, literal(0, f32), u8)
    return rounded(x / scale, zero, u8), scale, zero
