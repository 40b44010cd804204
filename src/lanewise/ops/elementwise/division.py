"""Quotients, remainders and powers."""

import functools
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f64, u32
from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.graph.primitives import literal
from lanewise.lang import Value, select
from lanewise.ops.integers import (
    floor_quotient,
    floor_remainder,
    integer_power,
    inverse_of,
    quotient_by_inverse,
    saturating_multiply,
)
from lanewise.ops.promotion import (
    Body,
    combine,
    common_type,
    first_quantized,
    numeric_type,
    result_type,
    wraps,
)


def _float_divmod(a: Value, b: Value) -> tuple[Value, Value]:
    """Python's divmod. floor(a / b) would be 1 too high where the division rounds up."""
    rest = lang.fmod(a, b)
    borrows = (rest != 0) & ((rest < 0) ^ (b < 0))
    nearly = (a - rest) / b - lang.convert(borrows, a.dtype)
    whole = lang.floor(nearly)
    whole = lang.copy_sign(select(nearly - whole > 0.5, whole + 1, whole), a / b)
    return select(b == 0, a / b, whole), lang.copy_sign(select(borrows, rest + b, rest), b)


def _inverse(operands: dict[str, Operand], dtype: Any) -> list[Array]:
    """The numbers by which to multiply in place of dividing by a plain integer `b`, if any."""
    b = operands["b"]
    if type(b) is not int or first_quantized(operands) is not None:
        return []
    return [literal(n, u32) for n in inverse_of(b, result_type(operands, dtype)) or ()]


@operator(acl="ElementwiseDivision", types="any, quantized")
def divide(
    a: Operand, b: Operand, *, dtype: Any = None, quantization: Quantization | None = None
) -> Array:
    """Return a / b. Integers give float64, as in NumPy, unless `dtype` is another float type.

    >>> lw.divide(np.int8([7, -7, 1]), np.int8([2, 2, 0]))
    array([ 3.5, -3.5,  inf])
    """
    operands = {"a": a, "b": b}
    if dtype is None and not common_type(operands).is_float:
        dtype = f64
    return combine(operands, Value.__truediv__, None, dtype, quantization)


@operator(acl="ElementwiseDivision", types="any, quantized")
def floor_divide(
    a: Operand,
    b: Operand,
    *,
    dtype: Any = None,
    overflow: str = "saturate",
    quantization: Quantization | None = None,
) -> Array:
    """Return floor(a / b). An integer divided by 0 gives 0.

    The type's lowest integer divided by -1 gives its highest, or the lowest with `overflow="wrap"`.

    >>> lw.floor_divide(np.int8([7, -7, 7, -128]), np.int8([2, 2, 0, -1]))
    array([  3,  -4,   0, 127], dtype=int8)
    """
    operands, wrap = {"a": a, "b": b}, wraps(overflow)
    dtype = numeric_type(operands, dtype)
    inverse = _inverse(operands, dtype)

    def integers(p: Value, q: Value, *numbers: Value) -> Value:
        return quotient_by_inverse(p, *numbers) if numbers else floor_quotient(p, q, wrap)

    def floats(p: Value, q: Value) -> Value:
        return _float_divmod(p, q)[0]

    return combine(operands, floats, integers, dtype, quantization, parameters=inverse)


@operator(types="any, quantized")
def remainder(
    a: Operand, b: Operand, *, dtype: Any = None, quantization: Quantization | None = None
) -> Array:
    """Return a - floor(a / b) * b, which has the sign of `b`. An integer modulo 0 gives 0.

    >>> lw.remainder(np.int8([7, -7, 7]), np.int8([3, 3, 0]))
    array([1, 2, 0], dtype=int8)
    """
    operands = {"a": a, "b": b}
    dtype = numeric_type(operands, dtype)
    return combine(
        operands, lambda p, q: _float_divmod(p, q)[1], floor_remainder, dtype, quantization
    )


@operator(acl="ElementwisePower", types="any, quantized")
def power(
    a: Operand,
    b: Operand,
    *,
    dtype: Any = None,
    overflow: str = "saturate",
    quantization: Quantization | None = None,
) -> Array:
    """Return a ** b. Integers saturate, unless `overflow="wrap"`.

    An integer to a negative power in the array `b` is truncated: it gives 0, unless `a` is 1 or -1.

    >>> lw.power(np.uint8([2, 3, 7]), 3)
    array([  8,  27, 255], dtype=uint8)
    """
    operands, wrap = {"a": a, "b": b}, wraps(overflow)
    dtype = numeric_type(operands, dtype)
    floats: Body = lang.power

    def integers(p: Value, q: Value) -> Value:
        if not isinstance(b, Array) and b < 0:
            raise invalid("b", f"is {b}", "no negative power of integers; or a float")
        return integer_power(p, q, wrap)

    if not isinstance(b, Array) and b in (1, 2, 3):  # Common, and far quicker as products.

        def repeated(times: Body) -> Body:
            return lambda p, _: functools.reduce(times, [p] * int(b))

        products = repeated(Value.__mul__ if wrap else saturating_multiply)
        return combine(operands, repeated(Value.__mul__), products, dtype, quantization)
    if not isinstance(b, Array) and b in (0.5, -1):  # As NumPy does.
        floats = (lambda p, _: lang.sqrt(p)) if b == 0.5 else (lambda p, _: 1 / p)
    return combine(operands, floats, integers, dtype, quantization)
