"""Operators on single pixels. Each is one formula, and so fuses with its neighbours."""

import math
from functools import partial
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, f32, f64, i16, i32, integer, promote, unsigned
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import Value, bitcast, convert, select
from lanewise.lang.elementary.bits import nearest_multiple
from lanewise.ops.checks import (
    as_element,
    as_flag,
    as_real,
    as_threshold,
    require_rounding,
    require_shape,
)
from lanewise.ops.vision import polar
from lanewise.ops.vision.images import PIXEL_TYPES, require_image

_GRADIENT_TYPES = (i16, i32, f32)


@operator(acl="Threshold", types="uint8, uint16, int16, int32, float32")
def threshold(
    image: Array,
    threshold: float,
    *,
    upper: float | None = None,
    true_value: float | None = None,
    false_value: float = 0,
) -> Array:
    """Return `true_value` where x > threshold, or where threshold <= x <= upper if that is given.

    Other pixels, and NaN, get `false_value`. By default `true_value` is white: the highest
    integer of the image's type, or 1.0.

    >>> lw.threshold(np.uint8([[99, 100, 101]]), 100)
    array([[  0,   0, 255]], dtype=uint8)
    >>> lw.threshold(np.uint8([[99, 100, 101]]), 50, upper=100, true_value=1)
    array([[1, 1, 0]], dtype=uint8)
    """
    require_image("image", image, (*PIXEL_TYPES, i32))
    dtype = image.dtype
    white = 1 if dtype.is_float else dtype.highest
    yes = as_element("true_value", white if true_value is None else true_value, dtype)
    no = as_element("false_value", false_value, dtype)
    low = _as_bound("threshold", threshold, dtype)
    high = dtype.highest if upper is None else _as_bound("upper", upper, dtype)
    is_strict = upper is None and dtype.is_float
    if dtype.is_integer:  # The first and the last pixel value that pass.
        low = max(math.floor(low) + 1 if upper is None else math.ceil(low), dtype.lowest)
        high = min(math.floor(high), dtype.highest)
        if low > high:
            low, high, yes = 0, 0, no

    def choose(x: Value, low: Value, high: Value, yes: Value, no: Value) -> Value:
        passes = x > low if is_strict else x >= low
        return select(passes if upper is None else passes & (x <= high), yes, no)

    return elementwise(choose, image, *(literal(n, dtype) for n in (low, high, yes, no)))


def _as_bound(argument: str, value: Any, dtype: DType) -> float:
    """A number to compare with. For integers it is at most one beyond their range."""
    return float(min(max(as_threshold(argument, value), dtype.lowest - 1), dtype.highest + 1))


def _require_accumulator(image: Array, accumulator: Array, types: tuple[DType, ...]) -> None:
    require_image("image", image)
    holding = tuple(dtype for dtype in types if promote(dtype, image.dtype) is dtype)
    require_image("accumulator", accumulator, holding)
    require_shape("accumulator", accumulator, image.shape)


@operator(acl="Accumulate", types="uint8, uint16, int16, float32")
def accumulate(image: Array, accumulator: Array) -> Array:
    """Return accumulator + x in the accumulator's type, which saturates.

    The accumulator's type must hold every value of the image's, and may also be int32 or float64.
    As with the other accumulations, `out=accumulator` updates it in place.

    >>> lw.accumulate(np.uint8([[200, 200]]), np.int16([[100, 32700]]))
    array([[  300, 32767]], dtype=int16)
    """
    _require_accumulator(image, accumulator, (*PIXEL_TYPES, i32, f64))
    add = Value.__add__ if accumulator.dtype.is_float else lang.saturating_add
    return elementwise(lambda x, total: add(total, convert(x, total.dtype)), image, accumulator)


@operator(acl="AccumulateSquared", types="uint8, uint16, int16, float32")
def accumulate_squared(image: Array, accumulator: Array, shift: int = 0) -> Array:
    """Return accumulator + (x**2 >> shift) in the accumulator's type, which saturates.

    `shift` is 0 to 15. A float accumulator keeps the bits that are shifted out.

    >>> lw.accumulate_squared(np.uint8([[5, 255]]), np.int16([[100, 30000]]), shift=2)
    array([[  106, 32767]], dtype=int16)
    """
    _require_accumulator(image, accumulator, (*PIXEL_TYPES, i32, f64))
    if (shift := as_integer("shift", shift, 0)) > 15:
        raise invalid("shift", f"is {shift}", "0 to 15")
    if accumulator.dtype.is_float:
        return elementwise(_add_scaled, image, accumulator, literal(0.5**shift, accumulator.dtype))
    wide = integer(2 * image.dtype.itemsize, signed=False)
    return elementwise(_add_shifted, image, accumulator, literal(shift, wide))


def _add_scaled(x: Value, total: Value, scale: Value) -> Value:
    x = convert(x, total.dtype)
    return total + x * x * scale


def _add_shifted(x: Value, total: Value, shift: Value) -> Value:
    size, bits = convert(lang.absolute(x), shift.dtype), unsigned(total.dtype)
    # Counted from its type's lowest value, a total takes any unsigned term without widening.
    lowest = lang.constant(total.dtype.lowest, total.dtype)
    height = bitcast(total ^ lowest, bits)
    height = lang.saturating_add(height, lang.saturate(size * size >> shift, bits))
    return bitcast(height, total.dtype) ^ lowest


@operator(acl="AccumulateWeighted", types="uint8, uint16, int16, float32")
def accumulate_weighted(
    image: Array, accumulator: Array, alpha: float, *, rounding: str = "nearest"
) -> Array:
    """Return (1 - alpha) * accumulator + alpha * x in the accumulator's type: a running average.

    `alpha` is 0 to 1. Integers are computed in float32; `rounding="toward_zero"` is ACL's.

    >>> lw.accumulate_weighted(np.uint8([[255, 0]]), np.uint8([[0, 100]]), 0.25)
    array([[64, 75]], dtype=uint8)
    """
    _require_accumulator(image, accumulator, (*PIXEL_TYPES, f64))
    require_rounding(rounding)
    if not 0 <= (alpha := as_real("alpha", alpha)) <= 1:
        raise invalid("alpha", f"is {alpha}", "0 to 1")
    work = promote(accumulator.dtype, f32)

    def blend(x: Value, total: Value, alpha: Value, rest: Value) -> Value:
        new, old = convert(x, work), convert(total, work)
        if total.dtype.is_float:
            return rest * old + alpha * new
        mixed = old + alpha * (new - old)  # This stays between the two, however it is rounded.
        return convert(
            nearest_multiple(mixed, 1)[1] if rounding == "nearest" else mixed, total.dtype
        )

    return elementwise(blend, image, accumulator, literal(alpha, work), literal(1 - alpha, work))


def _require_gradient(dx: Array, dy: Array) -> None:
    require_image("dx", dx, _GRADIENT_TYPES)
    require_image("dy", dy, (dx.dtype,))
    require_shape("dy", dy, dx.shape)


@operator(acl="Magnitude", types="int16, int32, float32")
def magnitude(dx: Array, dy: Array, norm: str = "l2") -> Array:
    """Return sqrt(dx**2 + dy**2), or |dx| + |dy| for "l1". Integers round to nearest and saturate.

    In float32, the squares overflow to infinity from about 1e19.

    >>> lw.magnitude(np.int16([[3, -1, 30000]]), np.int16([[-4, 1, 30000]]))
    array([[    5,     1, 32767]], dtype=int16)
    """
    _require_gradient(dx, dy)
    require_choice("norm", norm, ("l1", "l2"))
    return elementwise(polar.l1_norm if norm == "l1" else polar.l2_norm, dx, dy)


@operator(acl="Phase", types="int16, int32, float32")
def phase(dx: Array, dy: Array, *, signed: bool = True, degrees: bool = False) -> Array:
    """Return the angle atan2(dy, dx), from 0 to a full turn. A zero gradient gives 0.

    With `signed=False` a negative angle gains only half a turn, so opposite gradients are alike.
    Floats give radians, or `degrees`. Integers give ACL's bytes: the nearest of 256 steps around
    the circle, or with `signed=False` the nearest degree from 0 to 180.

    >>> lw.phase(np.int16([[5, 0, -5]]), np.int16([[5, -9, -5]]))
    array([[ 32, 192, 160]], dtype=uint8)
    >>> lw.phase(np.float32([[0, -2]]), np.float32([[-9, 0]]), degrees=True)
    array([[270., 180.]], dtype=float32)
    """
    _require_gradient(dx, dy)
    signed, degrees = as_flag("signed", signed), as_flag("degrees", degrees)
    if dx.dtype.is_float:
        turn = 360 if degrees else math.tau
        return elementwise(partial(polar.angle, turn=turn, signed=signed), dx, dy)
    if signed and degrees:
        raise invalid("degrees", "is True for integers", "float32, since a byte cannot hold 360")
    return elementwise(partial(polar.phase_byte, signed=signed), dx, dy)
