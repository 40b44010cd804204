"""Comparisons. They broadcast, give bool, and are exact for any two integers."""

from collections.abc import Callable
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import boolean, f32, u64
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import Value
from lanewise.ops.promotion import (
    as_type,
    common_type,
    first_quantized,
    repeated,
    require_broadcast,
)


def _compare(holds: Callable[[Any, Any], Any], a: Operand, b: Operand) -> Array:
    operands = {"a": a, "b": b}
    dtype = common_type(operands) if first_quantized(operands) is None else f32
    require_broadcast(operands)
    arrays = [x for x in (a, b) if isinstance(x, Array)]
    if any(not isinstance(x, Array) and (x < dtype.lowest or x > dtype.highest) for x in (a, b)):
        # Every element is on the same side of such a number as 0 is.
        answer = holds(*(0 if isinstance(x, Array) else x for x in (a, b)))
        shape = arrays[0].shape if arrays else ()
        return repeated(literal(answer, boolean), shape)

    def across_signs(p: Value, q: Value) -> Value:
        negative, answer = (p < 0, holds(-1, 0)) if p.dtype.is_signed else (q < 0, holds(0, -1))
        as_unsigned: Value = holds(lang.convert(p, u64), lang.convert(q, u64))
        return as_unsigned | negative if answer else as_unsigned & ~negative

    integers = [x for x in arrays if x.dtype.is_integer and not x.quantization]
    if dtype.is_float and len(integers) == 2:  # uint64 and a signed type: float64 would round.
        return elementwise(across_signs, *integers)
    return elementwise(holds, *as_type(operands, dtype))


@operator(acl="Equal", types="any, quantized")
def equal(a: Operand, b: Operand) -> Array:
    """Return a == b.

    >>> lw.equal(np.int8([1, 2, 3]), 2)
    array([False,  True, False])
    """
    return _compare(eq, a, b)


@operator(acl="NotEqual", types="any, quantized")
def not_equal(a: Operand, b: Operand) -> Array:
    """Return a != b.

    >>> lw.not_equal(np.int8([1, 2, 3]), 2)
    array([ True, False,  True])
    """
    return _compare(ne, a, b)


@operator(acl="Less", types="any, quantized")
def less(a: Operand, b: Operand) -> Array:
    """Return a < b.

    >>> lw.less(np.int8([1, 2, 3]), 2)
    array([ True, False, False])
    """
    return _compare(lt, a, b)


@operator(acl="LessEqual", types="any, quantized")
def less_equal(a: Operand, b: Operand) -> Array:
    """Return a <= b.

    >>> lw.less_equal(np.int8([1, 2, 3]), 2)
    array([ True,  True, False])
    """
    return _compare(le, a, b)


@operator(acl="Greater", types="any, quantized")
def greater(a: Operand, b: Operand) -> Array:
    """Return a > b.

    >>> lw.greater(np.int8([1, 2, 3]), 2)
    array([False, False,  True])
    """
    return _compare(gt, a, b)


@operator(acl="GreaterEqual", types="any, quantized")
def greater_equal(a: Operand, b: Operand) -> Array:
    """Return a >= b.

    >>> lw.greater_equal(np.int8([1, 2, 3]), 2)
    array([False,  True,  True])
    """
    return _compare(ge, a, b)
