"""Checks of the arguments that several operators have."""

import math
from numbers import Real
from typing import Any

import numpy as np

from lanewise.core import shapes
from lanewise.core.dtypes import DType, as_dtype, u64
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.core.extents import Extent
from lanewise.core.shapes import as_extent
from lanewise.graph.array import Array


def require_rank(argument: str, x: Array, *ranks: int) -> None:
    if x.ndim not in ranks:
        raise invalid(argument, f"has shape {x.shape}", " or ".join(map(str, ranks)) + " axes")


def require_axes(argument: str, x: Array, fewest: int) -> None:
    if x.ndim < fewest:
        raise invalid(argument, f"has shape {x.shape}", f"at least {fewest} axes")


def require_shape(argument: str, x: Array, shape: tuple[int, ...]) -> None:
    if x.shape != shape:
        raise invalid(argument, f"has shape {x.shape}", f"shape {shape}")


def require_broadcasts_to(argument: str, x: Array, shape: tuple[int, ...]) -> None:
    if shapes.broadcast(shape, x.shape) != shape:
        raise invalid(argument, f"has shape {x.shape}", f"one that broadcasts to {shape}")


def require_float(argument: str, x: Array) -> None:
    if not x.dtype.is_float:
        raise invalid(argument, f"has type {x.dtype}", "float16, bfloat16, float32 or float64")


def require_real(argument: str, x: Array) -> None:
    if x.quantization is None and not x.dtype.is_float:
        raise invalid(argument, f"has type {x.dtype}", "floats, or a quantized Tensor")


def require_plain(argument: str, x: Array) -> None:
    if x.quantization is not None:
        raise invalid(argument, "is quantized", "a plain array, such as lw.dequantize gives")


def require_indices(argument: str, x: Array) -> None:
    require_plain(argument, x)
    if not x.dtype.is_integer:
        raise invalid(argument, f"has type {x.dtype}", "integers")


def require_rounding(rounding: Any) -> None:
    require_choice("rounding", rounding, ("nearest", "toward_zero"))


def refuse_uint64(dtype: Any) -> None:
    """For totals that are kept in int64 and may pass its top: saturating would stop there."""
    if dtype is not None and as_dtype(dtype) is u64:
        raise invalid("dtype", "is uint64 for signed elements", 'int64, or overflow="wrap"')


def require_countable(argument: str, count: int, what: str, dtype: DType) -> None:
    """For operators that give positions or counts in a type narrower than 64 bits."""
    if count > dtype.highest:
        expected = f"at most {dtype.highest}, since they are counted in {dtype}"
        raise invalid(argument, f"has {count} {what}", expected)


def as_flag(argument: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer) or value not in (0, 1):
        raise invalid(argument, f"is {value!r}", "True or False")
    return bool(value)


def as_real(argument: str, value: Any) -> float:
    if not isinstance(value, Real | Extent):
        raise invalid(argument, f"is {value!r}", "a number")
    return _as_float(argument, value)


def _as_float(argument: str, value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        raise invalid(argument, f"is {value!r}", "a number that a float can hold") from None


def as_threshold(argument: str, value: Any) -> float:
    """A number to compare with. It may be infinite."""
    if math.isnan(number := as_real(argument, value)):
        raise invalid(argument, "is NaN", "a number")
    return number


def least_above(argument: str, threshold: Any, dtype: DType) -> float:
    """The lowest float of `dtype` that exceeds a threshold."""
    with np.errstate(over="ignore"):
        return float(np.nextafter(dtype.dtype.type(as_threshold(argument, threshold)), np.inf))


def as_non_negative(argument: str, value: Any) -> float:
    if not (number := as_real(argument, value)) >= 0:
        raise invalid(argument, f"is {value!r}", "a number that is not negative")
    return number


def as_positive(argument: str, value: Any) -> float:
    if not 0 < (number := as_real(argument, value)) < math.inf:
        raise invalid(argument, f"is {value!r}", "a positive, finite number")
    return number


def as_positives(argument: str, values: Any, count: int | None = None) -> list[float]:
    """`count` numbers, or any number of them. A single one serves for all."""
    listed = values if isinstance(values, tuple | list) else [values] * (count or 1)
    if count not in (None, len(listed)):
        raise invalid(argument, f"is {values!r}", f"a positive number, or {count} of them")
    return [as_positive(argument, value) for value in listed]


def as_sizes(argument: str, value: Any, count: int, minimum: int = 1) -> tuple[int, ...]:
    """One integer for each of `count` axes. A single one serves for all."""
    listed = value if isinstance(value, tuple | list) else [value] * count
    if len(listed) != count:
        raise invalid(argument, f"is {value!r}", f"an integer, or {count} of them")
    return tuple(as_integer(argument, size, minimum) for size in listed)


def as_shape(argument: str, value: Any) -> tuple[int, ...]:
    """Extents, which may be symbolic. A single one needs no tuple."""
    listed = value if isinstance(value, tuple | list) else [value]
    extents = tuple(as_extent(argument, extent) for extent in listed)
    if any(extent < 0 for extent in extents):
        raise invalid(argument, f"is {value!r}", "no negative number")
    return extents


def as_image_size(argument: str, shape: Any) -> tuple[int, int]:
    if not isinstance(shape, tuple | list) or len(shape) != 2:
        raise invalid(argument, f"is {shape!r}", "(height, width)")
    height, width = (as_extent(argument, n) for n in shape)
    if height < 0 or width < 0:
        raise invalid(argument, f"is {shape!r}", "no negative size")
    return height, width


def as_element(argument: str, value: Any, dtype: DType) -> Any:
    """Return a number that `dtype` can hold. Only a float type may round it."""
    number: Any
    if isinstance(value, Extent | np.bool_):
        number = value
    elif not isinstance(value, Real) and getattr(value, "dtype", None) != dtype:
        raise invalid(argument, f"is {value!r}", "a number")
    elif dtype.is_float:
        return _as_float(argument, value)
    else:
        number = int(value) if isinstance(value, int) or float(value).is_integer() else None
    if number is None or not dtype.lowest <= number <= dtype.highest:
        expected = f"a whole number from {dtype.lowest} to {dtype.highest}, which {dtype} holds"
        raise invalid(argument, f"is {value!r}", expected)
    return number
