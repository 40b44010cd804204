"""Operators that read or write where indices say."""

from typing import Any

import lanewise as lw
from lanewise.core.shapes import as_axis
from lanewise.formats.onnx.operators.movement import along
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import known
from lanewise.graph.array import Array


@converts("Gather")
def gather(data: Array, indices: Array, *, axis: int = 0) -> Any:
    if not indices.ndim and (index := known(indices)) is not None:  # A view costs nothing.
        return along(data, {as_axis(axis, data.ndim): index.item()})
    return lw.take(data, indices, axis)
