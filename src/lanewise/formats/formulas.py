"""What the converters of more than one format need, and Lanewise's public operators lack."""

from lanewise import lang
from lanewise.core.dtypes import i64, u8
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.graph.primitives import indexed, reshaped, trimmed
from lanewise.lang import Value
from lanewise.ops.elementwise.bitwise import truth
from lanewise.ops.integers import floor_quotient
from lanewise.ops.promotion import combine
from lanewise.ops.quantized import converted
from lanewise.ops.vision.features.points import points_where


def _truncated(a: Value, b: Value) -> Value:
    below = floor_quotient(a, b, True)
    return below + lang.convert((below < 0) & (below * b != a), a.dtype)


@operator()
def truncated_quotient(a: Operand, b: Operand) -> Array:
    """Integers' a / b, rounded toward zero. Over 0 it is 0."""
    return combine({"a": a, "b": b}, Value.__truediv__, _truncated)


@operator()
def truncated_remainder(a: Array, b: Array) -> Array:
    """It has the sign of `a`. An integer modulo 0 is 0."""
    return combine(
        {"a": a, "b": b}, lang.fmod, lambda p, q: lang.select(q == 0, 0, p - _truncated(p, q) * q)
    )


@operator()
def flat_nonzero(x: Array) -> Array:
    """The flat indices of the elements that are not 0."""
    row = reshaped(converted(truth(x), u8), (1, x.size))
    points, count = points_where(lambda v: v != 0, row)
    return trimmed(converted(indexed(points, (..., 0)), i64), count)


def untrimmed(found: Array) -> tuple[Array, Array]:
    """All the rows of a result that is `trimmed`, and how many of them count."""
    rows, count = found.node.operands
    return Array(rows), Array(count)
