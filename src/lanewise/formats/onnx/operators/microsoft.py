"""The operators that ONNX Runtime's quantizer and optimizer leave in files.

Each is written as the plain operators that it stands for. Our own passes fuse them again.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Unpack

import lanewise as lw
from lanewise.formats.onnx.operators import integer_layers, matrices, normalization, pooling
from lanewise.formats.onnx.operators.convolution import ConvAttributes, conv
from lanewise.formats.onnx.operators.quantization import (
    dequantize_linear,
    dynamic_quantize_linear,
    quantize_linear,
)
from lanewise.formats.onnx.operators.windows import AutoPad, Ints
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array

Activation = Literal["", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"]


def _requantized(function: Callable[..., Any], *given: Any) -> Any:
    """`given` has each operand with its scale and zero point, and then those of the result."""
    count = (len(given) - 1) // 3
    operands = [dequantize_linear(*given[3 * i : 3 * i + 3]) for i in range(count)]
    return _stored(function(*operands), given[0], *given[3 * count :])


def _stored(y: Array, like: Array, scale: Array, zero: Array | None = None) -> Any:
    return quantize_linear(y, scale, zero, output_dtype=like.dtype)


@converts("com.microsoft:QLinearAdd")
def qlinear_add(*given: Array) -> Any:
    return _requantized(lw.add, *given)


@converts("com.microsoft:QLinearMul")
def qlinear_mul(*given: Array) -> Any:
    return _requantized(lw.multiply, *given)


@converts("com.microsoft:QLinearSigmoid")
def qlinear_sigmoid(*given: Array) -> Any:
    return _requantized(lw.sigmoid, *given)


@converts("com.microsoft:QLinearLeakyRelu")
def qlinear_leaky_relu(*given: Array, alpha: float = 0.01) -> Any:
    return _requantized(lambda x: lw.leaky_relu(x, alpha), *given)


@converts("com.microsoft:QLinearWhere")
def qlinear_where(condition: Array, *given: Array) -> Any:
    return _requantized(lambda x, y: lw.where(condition, x, y), *given)


@converts("com.microsoft:QLinearSoftmax")
def qlinear_softmax(*given: Array, axis: int = -1, opset: int) -> Any:
    """Here `opset` is an attribute: that of the Softmax that it replaced."""
    return _requantized(lambda x: normalization.softmax(x, axis=axis, opset=opset), *given)


@converts("com.microsoft:QLinearConcat")
def qlinear_concat(scale: Array, zero: Array, *given: Array, axis: int) -> Any:
    return _requantized(lambda *parts: lw.concatenate(parts, axis), *given, scale, zero)


def _pooled(pool: Callable[[Array], Any], given: Sequence[Array], channels_last: int) -> Any:
    def turned(x: Array) -> Any:
        y = pool(lw.transpose(x, [0, x.ndim - 1, *range(1, x.ndim - 1)]))
        return lw.transpose(y, [0, *range(2, x.ndim), 1])

    return _requantized(turned if channels_last else pool, *given)


@converts("com.microsoft:QLinearGlobalAveragePool")
def qlinear_global_average_pool(*given: Array, channels_last: int = 0) -> Any:
    return _pooled(pooling.global_average_pool, given, channels_last)


@converts("com.microsoft:QLinearAveragePool")
def qlinear_average_pool(
    *given: Array,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    def pool(x: Array) -> Any:
        return pooling.average_pool(
            x,
            kernel_shape=kernel_shape,
            auto_pad=auto_pad,
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            pads=pads,
            strides=strides,
        )

    return _pooled(pool, given, channels_last)


@converts("com.microsoft:QGemm")
def qgemm(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    c: Array | None = None,
    y_scale: Array | None = None,
    y_zero: Array | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    left = lw.transpose(a) if transA else a, a_scale if alpha == 1 else a_scale * alpha, a_zero
    right = lw.transpose(b) if transB else b, b_scale, b_zero
    if y_scale is not None and y_zero is not None:
        return integer_layers.quantized_product(*left, *right, y_scale, y_zero, c)
    real = integer_layers.real_product(*left, *right, c)
    return real if y_scale is None else _stored(real, a, y_scale)


def plus(x: Array, *others: Array | None) -> Any:
    return sum((other for other in others if other is not None), x)


@converts("com.microsoft:MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Array,
    b: Array,
    a_scale: Array,
    b_scale: Array,
    a_zero: Array | None = None,
    b_zero: Array | None = None,
    bias: Array | None = None,
) -> Any:
    real = integer_layers.real_product(a, a_scale, a_zero, b, b_scale, b_zero)
    return lw.cast(plus(real, bias), a_scale.dtype)


@converts("com.microsoft:DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    a: Array, b: Array, b_scale: Array, b_zero: Array | None = None, bias: Array | None = None
) -> Any:
    stored, scale, zero = dynamic_quantize_linear(a)
    return matmul_integer_to_float(stored, b, scale, b_scale, zero, b_zero, bias)


@converts("com.microsoft:Gelu", "com.microsoft:BiasGelu")
def bias_gelu(x: Array, bias: Array | None = None) -> Any:
    return lw.gelu(plus(x, bias))


@converts("com.microsoft:FastGelu")
def fast_gelu(x: Array, bias: Array | None = None) -> Any:
    return lw.gelu(plus(x, bias), approximate="tanh")


@converts("com.microsoft:QuickGelu")
def quick_gelu(x: Array, *, alpha: float = 1.702) -> Any:
    return lw.silu(x) if alpha == 1 else x * lw.sigmoid(x * alpha)


def _activated(x: Array, kind: Activation, numbers: Sequence[float]) -> Any:
    if kind == "LeakyRelu":
        return lw.leaky_relu(x, numbers[0])
    if kind == "Clip":
        return lw.clip(x, *numbers)
    if kind == "HardSigmoid":
        return lw.clip(x * numbers[0] + numbers[1], 0, 1)
    return getattr(lw, kind.lower())(x) if kind else x


@converts("com.microsoft:FusedConv")
def fused_conv(
    x: Array,
    w: Array,
    b: Array | None = None,
    z: Array | None = None,
    *,
    activation: Activation = "",
    activation_params: Sequence[float] = (),
    **attributes: Unpack[ConvAttributes],
) -> Any:
    return _activated(plus(conv(x, w, b, **attributes), z), activation, activation_params)


@converts("com.microsoft:FusedGemm")
def fused_gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    activation: Activation = "",
    activation_alpha: float | None = None,
    activation_beta: float = 0.5,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    y = matrices.gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    if activation_alpha is None:
        activation_alpha = 0.01 if activation == "LeakyRelu" else 0.2
    return _activated(y, activation, (activation_alpha, activation_beta))


@converts("com.microsoft:FusedMatMul")
def fused_matmul(
    a: Array,
    b: Array,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: Literal[0] = 0,
    transBatchB: Literal[0] = 0,
) -> Any:
    y = matrices.matmul(matrices.turned(a, transA), matrices.turned(b, transB))
    return y if alpha == 1 else y * alpha
