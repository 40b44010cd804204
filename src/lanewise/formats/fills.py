"""`lw.full` and `lw.arange` for converters.

Given plain numbers, those run at once, and so would all that is computed from them alone. These
keep that within the limits, and give traced arrays.
"""

from typing import Any

import numpy as np

import lanewise as lw
from lanewise.core.dtypes import i64
from lanewise.formats import limits
from lanewise.formats.values import traced
from lanewise.graph.array import Array


def full(shape: Any, value: Any, dtype: Any = None) -> Array:
    """A large one takes no memory until a run needs it."""
    count = limits.elements(shape if isinstance(shape, tuple | list) else [shape])
    if count > limits.MOST_NUMBERS or limits.tally().nbytes > limits.SPARE_BYTES // 2:
        return traced(lw.broadcast_to(_counted(lw.full((), value, dtype)), shape), i64)
    return _counted(lw.full(shape, value, dtype))


def arange(*numbers: Any, dtype: Any = None) -> Array:
    limits.require_few_numbers(length_of_range(*numbers))
    return _counted(lw.arange(*numbers, dtype=dtype))


def length_of_range(*numbers: Any) -> float:
    """Of a stop; or of a start, a stop and perhaps a step."""
    plain = [limits.example(x) for x in numbers]
    start, stop, step = [0, *plain, 1] if len(plain) == 1 else [*plain, 1][:3]
    return float(max((stop - start) / step, 0)) if step else 0


def _counted(x: Any) -> Array:
    if isinstance(x, np.ndarray):
        limits.tally().add_bytes(x.nbytes)
    return traced(x, i64)
