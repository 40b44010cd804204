"""What reductions share: the axes, and sums of floats, integers and quantized values."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.core.dtypes import DType, as_dtype, boolean, f32, i64, integer, u8
from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization
from lanewise.core.shapes import as_axes
from lanewise.graph.array import Array
from lanewise.graph.primitives import elementwise, literal, reduce
from lanewise.lang import Value, convert
from lanewise.ops.checks import as_flag
from lanewise.ops.quantized import converted, real
from lanewise.ops.reductions import reducers

Axes = int | Sequence[int] | None


class Along:
    """An array and the axes to reduce it along."""

    def __init__(self, x: Array, axis: Any, keepdims: Any) -> None:
        self.axes, self.keepdims = as_axes(axis, x.ndim), as_flag("keepdims", keepdims)
        self.given, self.stored = x, converted(x, u8 if x.dtype is boolean else x.dtype.arithmetic)
        self.count = math.prod(x.shape[axis] for axis in self.axes)
        self.is_per_channel = x.quantization is not None and x.quantization.axis is not None

    def reduce(
        self, x: Array, kind: Any, *options: Any, finish: Callable[..., Value] | None = None
    ) -> Array:
        """With a reducer of the class `kind`. By default the result is its total's first part."""
        reducer = kind(x.dtype, *options)
        return reduce(x, self.axes, reducer, finish or (lambda *total: total[0]), self.keepdims)

    def float_sum(self, x: Array, squares: bool = False) -> Array:
        return self.reduce(x, reducers.FloatSum, squares, finish=reducers.FloatSum.value)

    def integer_sum(self, finish: Callable[[Value, Value], Value] | None = None) -> Array:
        """The exact sum as int64. That of 64-bit integers is `finish(high, low)`, of its halves."""
        x = self.stored
        if x.dtype.bits < 64 or finish is None:
            return self.reduce(x, reducers.NarrowSum if x.dtype.bits < 32 else reducers.WideSum)
        return self.reduce(
            x, reducers.WideSum, finish=lambda *t: finish(*reducers.WideSum.halves(*t))
        )

    def real_sum(self) -> Array:
        """The sum of a quantized array's real values. Its integers are added exactly."""
        q = self.given.quantization
        if q is None or self.is_per_channel:
            return self.float_sum(real(self.given))
        offset, scale = literal(self.count * q.zero_point, i64), literal(q.scale, f32)
        return elementwise(
            lambda t, z, s: convert(t - z, f32) * s, self.integer_sum(), offset, scale
        )

    def kept_quantization(self) -> Quantization | None:
        """The input's, for a result that keeps its range. None if it varies along reduced axes."""
        q = self.given.quantization
        if q is None or q.axis is None:
            return q
        if q.axis in self.axes:
            return None
        return q.along(q.axis - (0 if self.keepdims else len([a for a in self.axes if a < q.axis])))

    def require_elements(self) -> None:
        if self.count == 0:
            raise invalid("x", f"has shape {self.given.shape}", f"elements along axes {self.axes}")


def total_type(x: Array, dtype: Any) -> DType:
    """That of a sum or a product of plain elements: `dtype`, or else NumPy's."""
    if dtype is None:
        return x.dtype if x.dtype.is_float else integer(8, signed=x.dtype.kind != "u")
    wanted = as_dtype(dtype)
    if wanted is boolean or (x.dtype.is_float and not wanted.is_float):
        expected = "a float type" if x.dtype.is_float else "a number type"
        raise invalid("dtype", f"is {wanted}", expected)
    return wanted


def summed(x: Array, axes: Sequence[int], squares: bool = False) -> Array:
    """The sum of floats, or of their squares. The axes are kept."""
    return reduce(
        x, axes, reducers.FloatSum(x.dtype, squares), reducers.FloatSum.value, keepdims=True
    )


def averaged(x: Array, axes: Sequence[int], squares: bool = False) -> Array:
    count = literal(math.prod(x.shape[axis] for axis in axes), x.dtype)
    return elementwise(Value.__truediv__, summed(x, axes, squares), count)
