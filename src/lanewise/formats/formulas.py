"""What the converters of more than one format need, and Lanewise's public operators lack."""

from lanewise import lang
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.lang import Value
from lanewise.ops.integers import floor_quotient
from lanewise.ops.promotion import combine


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
