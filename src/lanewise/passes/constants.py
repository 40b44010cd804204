"""The values of constants, for rules to look at."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.core.dtypes import f32
from lanewise.graph.array import Array
from lanewise.graph.nodes import Constant, Literal, Rearrange


def values_of(x: Any) -> NDArray[Any] | None:
    """The stored values of a number, a constant, or one that is transposed or reshaped."""
    if not isinstance(x, Array):
        return np.asarray(x) if isinstance(x, int | float) else None
    node = x.node
    if not node.is_fixed:
        return None
    if isinstance(node, Literal):
        return np.asarray(node.number, node.dtype.dtype)
    if isinstance(node, Constant):
        return node.data
    if not isinstance(node, Rearrange) or (data := values_of(Array(node.operands[0]))) is None:
        return None
    if node.how == "permuted":
        return data.transpose(node.arguments[0])
    only_adds_axes = node.how == "picked" and all(pick.step >= 0 for pick in node.arguments[0])
    keeps_order = node.how == "reshaped" or (only_adds_axes and data.size == x.size)
    return data.reshape(node.shape) if keeps_order and data.flags.c_contiguous else None


def number_of(x: Any) -> float | None:
    """The value of a constant that has one element."""
    data = None if getattr(x, "quantization", None) else values_of(x)
    return float(data.item()) if data is not None and data.size == 1 else None


def is_single(*arrays: Any) -> bool:
    """Whether all are plain float32. Exporters write their constants to that precision."""
    return all(isinstance(x, Array) and x.dtype is f32 for x in arrays)
