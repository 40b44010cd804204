"""Arrays from outside a traced function become constants, which are copied once."""

import copy
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.core.tensor import Tensor
from lanewise.graph import primitives
from lanewise.graph.arguments import is_array
from lanewise.graph.nodes import Constant


class Captures:
    """The copies that a function has taken of arrays from outside, shared by all its traces."""

    def __init__(self) -> None:
        self._copies: dict[Any, tuple[Any, list[Constant]]] = {}

    def node(self, original: Any, data: np.ndarray[Any, Any], uses: Counter[Any]) -> Constant:
        """The constant for `original`. `uses` counts how often this trace has met each array."""
        (owner, key), entries = _identified(original), self._copies
        if key not in entries:
            entries[key] = weakref.ref(owner, self._forgetter(key)), []
        copies, use = entries[key][1], uses[key]
        uses[key] += 1
        if use == len(copies):
            # The function may have changed the array since its last use.
            unchanged = copies and copies[-1].data.tobytes() == data.tobytes()
            copies.append(copies[-1] if unchanged else primitives.constant(data).node)  # type: ignore[arg-type]
        return copies[use]

    def frozen(self, item: Any) -> Any:
        """An argument as it is now. An array gives way to a copy: a trace's, if one took any."""
        if not is_array(item):
            return item
        if (taken := self._copies.get(_identified(item)[1])) is None:
            return copy.deepcopy(item)
        data = taken[1][0].data
        return Tensor(data, item.quantization) if isinstance(item, Tensor) else data

    def _forgetter(self, key: Any) -> Callable[[Any], None]:
        me = weakref.ref(self)  # A cycle would keep the copies until a full collection.

        def forget(_: Any) -> None:
            if (captures := me()) is not None:
                captures._copies.pop(key, None)

        return forget


def _identified(array: Any) -> tuple[Any, Any]:
    """What owns an array's memory, and a key that each trace's own view of it shares."""
    if not isinstance(array, np.ndarray):
        return array, (id(array), None)
    owner = array.base if isinstance(array.base, np.ndarray) else array
    return owner, (id(owner), (array.ctypes.data, array.shape, array.strides, array.dtype))
