"""Operators that make an array from numbers alone. With `device=` they give a Tensor there."""

import math
from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, as_dtype, f64, i64, unsigned
from lanewise.core.errors import invalid
from lanewise.core.extents import Extent
from lanewise.core.quantization import Quantization, fitted
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import coordinates, elementwise, literal
from lanewise.graph.trace import as_array
from lanewise.ops.checks import as_element, as_real, as_shape
from lanewise.ops.promotion import repeated
from lanewise.ops.quantized import converted

_MOST_ELEMENTS = 2**62


@operator(acl="Fill", types="any, quantized")
def full(
    shape: Sequence[int] | int,
    fill_value: Any,
    dtype: Any = None,
    *,
    quantization: Quantization | None = None,
) -> Array:
    """Return an array whose every element is the stored value `fill_value`.

    >>> lw.full((2, 2), 7, "uint8").tolist()
    [[7, 7], [7, 7]]
    """
    extents = as_shape("shape", shape)
    wanted = as_array(fill_value, "fill_value").dtype if dtype is None else as_dtype(dtype)
    value = literal(as_element("fill_value", fill_value, wanted), wanted)
    filled = repeated(value, extents)
    return Array(filled.node, fitted(quantization, extents, wanted))


@operator(acl="Range", types="numbers")
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Array:
    """Return start + i * step for i = 0, 1, ... while that is short of `stop`.

    `arange(n)` counts from 0 to n - 1. The type is int64 by default, or float64 if any number is a
    float.

    >>> lw.arange(1, 2, 0.25, "float32")
    array([1.  , 1.25, 1.5 , 1.75], dtype=float32)
    """
    given = {"start": 0, "stop": start} if stop is None else {"start": start, "stop": stop}
    start, stop, step = (_as_number(*item) for item in (given | {"step": step}).items())
    if step == 0:
        raise invalid("step", "is 0", "any other number")
    is_whole = not any(isinstance(number, float) for number in (start, stop, step))
    count = max(-((start - stop) // step) if is_whole else (stop - start) / step, 0)
    if count > _MOST_ELEMENTS:
        raise invalid("stop", f"is {count} steps away", "a number of elements that memory can hold")
    length = count if is_whole else math.ceil(count)
    wanted = (i64 if is_whole else f64) if dtype is None else as_dtype(dtype)
    if wanted.is_float:
        return _floats(start, step, length, wanted)
    if not wanted.is_integer:
        raise invalid("dtype", f"is {wanted}", "a type of numbers")
    return _integers(start, step, length, wanted)


def _as_number(argument: str, value: Any) -> Any:
    if isinstance(value, Extent):
        return value
    if not math.isfinite(real := as_real(argument, value)):
        raise invalid(argument, f"is {value}", "a finite number")
    return int(value) if hasattr(value, "__index__") else real


def _floats(start: Any, step: Any, length: int, dtype: DType) -> Array:
    work, counts = dtype.arithmetic, coordinates(length)
    numbers = literal(start, work), literal(step, work)
    return converted(
        elementwise(lambda i, a, d: a + lang.convert(i, work) * d, counts, *numbers), dtype
    )


def _integers(start: Any, step: Any, length: int, dtype: DType) -> Array:
    """Unsigned arithmetic wraps, which is exact wherever the result fits."""
    if step % 1:
        raise invalid("step", f"is {step}", f"a whole number, for {dtype}")
    start, step = as_element("start", start, dtype), int(step) if isinstance(step, float) else step
    if length > 0 and not dtype.lowest <= (last := start + (length - 1) * step) <= dtype.highest:
        raise invalid("stop", f"lets the values reach {last}", f"values that {dtype} holds")
    work = unsigned(dtype)
    numbers = (literal(number % (1 << work.bits), work) for number in (start, step))
    return elementwise(
        lambda i, a, d: lang.bitcast(a + i * d, dtype), coordinates(length, work), *numbers
    )
