"""Random arrays, shapes, indices and quantizations."""

import numpy as np

import lanewise as lw
from support.dtypes import extremes, is_float

# Lengths on both sides of every vector width and unrolling factor.
EDGES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 257]


def random_array(rng, shape, dtype, *, extreme=False):
    """Integers over their whole range, or normal floats; `extreme` mixes in `extremes`."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        array = np.asarray(rng.random(shape) < 0.5)
    elif is_float(dtype):
        array = np.asarray(rng.standard_normal(shape)).astype(dtype)
    else:
        info = np.iinfo(dtype)
        array = np.asarray(rng.integers(info.min, info.max, shape, dtype, endpoint=True))
    if extreme:
        chosen = np.asarray(rng.random(shape) < 0.25)
        array[chosen] = rng.choice(extremes(dtype), np.count_nonzero(chosen))
    return array


def random_shape(rng, rank, largest=9):
    return tuple(int(n) for n in rng.integers(1, largest, rank, endpoint=True))


def random_index(rng, shape):
    """A basic index of integers, slices that may overshoot, None and an Ellipsis."""

    def bound(n):
        return None if rng.random() < 0.5 else int(rng.integers(-n - 2, n + 3))

    def item(n):
        if n and rng.random() < 0.2:
            return int(rng.integers(-n, n))
        return slice(bound(n), bound(n), [None, 1, 2, 3, -1, -2][rng.integers(6)])

    items = [item(n) for n in shape]
    if rng.random() < 0.3:
        start, stop = sorted(rng.integers(0, len(items) + 1, 2))
        items[start:stop] = [...]
    if rng.random() < 0.3:
        items.insert(rng.integers(len(items) + 1), None)
    return tuple(items)


def random_reshape(rng, shape):
    """Another shape with as many elements."""
    left, extents = int(np.prod(shape)), []
    for _ in range(rng.integers(4)):
        extents.append(int(rng.choice([n for n in range(1, left + 1) if left % n == 0] or [2])))
        left //= extents[-1]
    return (*extents, left)


def random_quantization(rng, dtype, channels=None, axis=None):
    """Scales near 0.05 and zero points near the middle of the type; per channel, with `axis`."""
    middle = (int(np.iinfo(dtype).max) + np.iinfo(dtype).min) // 2
    zero_point = middle + rng.integers(-20, 20, channels)
    return lw.Quantization(rng.uniform(0.02, 0.08, channels), zero_point, axis)


def random_quantized(rng, shape, dtype="uint8", axis=None):
    quantization = random_quantization(rng, dtype, None if axis is None else shape[axis], axis)
    return lw.Tensor(random_array(rng, shape, dtype), quantization)


def random_bytes(rng, shape, dtype, zero_point=None, axis=None):
    """Bytes over the whole range, with random scales and, unless given, zero points."""
    limits, count = np.iinfo(dtype), () if axis is None else shape[axis]
    values = rng.integers(limits.min, limits.max + 1, shape).astype(dtype)
    zeros = rng.integers(limits.min, limits.max + 1, count) if zero_point is None else zero_point
    return lw.Tensor(values, lw.Quantization(rng.uniform(0.01, 0.1, count), zeros, axis))


def whole_numbers(rng, shape):
    """Values whose products and sums are exact, so that the order of a sum cannot matter."""
    return rng.integers(-4, 5, shape).astype("float32")
