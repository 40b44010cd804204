"""Linear and rank filters of (H, W) and (H, W, C) images."""

import math

import numpy as np

from references.images import extended, windows


def correlated(image, down, across, border="replicate", value=7):
    """The sums of an (H, W) or (H, W, C) image under weights that are an outer product."""
    x = image.astype(np.result_type(image, np.int64, np.array(down)))
    x = extended(x, (len(down) // 2, len(across) // 2), border, value)
    x = sum(w * x[i : len(x) - len(down) + 1 + i] for i, w in enumerate(down) if w)
    return sum(w * x[:, i : x.shape[1] - len(across) + 1 + i] for i, w in enumerate(across) if w)


def pascal(size):
    return [math.comb(size - 1, i) for i in range(size)]


def filtered(image, taps, border="replicate", value=0):
    wide = np.int64 if "f" not in image.dtype.kind + taps.dtype.kind else np.float64
    return (windows(image, taps.shape, border, value) * taps.astype(wide)).sum((-2, -1))


def ranked(image, cells, function, border="replicate", value=0):
    pixels = np.sort(windows(image, np.shape(cells), border, value)[..., np.bool_(cells)])
    rank = {"min": 0, "median": pixels.shape[-1] // 2, "max": -1}[function]
    return np.where(np.isnan(pixels[..., -1]), pixels[..., -1], pixels[..., rank])
