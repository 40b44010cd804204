"""Sums, products and means along any axes."""

from collections.abc import Callable
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, as_dtype, boolean, f64, i16, i64, integer, promote
from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import Value, convert, select
from lanewise.ops.checks import refuse_uint64, require_rounding
from lanewise.ops.promotion import wraps
from lanewise.ops.quantized import converted, real, require_no_quantization, stored_as
from lanewise.ops.reductions import reducers
from lanewise.ops.reductions.along import Along, Axes, total_type


def _accumulate(
    along: Along,
    floats: Callable[[Array], Array],
    integers: Callable[[bool], Array],
    dtype: Any,
    overflow: Any,
    quantization: Any,
) -> Array:
    """The types of a sum or a product. Integers give 64 bits, and `dtype` may narrow or widen."""
    x, wrap = along.given, wraps(overflow)
    if x.quantization is not None:
        return stored_as(floats(real(x)), x, dtype, quantization)
    require_no_quantization(quantization)
    wanted = total_type(x, dtype)
    if wanted.is_float:
        return converted(floats(converted(x, _float_for(x.dtype, wanted))), wanted)
    return elementwise(lambda t: (convert if wrap else lang.saturate)(t, wanted), integers(wrap))


def _float_for(given: DType, wanted: DType) -> DType:
    return (promote(given, wanted) if given.is_float else wanted).arithmetic


def _saturated(high: Value, low: Value) -> Value:
    half = integer(4, high.dtype.is_signed)
    limit = select(high < 0, lang.constant(high.dtype.lowest, high.dtype), high.dtype.highest)
    fits = (high >= half.lowest) & (high <= half.highest)
    return select(fits, high << 32 | lang.bitcast(low, high.dtype), limit)


@operator(acl="ReductionOperation", types="any, quantized")
def sum(
    x: Array,
    axis: Axes = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    overflow: str = "saturate",
    quantization: Quantization | None = None,
) -> Array:
    """Add the elements along `axis`, by default all. Integers widen to 64 bits, as in NumPy.

    An integer total that `dtype` cannot hold saturates, unless `overflow="wrap"`. A quantized `x`
    needs the result's `quantization`, or a float `dtype`.

    >>> lw.sum(np.uint8([[200, 100], [1, 2]]), axis=1)
    array([300,   3], dtype=uint64)
    """
    along = Along(x, axis, keepdims)

    def floats(values: Array) -> Array:
        return along.real_sum() if x.quantization else along.float_sum(values)

    def integers(wrap: bool) -> Array:
        if x.dtype is i64 and not wrap:
            refuse_uint64(dtype)
        return along.integer_sum(None if wrap else _saturated)

    return _accumulate(along, floats, integers, dtype, overflow, quantization)


@operator(acl="ReductionOperation", types="any, quantized")
def sum_squares(
    x: Array,
    axis: Axes = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    overflow: str = "saturate",
    quantization: Quantization | None = None,
) -> Array:
    """Add the squares of the elements along `axis`. The types are those of `sum`.

    >>> lw.sum_squares(np.int8([[3, -4], [100, 100]]), axis=1)
    array([   25, 20000])
    """
    along = Along(x, axis, keepdims)

    def integers(wrap: bool) -> Array:
        if x.dtype.bits == 8:
            return along.reduce(along.stored, reducers.NarrowSum, True)
        if x.dtype is i16:
            return along.reduce(along.stored, reducers.WordSquares)
        if x.dtype.bits == 32 and not wrap:
            return along.reduce(along.stored, reducers.EstimatedSquares)
        return along.reduce(along.stored, reducers.WideSquares, wrap)

    return _accumulate(
        along, lambda v: along.float_sum(v, True), integers, dtype, overflow, quantization
    )


@operator(acl="ReductionOperation", types="any, quantized")
def prod(
    x: Array,
    axis: Axes = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    overflow: str = "saturate",
    quantization: Quantization | None = None,
) -> Array:
    """Multiply the elements along `axis`. The types are those of `sum`.

    >>> lw.prod(np.float32([[2, 3], [4, 0.5]]), axis=0)
    array([8. , 1.5], dtype=float32)
    """
    along = Along(x, axis, keepdims)

    def integers(wrap: bool) -> Array:
        if x.dtype.kind == "i" and not wrap:
            refuse_uint64(dtype)
        finish = None if wrap else reducers.IntegerProduct.value
        return along.reduce(along.stored, reducers.IntegerProduct, finish=finish)

    return _accumulate(
        along, lambda v: along.reduce(v, reducers.Product), integers, dtype, overflow, quantization
    )


@operator(acl="ReduceMean, ReductionOperation", types="any, quantized")
def mean(
    x: Array,
    axis: Axes = None,
    *,
    dtype: Any = None,
    keepdims: bool = False,
    rounding: str = "nearest",
    quantization: Quantization | None = None,
) -> Array:
    """Average the elements along `axis`. Integers give float64, as in NumPy.

    A quantized input keeps its quantization. That result, or one of an integer `dtype`, is
    rounded to nearest (halves to even), or truncated with `rounding="toward_zero"`.

    >>> lw.mean(np.uint8([[1, 2], [3, 7]]), axis=1)
    array([1.5, 5. ])
    """
    require_rounding(rounding)
    along = Along(x, axis, keepdims)
    default = x.dtype if x.dtype.is_float or x.quantization else f64
    wanted, kept = default if dtype is None else as_dtype(dtype), along.kept_quantization()

    def divided(total: Array) -> Array:
        return elementwise(Value.__truediv__, total, literal(along.count, total.dtype))

    if x.quantization is None:
        require_no_quantization(quantization)
    elif wanted is not x.dtype or kept is None or quantization not in (None, kept):
        return stored_as(divided(along.real_sum()), x, dtype, quantization)
    if wanted.is_float:
        work = _float_for(x.dtype, wanted)
        if x.dtype.is_float:
            return converted(divided(along.float_sum(converted(x, work))), wanted)
        exact = along.integer_sum(
            lambda high, low: convert(high, work) * 2.0**32 + convert(low, work)
        )
        return converted(divided(converted(exact, work)), wanted)
    if x.dtype.is_float or x.dtype.bits == 64 or wanted is boolean:
        raise invalid("dtype", f"is {wanted}", f"a float type, for the mean of {x.dtype}")
    along.require_elements()

    def quotient(total: Value, count: Value) -> Value:
        count = lang.at_least(count, 1)
        whole = total / count
        if rounding == "nearest":
            twice = lang.bitcast(lang.absolute(total - whole * count), i64) * 2
            whole += select(twice + (whole & 1) > count, select(total < 0, -1, 1), 0)
        return lang.saturate(whole, wanted)

    return Array(elementwise(quotient, along.integer_sum(), literal(along.count, i64)).node, kept)
