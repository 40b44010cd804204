"""What the normalizing operators share: sums along axes, channels, and the result's type."""

import math
from collections.abc import Sequence
from typing import Any

from lanewise.core.dtypes import DType, as_dtype, f32
from lanewise.core.errors import invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.primitives import elementwise, indexed, literal, reduce
from lanewise.lang import Value
from lanewise.ops.checks import require_float, require_shape
from lanewise.ops.quantized import converted, require_no_quantization, stored_as
from lanewise.ops.reducers import FloatSum


def summed(x: Array, axes: Sequence[int], squares: bool = False) -> Array:
    """The sum of floats, or of their squares. The axes are kept."""
    return reduce(x, axes, FloatSum(x.dtype, squares), FloatSum.value, keepdims=True)


def averaged(x: Array, axes: Sequence[int], squares: bool = False) -> Array:
    count = literal(math.prod(x.shape[axis] for axis in axes), x.dtype)
    return elementwise(Value.__truediv__, summed(x, axes, squares), count)


def channel_axis(x: Array, layout: str) -> int:
    """Where the channels of `x` are. It may have any number of spatial axes."""
    require_choice("layout", layout, ("NHWC", "NCHW", "NWC", "NCW", "NDHWC", "NCDHW"))
    axis = x.ndim - 1 if layout.endswith("C") else 1
    if not 0 <= axis < x.ndim:
        raise invalid("x", f"has shape {x.shape}", f"an axis of channels, as in {layout}")
    return axis


def per_channel(argument: str, given: Array | None, x: Array, axis: int, default: int = 0) -> Array:
    """One float, or one for each index of `axis`, ready to be combined with the values of `x`."""
    work = real_type(x)
    if given is None:
        return literal(default, work)
    require_float(argument, given)
    if given.ndim:
        require_shape(argument, given, (x.shape[axis],))
        given = indexed(given, (..., *[None] * (x.ndim - 1 - axis)))
    return converted(given, work)


def real_type(x: Array) -> DType:
    return f32 if x.quantization else x.dtype.arithmetic


def require_real(argument: str, x: Array) -> None:
    if x.quantization is None and not x.dtype.is_float:
        raise invalid(argument, f"has type {x.dtype}", "floats, or a quantized Tensor")


def stored(result: Array, x: Array, dtype: Any, quantization: Any) -> Array:
    """The real `result` of an operator on `x`, as its caller asks to have it."""
    if x.quantization is None:
        require_no_quantization(quantization)
        if dtype is not None and not as_dtype(dtype).is_float:
            raise invalid("dtype", f"is {as_dtype(dtype)}", "a float type")
    return stored_as(result, x, dtype, quantization)
