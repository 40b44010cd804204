"""Functions of each element of one array: elementary ones, activations and casts."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import lanewise as lw
from lanewise.core.dtypes import DType, boolean
from lanewise.formats.onnx.operators.arithmetic import as_type
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array

_PLAIN: dict[str, Callable[[Array], Any]] = {
    "Abs": partial(lw.abs, overflow="wrap"),
    "BitwiseNot": lw.bitwise_not,
    "Ceil": lw.ceil,
    "Cos": lw.cos,
    "Erf": lambda x: as_type(lw.erf(x), x.dtype),
    "Exp": lw.exp,
    "Floor": lw.floor,
    "HardSwish": lw.hard_swish,
    "Log": lw.log,
    "Neg": partial(lw.negative, overflow="wrap"),
    "Not": lw.logical_not,
    "Reciprocal": lambda x: 1 / x,
    "Relu": lw.relu,
    "Round": lw.round,
    "Sigmoid": lw.sigmoid,
    "Sin": lw.sin,
    "Softplus": lw.softplus,
    "Sqrt": lw.sqrt,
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
    return lw.clip(as_type(as_type(x, x.dtype.arithmetic) * alpha + beta, x.dtype), 0, 1)


@converts("Gelu")
def gelu(x: Array, *, approximate: Literal["none", "tanh"] = "none") -> Any:
    return lw.gelu(x, approximate=approximate)


@converts("Swish")
def swish(x: Array, *, alpha: float = 1.0) -> Any:
    return lw.silu(x, alpha)


@converts("Cast", since=6)
def cast(x: Array, *, to: DType, saturate: int = 1, round_mode: str = "up") -> Any:
    """`saturate` and `round_mode` concern only floats of 8 bits."""
    return as_type(x, to)


@converts("CastLike")
def cast_like(x: Array, like: Array, *, saturate: int = 1, round_mode: str = "up") -> Any:
    return as_type(x, like.dtype)


@converts("Dropout", since=7)
def dropout(
    data: Array, ratio: Array | None = None, *, seed: int = 0, opset: int, outputs: int
) -> Any:
    """Outside training it drops nothing."""
    if outputs == 1:
        return data
    return data, lw.full(data.shape, 1, boolean if opset >= 10 else data.dtype)
