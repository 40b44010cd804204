"""Operators on single pixels."""

import numpy as np


def clipped(values, dtype):
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def turns(dx, dy, signed):
    angle = np.arctan2(dy.astype(np.float64) + 0, dx.astype(np.float64) + 0) / (2 * np.pi)
    return np.where(dy < 0, angle + (1 if signed else 0.5), angle)


def looked_up(x, table, offset):
    index = np.clip(x.astype(np.int64) + offset, 0, len(table) - 1)
    return table[index] if table.ndim == 1 else table[index, np.arange(table.shape[1])]
