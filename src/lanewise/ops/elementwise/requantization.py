"""The output stage of integer kernels, which scales 32-bit sums down to a narrow type."""

import math
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import DType, as_dtype, f32, i16, i32
from lanewise.core.errors import invalid, require_choice
from lanewise.core.quantization import Quantization, fitted
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.graph.primitives import constant, elementwise, literal
from lanewise.lang import Value, convert
from lanewise.ops.checks import as_element
from lanewise.ops.integers import saturating_shift, widened
from lanewise.ops.promotion import require_broadcast
from lanewise.ops.quantized import converted


def split_multiplier(real: float) -> tuple[int, int]:
    """The multiplier and shift of `fixed_point` for a scale: real = multiplier * 2**(-31 - shift).

    The multiplier is from 2**30 to 2**31 - 1, or 0 if every int32 would be scaled to 0.
    """
    if not 0 <= real < 2**30:
        raise invalid("multiplier", f"is {real}", "a scale from 0 to under 2**30")
    fraction, exponent = math.frexp(real)
    multiplier = math.floor(fraction * 2**31 + 0.5)
    if multiplier == 2**31:
        multiplier, exponent = multiplier // 2, exponent + 1
    return (multiplier, -exponent) if exponent >= -31 else (0, 0)


def fixed_point(v: Value, multiplier: Value, shift: Value, may_grow: bool = True) -> Value:
    """v * multiplier * 2**(-31 - shift) in int32, with the two roundings of ACL and TFLite.

    The product is rounded to 32 bits with halves up, and then shifted with halves away from 0.
    `multiplier` is not negative. `shift` is from -31 to 31; where none is negative,
    `may_grow=False` saves the steps for that.
    """
    if may_grow:
        v, shift = saturating_shift(v, lang.at_least(-shift, 0)), lang.at_least(shift, 0)
    return lang.shift_nearest(lang.multiply_fraction(v, multiplier), shift)


def per_channel(values: Any, dtype: DType) -> Array:
    """One number, or one for each index of the last axis."""
    array = np.array(values, dtype.dtype)
    return constant(array) if array.ndim else literal(array.item(), dtype)


def rescaled(x: Array, scale: Any, dtype: DType = i16, zero: int = 0) -> Array:
    """The int32 `x` times one real scale, or one for each last index, in fixed point."""
    multipliers, shifts = np.vectorize(split_multiplier, [int, int])(np.float64(scale))
    may_grow, leaves_room = bool(np.any(shifts < 0)), bool(np.all(shifts > 0))

    def scaled(v: Value, multiplier: Value, shift: Value, offset: Value) -> Value:
        steps = fixed_point(v, multiplier, shift, may_grow)
        if leaves_room:  # The offset cannot overflow.
            return lang.saturate(steps + offset, dtype)
        inside = lang.clamp(steps, dtype.lowest - offset, dtype.highest - offset)
        return convert(inside + offset, dtype)

    numbers = per_channel(multipliers, i32), per_channel(shifts, i32), literal(zero, i32)
    return elementwise(scaled, x, *numbers)


def _by_fixed_point(v: Value, multiplier: Value, shift: Value, offset: Value) -> Value:
    return lang.saturating_add(fixed_point(v, multiplier, shift), offset)


def _by_integer(v: Value, multiplier: Value, shift: Value, offset: Value) -> Value:
    product = (widened(v) + widened(offset)) * widened(multiplier)
    return lang.saturate(product >> widened(shift), i32)


def _by_float(v: Value, multiplier: Value, shift: Value, offset: Value) -> Value:
    return lang.saturating_add(lang.saturate(lang.rint(convert(v, f32) * multiplier), i32), offset)


# Each rule's formula, and the range of its shift.
_RULES = {
    "fixed_point": (_by_fixed_point, -31, 31),
    "integer": (_by_integer, 0, 63),
    "float": (_by_float, 0, 0),
}


def _as_int32(name: str, x: Operand, low: int = i32.lowest, high: int = i32.highest) -> Array:
    """A number outside the range is refused. An array's elements can only be clamped to it."""
    if not isinstance(x, Array):
        if not low <= as_element(name, x, i32) <= high:
            raise invalid(name, f"is {x}", f"an integer from {low} to {high}")
        return literal(int(x), i32)
    if not x.dtype.is_integer:
        raise invalid(name, f"has type {x.dtype}", "integers")
    return elementwise(lambda v: lang.clamp(lang.saturate(v, i32), low, high), x)


def _bounds(low: Any, high: Any, dtype: DType) -> list[Array]:
    low = dtype.lowest if low is None else as_element("min", low, dtype)
    high = dtype.highest if high is None else as_element("max", high, dtype)
    if low > high:
        raise invalid("min", f"is {low}", f"at most `max`, which is {high}")
    return [literal(low, i32), literal(high, i32)]


@operator(acl="GEMMLowpOutputStage", types="integers")
def requantize(
    x: Array,
    bias: Array | None = None,
    *,
    multiplier: Operand,
    shift: Operand = 0,
    offset: Operand = 0,
    rule: str = "fixed_point",
    min: int | None = None,
    max: int | None = None,
    dtype: Any = "uint8",
    quantization: Quantization | None = None,
) -> Array:
    """Scale the int32 sums v = x + bias to `dtype`, and clamp them to `min` and `max`.

    | rule | result |
    |---|---|
    | "fixed_point" | round(((v * multiplier + 2**30) >> 31) / 2**shift) + offset |
    | "integer" | ((v + offset) * multiplier) >> shift |
    | "float" | round(v * multiplier) + offset, in float32 and with halves to even |

    "fixed_point" rounds halves away from 0, and a negative `shift` scales v up first. Its
    `multiplier` may instead be a Python float: the real scale, from which a multiplier and a shift
    are derived. Arrays broadcast, to give each channel its own numbers. `quantization` is attached
    to the result, and changes no value.

    >>> lw.requantize(np.int32([-100, 50, 9000]), multiplier=0.1, offset=20)
    array([ 10,  25, 255], dtype=uint8)
    """
    require_choice("rule", rule, _RULES)
    wanted, (scaled, *shifts) = as_dtype(dtype), _RULES[rule]
    if not wanted.is_integer or wanted.highest > i32.highest:
        raise invalid("dtype", f"is {wanted}", "an integer type that int32 can hold")
    if rule == "fixed_point" and isinstance(multiplier, float):
        if isinstance(shift, Array) or shift != 0:
            raise invalid("shift", "was given with a real `multiplier`", "an integer multiplier")
        multiplier, shift = split_multiplier(multiplier)
    terms: dict[str, Operand] = {"x": x} if bias is None else {"x": x, "bias": bias}
    require_broadcast({**terms, "multiplier": multiplier, "shift": shift, "offset": offset})
    total, *addend = (_as_int32(name, term) for name, term in terms.items())
    if addend:
        total = elementwise(lang.saturating_add, total, *addend)
    if rule != "float":
        factor = _as_int32("multiplier", multiplier, 0)
    elif isinstance(multiplier, Array):
        factor = converted(multiplier, f32)
    else:
        factor = literal(multiplier, f32)
    numbers = factor, _as_int32("shift", shift, *shifts), _as_int32("offset", offset)
    result = elementwise(
        lambda v, low, high: convert(lang.clamp(v, low, high), wanted),
        elementwise(scaled, total, *numbers),
        *_bounds(min, max, wanted),
    )
    return Array(result.node, fitted(quantization, result.shape, wanted))
