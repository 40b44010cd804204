"""The tangent, the inverse trigonometric functions, and the hyperbolic ones and their inverses.

Integers give the smallest float type that holds them, as in NumPy, unless `dtype` is another.
"""

import math
from collections.abc import Iterable
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32, f64
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.lang import Value, select
from lanewise.ops.promotion import combine

# Of the series, for every digit: atan's up to tan(pi / 8), and asin's up to 1 / 2.
_TERMS, _SINE_TERMS = {f32: 9, f64: 20}, {f32: 9, f64: 23}
_HUGE = 2.0**30  # Beside its square, 1 does not count in any float type.


def _odd_series(t: Value, square: Value, factors: Iterable[float]) -> Value:
    """t, and then these multiples of its higher odd powers."""
    *rest, last = factors
    series = lang.constant(last, t.dtype)
    for factor in reversed(rest):
        series = lang.multiply_add(series, square, factor)
    return lang.multiply_add(series * square, t, t)


def _small_angle(v: Value) -> tuple[Value, Value]:
    """Whether |v| is over 1 / 2. Then acos |v|, whose half has a small sine, and else asin |v|."""
    size, terms = lang.absolute(v), range(1, _SINE_TERMS[v.dtype] + 1)
    is_far = size > 0.5
    square = select(is_far, (1 - size) * 0.5, v * v)
    sine = select(is_far, 2 * lang.sqrt(square), size)
    return is_far, _odd_series(
        sine, square, (math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in terms)
    )


def _half_exp(v: Value) -> Value:
    """e**v / 2, which is finite a little further than e**v."""
    root = lang.exp(v * 0.5)
    return root * 0.5 * root


def _asin(v: Value) -> Value:
    is_far, angle = _small_angle(v)
    return lang.copy_sign(select(is_far, math.pi / 2 - angle, angle), v)


def _acos(v: Value) -> Value:
    is_far, angle = _small_angle(v)
    far = select(v < 0, math.pi - angle, angle)
    return select(is_far, far, math.pi / 2 - lang.copy_sign(angle, v))


def _atan(v: Value) -> Value:
    size, terms = lang.absolute(v), range(1, _TERMS[v.dtype] + 1)
    is_steep = size > 1
    slope = select(is_steep, 1 / size, size)
    is_turned = slope > math.tan(math.pi / 8)
    t = select(is_turned, (slope - 1) / (slope + 1), slope)
    small = _odd_series(t, t * t, ((-1) ** n / (2 * n + 1) for n in terms))
    flat = select(is_turned, small + math.pi / 4, small)
    return lang.copy_sign(select(is_steep, math.pi / 2 - flat, flat), v)


def _sinh(v: Value) -> Value:
    size = lang.absolute(v)
    grown = lang.expm1(size)
    return lang.copy_sign(select(size > 40, _half_exp(size), (grown + grown / (grown + 1)) / 2), v)


def _cosh(v: Value) -> Value:
    half = _half_exp(lang.absolute(v))
    return half + 0.25 / half


def _area(size: Value, less_one: Value) -> Value:
    """log(1 + less_one), which for a huge `size` would overflow on its way to log(2 size)."""
    is_huge = size > _HUGE
    return lang.log1p(select(is_huge, size - 1, less_one)) + select(
        is_huge, lang.constant(math.log(2), size.dtype), 0
    )


def _asinh(v: Value) -> Value:
    size = lang.absolute(v)
    return lang.copy_sign(_area(size, size + v * v / (1 + lang.sqrt(1 + v * v))), v)


def _acosh(v: Value) -> Value:
    return select(v < 1, math.nan, _area(v, v - 1 + lang.sqrt((v - 1) * (v + 1))))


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
