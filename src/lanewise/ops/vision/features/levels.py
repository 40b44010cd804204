"""The thresholds that the strength of a corner or an edge must exceed."""

import math
from typing import Any

from lanewise.core.dtypes import DType
from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.primitives import literal
from lanewise.ops.checks import as_real


def as_level(argument: str, value: Any) -> float:
    number = as_real(argument, value)
    if not number >= 0:
        raise invalid(argument, f"is {value!r}", "a number from 0 up")
    return number


def level(number: float, dtype: DType) -> Array:
    """A scalar that the same values of `dtype` exceed as do `number`."""
    return literal(number if dtype.is_float else math.floor(min(number, dtype.highest)), dtype)
