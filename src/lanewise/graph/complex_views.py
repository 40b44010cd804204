"""Operators on pairs of floats that also take and return NumPy's complex arrays, as views."""

from typing import Any

import numpy as np

from lanewise.core.tensor import is_masked
from lanewise.graph.operator import Operator


class ComplexOperator(Operator):
    """Its arrays and its result all have a last axis of 2: real and imaginary."""

    def _call(self, *args: Any, **kwargs: Any) -> Any:
        if not any(map(_is_complex, (*args, *kwargs.values()))):
            return super()._call(*args, **kwargs)
        result = self(*map(_as_pairs, args), **{name: _as_pairs(x) for name, x in kwargs.items()})
        if kwargs.get("out") is not None:
            return kwargs["out"]
        if not isinstance(result, np.ndarray):
            return result
        return result.view(f"c{2 * result.itemsize}")[..., 0]


def _is_complex(item: Any) -> bool:
    """Masked arrays are left as they are, to be refused."""
    return isinstance(item, np.ndarray) and item.dtype.kind == "c" and not is_masked(item)


def _as_pairs(item: Any) -> Any:
    return np.asarray(item)[..., None].view(item.real.dtype) if _is_complex(item) else item
