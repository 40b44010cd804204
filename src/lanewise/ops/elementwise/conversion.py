"""Conversions between element types, and to and from quantized values."""

from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, as_dtype
from lanewise.core.errors import as_integer, invalid
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import Value
from lanewise.ops.integers import saturating_shift
from lanewise.ops.promotion import wraps
from lanewise.ops.quantized import converted, quantized, real


def _cast(v: Value, dtype: DType, wrap: bool) -> Value:
    return lang.convert(v, dtype) if wrap and not v.dtype.is_float else lang.saturate(v, dtype)


@operator(acl="Cast", types="any, quantized")
def cast(x: Array, dtype: Any, *, overflow: str = "saturate") -> Array:
    """Return the stored values as `dtype`. Integers saturate, unless `overflow="wrap"`.

    A float that becomes an integer is truncated and always saturates; NaN gives 0. Quantization
    is dropped, not applied: `dequantize` gives the real values.

    >>> lw.cast(np.float32([-1, 2.9, 300]), "uint8")
    array([  0,   2, 255], dtype=uint8)
    """
    wanted, wrap = as_dtype(dtype), wraps(overflow)
    return elementwise(lambda v: _cast(v, wanted, wrap), x)


@operator(acl="DepthConvertLayer", types="any, quantized")
def depth_convert(x: Array, dtype: Any, shift: int = 0, *, overflow: str = "saturate") -> Array:
    """`cast` with a shift: x << shift to a wider integer type, and x >> shift to a narrower one.

    >>> lw.depth_convert(np.uint16([0x1234, 0x0123]), "uint8", shift=4)
    array([255,  18], dtype=uint8)
    """
    wanted, wrap, shift = as_dtype(dtype), wraps(overflow), as_integer("shift", shift, 0)
    resizes = x.dtype.is_integer and wanted.is_integer and x.dtype.bits != wanted.bits
    most = max(x.dtype.bits, wanted.bits) - 1 if resizes else 0
    if shift > most:
        raise invalid("shift", f"is {shift}", f"at most {most}, from {x.dtype} to {wanted}")
    if shift == 0:
        return elementwise(lambda v: _cast(v, wanted, wrap), x)
    if wanted.bits < x.dtype.bits:
        return elementwise(lambda v, n: _cast(v >> n, wanted, wrap), x, literal(shift, x.dtype))

    def raised(v: Value, n: Value) -> Value:
        v = _cast(v, wanted, wrap)
        always_fits = x.dtype.highest << shift <= wanted.highest
        return v << n if wrap or always_fits else saturating_shift(v, n)

    return elementwise(raised, x, literal(shift, wanted))


@operator(acl="QuantizationLayer", types="numbers, quantized")
def quantize(x: Array, quantization: Quantization, dtype: Any = None) -> Array:
    """Return saturate(round(x / scale) + zero_point), in float32 and with halves to even.

    `dtype` is uint8 by default. A quantized `x` is requantized, and by default keeps its type.

    >>> lw.quantize(np.float32([0.25, 0.75, -99]), lw.Quantization(0.5, 10)).numpy()
    array([10, 12,  0], dtype=uint8)
    """
    if quantization is None:
        raise invalid("quantization", "is None", "an lw.Quantization")
    default = x.dtype if x.quantization else "uint8"
    wanted = as_dtype(default if dtype is None else dtype)
    return quantized(real(x), wanted, quantization, divide=True)


@operator(acl="DequantizationLayer", types="quantized")
def dequantize(x: Array, dtype: Any = "float32") -> Array:
    """Return (x - zero_point) * scale, computed in float32.

    >>> lw.dequantize(lw.Tensor(np.uint8([10, 13]), lw.Quantization(0.5, 10))).numpy()
    array([0. , 1.5], dtype=float32)
    """
    if x.quantization is None:
        raise invalid("x", "is not quantized", "an lw.Tensor with a quantization")
    if not (wanted := as_dtype(dtype)).is_float:
        raise invalid("dtype", f"is {wanted}", "a float type")
    return converted(real(x), wanted)
