"""The tangent, the inverse trigonometric functions, and the hyperbolic ones and their inverses.

Integers give the smallest float type that holds them, as in NumPy, unless `dtype` is another.
"""

import math
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32, f64
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.lang import Value, select
from lanewise.ops.promotion import combine

_TERMS = {f32: 9, f64: 20}  # Of atan's series, for every digit up to tan(pi / 8).
_HUGE = 2.0**30  # Beside its square, 1 does not count in any float type.


def _angle(y: Value, x: Value) -> Value:
    """The angle of a point in the first quadrant."""
    is_steep = y > x
    slope = select(is_steep, x, y) / select(is_steep, y, x)
    is_turned = slope > math.tan(math.pi / 8)
    t = select(is_turned, (slope - 1) / (slope + 1), slope)
    square, series = t * t, lang.constant(0, t.dtype)
    for n in range(_TERMS[t.dtype], 0, -1):
        series = lang.multiply_add(series, square, (-1) ** n / (2 * n + 1))
    small = lang.multiply_add(series * square, t, t)
    flat = select(is_turned, small + math.pi / 4, small)
    return select(is_steep, math.pi / 2 - flat, flat)


def _other_side(v: Value) -> Value:
    """sqrt(1 - v * v), without cancellation."""
    return lang.sqrt((1 - v) * (1 + v))


def _half_exp(v: Value) -> Value:
    """e**v / 2, which is finite a little further than e**v."""
    root = lang.exp(v * 0.5)
    return root * 0.5 * root


def _asin(v: Value) -> Value:
    return lang.copy_sign(_angle(lang.absolute(v), _other_side(v)), v)


def _acos(v: Value) -> Value:
    acute = _angle(_other_side(v), lang.absolute(v))
    return select(v < 0, math.pi - acute, acute)


def _atan(v: Value) -> Value:
    return lang.copy_sign(_angle(lang.absolute(v), lang.constant(1, v.dtype)), v)


def _sinh(v: Value) -> Value:
    size = lang.absolute(v)
    grown = lang.expm1(size)
    return lang.copy_sign(select(size > 40, _half_exp(size), (grown + grown / (grown + 1)) / 2), v)


def _cosh(v: Value) -> Value:
    half = _half_exp(lang.absolute(v))
    return half + 0.25 / half


def _asinh(v: Value) -> Value:
    size = lang.absolute(v)
    near = lang.log1p(size + v * v / (1 + lang.sqrt(1 + v * v)))
    return lang.copy_sign(select(size > _HUGE, lang.log(size) + math.log(2), near), v)


def _acosh(v: Value) -> Value:
    near = lang.log1p(v - 1 + lang.sqrt(v - 1) * lang.sqrt(v + 1))
    return select(v > _HUGE, lang.log(v) + math.log(2), near)


def _atanh(v: Value) -> Value:
    size = lang.absolute(v)
    return lang.copy_sign(lang.log1p(2 * size / (1 - size)) / 2, v)


@operator(types="any, quantized")
def tan(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the tangent of x, an angle of any size in radians.

    >>> lw.tan(np.float32([0, 1])).round(4)
    array([0.    , 1.5574], dtype=float32)
    """
    return combine({"x": x}, lambda v: lang.sin(v) / lang.cos(v), None, dtype, quantization)


@operator(types="any, quantized")
def asin(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the angle from -pi / 2 to pi / 2 whose sine is x.

    >>> lw.asin(np.float32([0, 1])).round(4)
    array([0.    , 1.5708], dtype=float32)
    """
    return combine({"x": x}, _asin, None, dtype, quantization)


@operator(types="any, quantized")
def acos(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the angle from 0 to pi whose cosine is x.

    >>> lw.acos(np.float32([-1, 1])).round(4)
    array([3.1416, 0.    ], dtype=float32)
    """
    return combine({"x": x}, _acos, None, dtype, quantization)


@operator(types="any, quantized")
def atan(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the angle from -pi / 2 to pi / 2 whose tangent is x.

    >>> lw.atan(np.float32([0, 1])).round(4)
    array([0.    , 0.7854], dtype=float32)
    """
    return combine({"x": x}, _atan, None, dtype, quantization)


@operator(types="any, quantized")
def sinh(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return (e**x - e**-x) / 2.

    >>> lw.sinh(np.float32([0, 1])).round(4)
    array([0.    , 1.1752], dtype=float32)
    """
    return combine({"x": x}, _sinh, None, dtype, quantization)


@operator(types="any, quantized")
def cosh(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return (e**x + e**-x) / 2.

    >>> lw.cosh(np.float32([0, 1])).round(4)
    array([1.    , 1.5431], dtype=float32)
    """
    return combine({"x": x}, _cosh, None, dtype, quantization)


@operator(types="any, quantized")
def asinh(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the number whose `sinh` is x.

    >>> lw.asinh(np.float32([0, 1])).round(4)
    array([0.    , 0.8814], dtype=float32)
    """
    return combine({"x": x}, _asinh, None, dtype, quantization)


@operator(types="any, quantized")
def acosh(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the non-negative number whose `cosh` is x.

    >>> lw.acosh(np.float32([1, 2])).round(4)
    array([0.   , 1.317], dtype=float32)
    """
    return combine({"x": x}, _acosh, None, dtype, quantization)


@operator(types="any, quantized")
def atanh(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the number whose `tanh` is x.

    >>> lw.atanh(np.float32([0, 0.5])).round(4)
    array([0.    , 0.5493], dtype=float32)
    """
    return combine({"x": x}, _atanh, None, dtype, quantization)
