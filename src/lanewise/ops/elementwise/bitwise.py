"""Operations on the bits of integers, and on truth values."""

from operator import and_, invert, or_, xor

from lanewise.core.dtypes import boolean
from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.ops.checks import require_plain
from lanewise.ops.integers import shifted_left, shifted_right
from lanewise.ops.promotion import Body, combine, common_type, numeric_type, require_broadcast
from lanewise.ops.quantized import converted, real


def _on_bits(body: Body, counts: bool = False, **operands: Operand) -> Array:
    """`counts` makes a number of a bool, as a shift needs."""
    for name, x in operands.items():
        if isinstance(x, Array):
            require_plain(name, x)
        if (own := common_type({name: x})).is_float:
            raise invalid(name, f"has type {own}", "integers or bool")
    if common_type(operands).is_float:
        raise invalid("b", "has no integer type in common with `a`", "no signed type with uint64")
    return combine(operands, body, body, numeric_type(operands) if counts else None, booleans=body)


def truth(x: Operand) -> Array:
    """Where the value that `x` stands for is not 0."""
    return converted(real(x), boolean) if isinstance(x, Array) else literal(bool(x), boolean)


def _on_truths(body: Body, **operands: Operand) -> Array:
    require_broadcast(operands)
    return elementwise(body, *map(truth, operands.values()))


@operator(acl="BitwiseAnd", types="integers, bool")
def bitwise_and(a: Operand, b: Operand) -> Array:
    """Return a & b.

    >>> lw.bitwise_and(np.uint8([12, 255]), 10)
    array([ 8, 10], dtype=uint8)
    """
    return _on_bits(and_, a=a, b=b)


@operator(acl="BitwiseOr", types="integers, bool")
def bitwise_or(a: Operand, b: Operand) -> Array:
    """Return a | b.

    >>> lw.bitwise_or(np.uint8([12, 0]), 10)
    array([14, 10], dtype=uint8)
    """
    return _on_bits(or_, a=a, b=b)


@operator(acl="BitwiseXor", types="integers, bool")
def bitwise_xor(a: Operand, b: Operand) -> Array:
    """Return a ^ b.

    >>> lw.bitwise_xor(np.uint8([12, 10]), 10)
    array([6, 0], dtype=uint8)
    """
    return _on_bits(xor, a=a, b=b)


@operator(acl="BitwiseNot", types="integers, bool")
def bitwise_not(x: Array) -> Array:
    """Return ~x.

    >>> lw.bitwise_not(np.uint8([0, 15]))
    array([255, 240], dtype=uint8)
    """
    return _on_bits(invert, x=x)


@operator(types="integers, bool")
def bitwise_left_shift(a: Operand, b: Operand) -> Array:
    """Return a << b. Bits that are shifted out are lost. A negative `b` gives 0.

    >>> lw.bitwise_left_shift(np.uint8([3, 3, 3]), np.uint8([1, 7, 8]))
    array([  6, 128,   0], dtype=uint8)
    """
    return _on_bits(shifted_left, counts=True, a=a, b=b)


@operator(types="integers, bool")
def bitwise_right_shift(a: Operand, b: Operand) -> Array:
    """Return a >> b, which rounds down. A negative `b` shifts every bit out.

    >>> lw.bitwise_right_shift(np.int8([7, -7]), 1)
    array([ 3, -4], dtype=int8)
    """
    return _on_bits(shifted_right, counts=True, a=a, b=b)


@operator(acl="LogicalAnd", types="any, quantized")
def logical_and(a: Operand, b: Operand) -> Array:
    """Return (a != 0) & (b != 0).

    >>> lw.logical_and(np.uint8([0, 1, 2]), np.uint8([1, 0, 4]))
    array([False, False,  True])
    """
    return _on_truths(and_, a=a, b=b)


@operator(acl="LogicalOr", types="any, quantized")
def logical_or(a: Operand, b: Operand) -> Array:
    """Return (a != 0) | (b != 0).

    >>> lw.logical_or(np.uint8([0, 0, 2]), np.uint8([0, 1, 4]))
    array([False,  True,  True])
    """
    return _on_truths(or_, a=a, b=b)


@operator(acl="LogicalNot", types="any, quantized")
def logical_not(x: Array) -> Array:
    """Return x == 0.

    >>> lw.logical_not(np.float32([0, 2, np.nan]))
    array([ True, False, False])
    """
    return _on_truths(invert, x=x)
