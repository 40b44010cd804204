"""Operands for the tests of elementwise operators, and errors in units of the last place."""

import ml_dtypes
import numpy as np

import lanewise as lw
from support import extremes, is_float, random_array


def samples(rng, dtype, count=301):
    """The extremes of a type, small numbers, and random ones of every size."""
    spread = random_array(rng, count, dtype)
    if is_float(dtype):
        small = np.arange(-6, 7) / 2
        bits = rng.integers(0, 256, spread.nbytes, np.uint8).view(dtype)
        spread[::2] = np.where(np.isnan(bits), spread, bits)[::2]  # No signalling NaN.
    elif dtype == "bool":
        small = np.array([])
    else:
        small = np.arange(-3, 9)
        spread >>= rng.integers(0, 8 * spread.itemsize, count).astype(dtype)
    return np.concatenate([extremes(dtype), small.astype(dtype), spread])


def pairs(rng, dtype, other=None):
    """Every pair of the first `samples`, then random pairs. Their number leaves a tail."""
    a, b = samples(rng, dtype, 2001), samples(rng, other or dtype, 2001)
    grid = [x.ravel() for x in np.meshgrid(a[:26], b[:26])]
    return [np.concatenate([first, x[-2001:]]) for first, x in zip(grid, (a, b))]


def random_tensor(rng, shape, dtype="uint8", scale=0.05, zero_point=7, axis=None):
    return lw.Tensor(random_array(rng, shape, dtype), lw.Quantization(scale, zero_point, axis))


def ulps(got, want):
    """The error in units of the last place of got's type. What rounds right is never wrong."""
    info, rounded = ml_dtypes.finfo(got.dtype), want.astype(got.dtype)
    unit = np.ldexp(1.0, np.maximum(np.frexp(want)[1] - 1, info.minexp) - info.nmant)
    error = np.abs(got.astype(want.dtype) - want) / np.where(
        want == 0, info.smallest_subnormal, unit
    )
    error = np.where(np.isfinite(error), error, np.inf)
    return np.where((got == rounded) | (np.isnan(got) & np.isnan(want)), 0, error)
