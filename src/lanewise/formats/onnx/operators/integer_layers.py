"""Matrix products and convolutions of bytes.

Kernels take constant zero points off themselves. One that is data is made up for afterwards, by
(a - p) @ (b - q) = a @ b - p * sum(b - q) - q * sum(a).
"""

from typing import Any, Unpack

import lanewise as lw
from lanewise.core.dtypes import f32, i32
from lanewise.formats.onnx.operators.convolution import ConvAttributes, conv_options, convolved
from lanewise.formats.onnx.operators.matrices import is_weights
from lanewise.formats.onnx.operators.quantization import labelled, quantization_of, rounded
from lanewise.formats.onnx.operators.windows import explicit_padding
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array
from lanewise.graph.primitives import literal

_PLAIN = lw.Quantization(1.0)


def _offset(zero: Array | None, axis: int | None = None) -> lw.Quantization | None:
    """A constant zero point as a kernel can take it: one, or one for each index of `axis`."""
    if zero is None:
        return _PLAIN
    if zero.size != 1 and (axis is None or zero.ndim > 1):
        return None
    return quantization_of(literal(1, f32), zero, axis or 0)


def _less(x: Array, zero: Array | None) -> Any:
    return lw.cast(x, i32) if zero is None else lw.subtract(x, zero, dtype=i32)


def _corrected(sums: Array, zero: Array, totals: Array) -> Any:
    excess = lw.multiply(lw.cast(zero, i32), lw.cast(totals, i32), overflow="wrap")
    return lw.subtract(sums, excess, overflow="wrap")


def _for_rows(parameter: Array) -> Any:
    return parameter[:, None] if parameter.ndim == 1 and parameter.size != 1 else parameter


def _product(a: Array, b: Array, bias: Array | None = None, **options: Any) -> Any:
    if is_weights(b):
        return lw.linear(a, lw.transpose(b), bias, **options)
    return lw.quantized_matmul(a, b, bias, **options)


@converts("MatMulInteger")
def matmul_integer(
    a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None
) -> Any:
    if 1 in (a.ndim, b.ndim):
        rows, columns = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
        vectors = [axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 1]
        return lw.squeeze(matmul_integer(rows, columns, a_zero, b_zero), vectors)
    right = _offset(b_zero, -1)
    left = _offset(a_zero) if right else None
    sums = _product(labelled(a, left or _PLAIN), labelled(b, right or _PLAIN), dtype=i32)
    if left is None and a_zero is not None:
        sums = _corrected(sums, _for_rows(a_zero), lw.sum(_less(b, b_zero), -2, keepdims=True))
    if right is None and b_zero is not None:
        sums = _corrected(sums, b_zero, lw.sum(a, -1, keepdims=True))
    return sums


def _step(*scales: Array) -> Any:
    """The real value of 1 in a product's sums."""
    return lw.cast(scales[0], f32) * lw.cast(scales[1], f32)


def real_product(
    a: Array,
    a_scale: Array,
    a_zero: Array | None,
    b: Array,
    b_scale: Array,
    b_zero: Array | None,
    bias: Array | None = None,
) -> Any:
    """The real values of a product of bytes, and of an int32 `bias` in the steps of its sums."""
    sums = matmul_integer(a, b, a_zero, b_zero)
    return lw.cast(sums if bias is None else sums + bias, f32) * _step(_for_rows(a_scale), b_scale)


def _requantized(real: Array, scale: Array, zero: Array) -> Any:
    return rounded(real / lw.cast(scale, f32), zero, zero.dtype)


def quantized_product(
    a: Array,
    a_scale: Array,
    a_zero: Array | None,
    b: Array,
    b_scale: Array,
    b_zero: Array | None,
    y_scale: Array,
    y_zero: Array,
    bias: Array | None = None,
) -> Any:
    left, right = quantization_of(a_scale, a_zero), quantization_of(b_scale, b_zero, -1)
    out, is_bias = quantization_of(y_scale, y_zero), bias is None or bias.shape == b.shape[-1:]
    if left and right and out and left.axis is None and out.axis is None and is_bias:
        options = {"dtype": y_zero.dtype, "quantization": out, "rule": "float"}
        return Array(_product(labelled(a, left), labelled(b, right), bias, **options).node)
    real = real_product(a, a_scale, a_zero, b, b_scale, b_zero, bias)
    return _requantized(real, _for_rows(y_scale), _for_rows(y_zero))


@converts("QLinearMatMul")
def qlinear_matmul(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    y_scale: Array,
    y_zero: Array,
) -> Any:
    return quantized_product(a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero)


def _leading(parameter: Array, ndim: int) -> Any:
    """One number or a vector, along the first of `ndim` axes."""
    return lw.reshape(parameter, (-1, *[1] * (ndim - 1)))


def _padded(x: Array, widths: list[tuple[int, int]], value: Array) -> Any:
    """Padding with a value that is data: bytes wrap, so they can be moved there and back."""
    if all(pair == (0, 0) for pair in widths):
        return x
    moved = lw.pad(lw.subtract(x, value, overflow="wrap"), [(0, 0), (0, 0), *widths])
    return lw.add(moved, value, overflow="wrap")


def _convolution_sums(
    x: Array, w: Array, x_zero: Array | None, w_zero: Array | None, options: dict[str, Any]
) -> Any:
    right = _offset(w_zero, 0)
    left = _offset(x_zero) if right else None
    x_zero = None if left or x_zero is None else lw.reshape(x_zero, ())
    w_zeros = None if w_zero is None else _leading(w_zero, w.ndim)
    if x_zero is not None:
        x = _padded(x, explicit_padding(x, w.shape[2:], options), x_zero)
        options = options | {"padding": 0}
    sums = convolved(
        labelled(x, left or _PLAIN), labelled(w, right or _PLAIN), None, dtype=i32, **options
    )
    if x_zero is not None:
        totals = lw.sum(_less(w, w_zeros), tuple(range(1, w.ndim)))
        sums = _corrected(sums, x_zero, _leading(totals, x.ndim - 1))
    if right is None and w_zeros is not None:
        excess = convolved(x, lw.broadcast_to(w_zeros, w.shape), None, **options)
        sums = lw.subtract(sums, excess, overflow="wrap")
    return sums


@converts("ConvInteger")
def conv_integer(
    x: Array,
    w: Array,
    x_zero: Array | None = None,
    w_zero: Array | None = None,
    **attributes: Unpack[ConvAttributes],
) -> Any:
    return _convolution_sums(x, w, x_zero, w_zero, conv_options(x, w, attributes))


@converts("QLinearConv")
def qlinear_conv(
    x: Array,
    x_scale: Array,
    x_zero: Array,
    w: Array,
    w_scale: Array,
    w_zero: Array,
    y_scale: Array,
    y_zero: Array,
    b: Array | None = None,
    **attributes: Unpack[ConvAttributes],
) -> Any:
    options = conv_options(x, w, attributes)
    left, right = quantization_of(x_scale, x_zero), quantization_of(w_scale, w_zero, 0)
    if left and right and (out := quantization_of(y_scale, y_zero)):
        options |= {"dtype": y_zero.dtype, "quantization": out, "rule": "float"}
        return Array(convolved(labelled(x, left), labelled(w, right), b, **options).node)
    sums = _convolution_sums(x, w, x_zero, w_zero, options)
    sums = sums if b is None else sums + _leading(b, x.ndim - 1)
    real = lw.cast(sums, f32) * _step(x_scale, _leading(w_scale, x.ndim - 1))
    return _requantized(real, y_scale, y_zero)
