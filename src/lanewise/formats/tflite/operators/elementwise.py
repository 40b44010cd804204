"""Operators that work element by element, and broadcast."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.formats.formulas import truncated_quotient
from lanewise.formats.tflite.registry import Out, converts
from lanewise.formats.tflite.steps import clamped
from lanewise.graph.array import Array

Function = Callable[..., Any]


def _unary(name: str, function: Function) -> None:
    converts(name)(lambda x, *, out: function(x, **out))


def _binary(name: str, function: Function, in_numpy: Function | None = None) -> None:
    on_host = in_numpy and (lambda a, b: in_numpy(a, b))
    converts(name, on_host=on_host or False)(lambda a, b, *, out: function(a, b, **out))


def _wrapping(function: Function) -> Function:
    """Plain integers wrap, as they do in C++."""

    def wrapped(x: Array, *others: Array, **out: Any) -> Any:
        wraps = x.dtype.is_integer and not out
        return function(x, *others, overflow="wrap") if wraps else function(x, *others, **out)

    return wrapped


def _divide(a: Array, b: Array, **out: Any) -> Any:
    return lw.divide(a, b, **out) if a.dtype.is_float or out else truncated_quotient(a, b)


def _clamp(x: Array, low: int, high: int | None, **out: Any) -> Any:
    keeps_scale = x.quantization == out.get("quantization")
    return clamped(x, low, high) if keeps_scale else lw.clip(x, low, high, **out)


_unary("ABS", _wrapping(lw.abs))
_unary("CEIL", lw.ceil)
_unary("COS", lw.cos)
_unary("ELU", lw.elu)
_unary("EXP", lw.exp)
_unary("FLOOR", lw.floor)
_unary("HARD_SWISH", lw.hard_swish)
_unary("LOG", lw.log)
_unary("LOGICAL_NOT", lw.logical_not)
_unary("LOGISTIC", lw.sigmoid)
_unary("NEG", _wrapping(lw.negative))
_unary("RELU", partial(_clamp, low=0, high=None))
_unary("RELU6", partial(_clamp, low=0, high=6))
_unary("RELU_0_TO_1", partial(_clamp, low=0, high=1))
_unary("RELU_N1_TO_1", partial(_clamp, low=-1, high=1))
_unary("ROUND", lw.round)
_unary("RSQRT", lw.rsqrt)
_unary("SIGN", lw.sign)
_unary("SIN", lw.sin)
_unary("SQRT", lw.sqrt)
_unary("SQUARE", lambda x, **out: _wrapping(lw.multiply)(x, x, **out))
_unary("TANH", lw.tanh)

_binary("ADD", _wrapping(lw.add), np.add)
_binary("BITWISE_XOR", lw.bitwise_xor)
_binary("DIV", _divide)
_binary("EQUAL", lw.equal, np.equal)
_binary("FLOOR_DIV", lw.floor_divide, np.floor_divide)
_binary("FLOOR_MOD", lw.remainder, np.remainder)
_binary("GREATER", lw.greater, np.greater)
_binary("GREATER_EQUAL", lw.greater_equal, np.greater_equal)
_binary("LESS", lw.less, np.less)
_binary("LESS_EQUAL", lw.less_equal, np.less_equal)
_binary("LOGICAL_AND", lw.logical_and, np.logical_and)
_binary("LOGICAL_OR", lw.logical_or, np.logical_or)
_binary("MAXIMUM", lw.maximum, np.maximum)
_binary("MINIMUM", lw.minimum, np.minimum)
_binary("MUL", _wrapping(lw.multiply), np.multiply)
_binary("NOT_EQUAL", lw.not_equal, np.not_equal)
_binary("POW", _wrapping(lw.power))
_binary("PRELU", lw.prelu)
_binary("RIGHT_SHIFT", lw.bitwise_right_shift)
_binary("SQUARED_DIFFERENCE", _wrapping(lw.squared_difference))
_binary("SUB", _wrapping(lw.subtract), np.subtract)


@converts("ADD_N")
def add_n(*terms: Array) -> Any:
    return reduce(_wrapping(lw.add), terms)


@converts("GELU")
def gelu(x: Array, *, approximate: bool = False, out: Out) -> Any:
    return lw.gelu(x, approximate="tanh" if approximate else "none", **out)


@converts("LEAKY_RELU")
def leaky_relu(x: Array, *, alpha: float = 0.0, out: Out) -> Any:
    return lw.leaky_relu(x, alpha, **out)


@converts("SELECT_V2", on_host=lambda condition, a, b: np.where(condition, a, b))
def select_v2(condition: Array, a: Array, b: Array, *, out: Out) -> Any:
    return lw.where(condition, a, b, **out)


@converts("SELECT")
def select(condition: Array, a: Array, b: Array, *, out: Out) -> Any:
    """A vector of conditions chooses along the first axis."""
    leading = condition.reshape((*condition.shape, *[1] * (a.ndim - condition.ndim)))
    return lw.where(leading, a, b, **out)
