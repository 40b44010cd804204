"""Elementary functions of one array.

Integers give the smallest float type that holds them, as in NumPy, unless `dtype` is another.
"""

from typing import Any

from lanewise import lang
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.ops.promotion import combine
from lanewise.ops.quantized import unit_quantization


@operator(acl="ExpLayer", types="any, quantized")
def exp(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return e**x.

    >>> lw.exp(np.float32([0, 1])).round(4)
    array([1.    , 2.7183], dtype=float32)
    """
    return combine({"x": x}, lang.exp, None, dtype, quantization)


@operator(acl="LogLayer", types="any, quantized")
def log(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the natural logarithm of x.

    >>> lw.log(np.float32([1, 10, 0])).round(4)
    array([0.    , 2.3026,   -inf], dtype=float32)
    """
    return combine({"x": x}, lang.log, None, dtype, quantization)


@operator(acl="ActivationLayer", types="any, quantized")
def sqrt(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return x**0.5, correctly rounded.

    >>> lw.sqrt(np.float32([4, 0.25]))
    array([2. , 0.5], dtype=float32)
    """
    return combine({"x": x}, lang.sqrt, None, dtype, quantization)


@operator(acl="RsqrtLayer", types="any, quantized")
def rsqrt(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return 1 / sqrt(x).

    >>> lw.rsqrt(np.float32([4, 0.25]))
    array([0.5, 2. ], dtype=float32)
    """
    return combine({"x": x}, lambda v: 1 / lang.sqrt(v), None, dtype, quantization)


@operator(acl="SinLayer", types="any, quantized")
def sin(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the sine of x, an angle of any size in radians.

    >>> lw.sin(np.float32([0, 1, 1e30])).round(4)
    array([ 0.    ,  0.8415, -0.7912], dtype=float32)
    """
    return combine({"x": x}, lang.sin, None, dtype, quantization)


@operator(types="any, quantized")
def cos(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return the cosine of x, an angle of any size in radians.

    >>> lw.cos(np.float32([0, 1])).round(4)
    array([1.    , 0.5403], dtype=float32)
    """
    return combine({"x": x}, lang.cos, None, dtype, quantization)


@operator(acl="ActivationLayer", types="any, quantized")
def tanh(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return (e**2x - 1) / (e**2x + 1). A quantized result spans [-1, 1] by default.

    >>> lw.tanh(np.float32([0, 1, -50])).round(4)
    array([ 0.    ,  0.7616, -1.    ], dtype=float32)
    """
    quantization = unit_quantization(x, dtype, quantization, signed=True)
    return combine({"x": x}, lang.tanh, None, dtype, quantization)


@operator(types="any, quantized")
def erf(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return 2 / sqrt(pi) times the integral of e**(-t * t) from 0 to x.

    >>> lw.erf(np.float32([0, 1, -50])).round(4)
    array([ 0.    ,  0.8427, -1.    ], dtype=float32)
    """
    return combine({"x": x}, lang.erf, None, dtype, quantization)


@operator(types="any, quantized")
def expm1(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return e**x - 1, without losing digits where x is near 0.

    >>> lw.expm1(np.float32([0, 1])).round(4)
    array([0.    , 1.7183], dtype=float32)
    """
    return combine({"x": x}, lambda v: lang.copy_sign(lang.expm1(v), v), None, dtype, quantization)


@operator(types="any, quantized")
def log1p(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return log(1 + x), without losing digits where x is near 0.

    >>> lw.log1p(np.float32([0, 1])).round(4)
    array([0.    , 0.6931], dtype=float32)
    """
    return combine({"x": x}, lambda v: lang.copy_sign(lang.log1p(v), v), None, dtype, quantization)
