"""Conversions between element types, and to and from quantized values."""

from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, as_dtype
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise
from lanewise.lang import Value
from lanewise.ops.promotion import wraps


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
