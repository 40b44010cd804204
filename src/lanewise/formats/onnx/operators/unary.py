"""Functions of each element of one array: elementary ones, activations and casts."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import lanewise as lw
from lanewise import lang
from lanewise.core.dtypes import DType, boolean
from lanewise.core.errors import invalid
from lanewise.formats import fills
from lanewise.formats.onnx.operators.arithmetic import as_type, widened
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise

_PLAIN: dict[str, Callable[[Array], Any]] = {
    "Abs": partial(lw.abs, overflow="wrap"),
    "Acos": lw.acos,
    "Acosh": lw.acosh,
    "Asin": lw.asin,
    "Asinh": lw.asinh,
    "Atan": lw.atan,
    "Atanh": lw.atanh,
    "BitwiseNot": lw.bitwise_not,
    "Ceil": lw.ceil,
    "Cos": lw.cos,
    "Cosh": lw.cosh,
    "Erf": lambda x: as_type(lw.erf(x), x.dtype),
    "Exp": lw.exp,
    "Expm1": lw.expm1,
    "Floor": lw.floor,
    "HardSwish": lw.hard_swish,
    "IsNaN": lambda x: x != x,
    "Log": lw.log,
    "Log1p": lw.log1p,
    "Neg": partial(lw.negative, overflow="wrap"),
    "Not": lw.logical_not,
    "Reciprocal": lambda x: 1 / x,
    "Relu": lw.relu,
    "Round": lw.round,
    "Sigmoid": lw.sigmoid,
    "Sign": lw.sign,
    "Sin": lw.sin,
    "Sinh": lw.sinh,
    "Softplus": lw.softplus,
    "Sqrt": lw.sqrt,
    "Tan": lw.tan,
    "Tanh": lw.tanh,
}


def _register(name: str, function: Callable[[Array], Any]) -> None:
    converts(name)(lambda x: function(x))


for _name, _function in _PLAIN.items():
    _register(_name, _function)


@converts("LeakyRelu")
def leaky_relu(x: Array, *, alpha: float = 0.01) -> Any:
    return lw.leaky_relu(x, alpha)


@converts("Elu")
def elu(x: Array, *, alpha: float = 1.0) -> Any:
    return lw.elu(x, alpha)


@converts("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float = 0.2, beta: float = 0.5) -> Any:
    return lw.clip(as_type(widened(x) * alpha + beta, x.dtype), 0, 1)


@converts("Gelu")
def gelu(x: Array, *, approximate: Literal["none", "tanh"] = "none") -> Any:
    return lw.gelu(x, approximate=approximate)


@converts("Swish")
def swish(x: Array, *, alpha: float = 1.0) -> Any:
    return lw.silu(x, alpha)


@converts("Celu")
def celu(x: Array, *, alpha: float = 1.0) -> Any:
    return lw.where(x < 0, as_type(alpha * lw.expm1(widened(x) / alpha), x.dtype), x)


@converts("Selu", since=6)
def selu(x: Array, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Any:
    return as_type(gamma * lw.elu(widened(x), alpha), x.dtype)


@converts("Mish")
def mish(x: Array) -> Any:
    return as_type(widened(x) * lw.tanh(lw.softplus(widened(x))), x.dtype)


@converts("Softsign")
def softsign(x: Array) -> Any:
    return as_type(widened(x) / (1 + abs(widened(x))), x.dtype)


@converts("ThresholdedRelu")
def thresholded_relu(x: Array, *, alpha: float = 1.0) -> Any:
    return lw.where(widened(x) > alpha, x, 0)


@converts("Shrink")
def shrink(x: Array, *, bias: float = 0.0, lambd: float = 0.5) -> Any:
    wide = widened(x)
    shrunk = lw.where(wide < -lambd, wide + bias, lw.where(wide > lambd, wide - bias, 0))
    return as_type(shrunk, x.dtype)


@converts("GeGLU")
def geglu(a: Array, b: Array, *, approximate: Literal["none", "tanh"] = "none") -> Any:
    return as_type(lw.gelu(widened(a), approximate=approximate) * b, a.dtype)


@converts("SwiGLU")
def swiglu(a: Array, b: Array, *, alpha: float = 1.0) -> Any:
    return as_type(lw.silu(widened(a), alpha) * b, a.dtype)


@converts("IsInf")
def is_inf(x: Array, *, detect_negative: int = 1, detect_positive: int = 1) -> Any:
    return ((x == -math.inf) & bool(detect_negative)) | ((x == math.inf) & bool(detect_positive))


@operator()
def _same_bits(x: Array, dtype: DType) -> Array:
    if x.dtype.itemsize != dtype.itemsize:
        raise invalid("to", f"is {dtype}", f"a type of the size of {x.dtype}")
    change = lang.convert if boolean in (x.dtype, dtype) else lang.bitcast
    return elementwise(lambda v: change(v, dtype), x)


@converts("BitCast")
def bit_cast(x: Array, *, to: DType) -> Any:
    return _same_bits(x, to)


@converts("Cast", since=6)
def cast(x: Array, *, to: DType, saturate: int = 1, round_mode: str = "up") -> Any:
    """`saturate` and `round_mode` concern only floats of 8 bits."""
    return as_type(x, to)


@converts("CastLike")
def cast_like(x: Array, like: Array, *, saturate: int = 1, round_mode: str = "up") -> Any:
    return as_type(x, like.dtype)


@converts("Dropout", since=7)
def dropout(
    data: Array,
    ratio: Array | None = None,
    training_mode: Literal[False] = False,
    *,
    seed: int = 0,
    opset: int,
    outputs: int,
) -> Any:
    """Outside training it drops nothing."""
    if outputs == 1:
        return data
    return data, fills.full(data.shape, 1, boolean if opset >= 10 else data.dtype)
