"""Extremes, their positions, and the types of totals."""

import numpy as np
from support import exact, is_float

ORDERING = ["min", "max", "argmin", "argmax"]


def widest(dtype):
    return "uint64" if np.dtype(dtype).kind == "u" else "int64"


def ordered(name, x, axis, keepdims=False):
    """NumPy's result. For positions, several axes count as one."""
    values = exact(x) if is_float(x.dtype) else x
    if name in ("min", "max"):
        return np.asarray(getattr(np, name)(values, axis, keepdims=keepdims)).astype(x.dtype)
    axes = sorted(np.atleast_1d(range(x.ndim) if axis is None else axis) % max(x.ndim, 1))
    last = np.moveaxis(values, axes, range(-len(axes), 0))
    found = getattr(np, name)(last.reshape(*last.shape[: x.ndim - len(axes)], -1), -1)
    return np.expand_dims(found, tuple(axes)) if keepdims else found
