"""Linear and rank filters of (H, W) and (H, W, C) images."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MODES = {
    "replicate": "edge",
    "constant": "constant",
    "reflect": "reflect",
    "symmetric": "symmetric",
}


def correlated(image, down, across, border="replicate", value=7):
    """The sums of an (H, W) or (H, W, C) image under weights that are an outer product."""
    x = image.astype(np.result_type(image, np.int64, np.array(down)))
    if border != "valid":
        widths = [(len(down) // 2,) * 2, (len(across) // 2,) * 2, (0, 0)][: x.ndim]
        options = {"constant_values": value} if border == "constant" else {}
        x = np.pad(x, widths, MODES[border], **options)
    x = sum(w * x[i : len(x) - len(down) + 1 + i] for i, w in enumerate(down) if w)
    return sum(w * x[:, i : x.shape[1] - len(across) + 1 + i] for i, w in enumerate(across) if w)


def pascal(size):
    return [math.comb(size - 1, i) for i in range(size)]


def filtered(image, taps, border="replicate", value=0):
    if border != "valid":
        widths = [(n // 2, n // 2) for n in taps.shape] + [(0, 0)] * (image.ndim - 2)
        fill = {"constant_values": value} if border == "constant" else {}
        image = np.pad(image, widths, border.replace("replicate", "edge"), **fill)
    wide = np.int64 if "f" not in image.dtype.kind + taps.dtype.kind else np.float64
    return (sliding_window_view(image, taps.shape, (0, 1)) * taps.astype(wide)).sum((-2, -1))


def ranked(image, cells, function, border="replicate", value=0):
    if border != "valid":
        widths = [(n // 2, n // 2) for n in np.shape(cells)] + [(0, 0)] * (image.ndim - 2)
        fill = {"constant_values": value} if border == "constant" else {}
        image = np.pad(image, widths, border.replace("replicate", "edge"), **fill)
    pixels = np.sort(sliding_window_view(image, np.shape(cells), (0, 1))[..., np.bool_(cells)])
    rank = {"min": 0, "median": pixels.shape[-1] // 2, "max": -1}[function]
    return np.where(np.isnan(pixels[..., -1]), pixels[..., -1], pixels[..., rank])
