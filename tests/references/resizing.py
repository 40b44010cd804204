"""Resizing, as a matrix for each axis of NHWC images."""

import numpy as np

from references.images import extended

_MARGIN = 3


def weights(old, new, method="bilinear", grid="centers", antialias=False, part=None):
    """The matrix that takes an axis and its borders, or a (start, stop) of it, to a new size."""
    at, pixel = np.arange(new)[:, None], np.arange(-_MARGIN, old + _MARGIN)
    start, stop = part or (0, old)
    ratio = (
        max(stop - start - 1, 0) / max(new - 1, 1) if grid == "corners" else (stop - start) / new
    )
    if method == "area":
        left, right = start + at * ratio, start + (at + 1) * ratio
        return (np.minimum(pixel + 1, right) - np.maximum(pixel, left)).clip(0) / ratio
    half = 0.5 * (grid == "centers")
    if method == "nearest":  # Ties fall as float32 has them.
        place = np.float32(at + half) * np.float32(ratio)
        place += np.float32(start + 0.5 * (grid == "corners"))
        return np.float64(pixel == np.minimum(np.floor(place), old - 1))
    d = abs(pixel - (start + (at + half) * ratio - half)) / (max(ratio, 1) if antialias else 1)
    if method == "bilinear":
        curve = (1 - d).clip(0)
    else:
        a = -0.5 if antialias else -0.75
        near, far = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
        curve = np.select([d < 1, d < 2], [near, far])
    if antialias:
        curve *= (pixel >= 0) & (pixel < old)
        curve /= curve.sum(1, keepdims=True)
    return curve


def weighted(x, down, across, border="replicate", value=0):
    framed = extended(np.moveaxis(np.float64(x), 0, -1), _MARGIN, border, value)
    return np.einsum("yh,hwcn,xw->nyxc", down, framed, across, optimize=True)


def resized(x, shape, method="bilinear", grid="centers", border="replicate", value=0):
    matrices = (weights(*sizes, method, grid) for sizes in zip(x.shape[1:3], shape))
    return weighted(x, *matrices, border, value)
