"""Blocks, borders and scattering."""

import numpy as np
from support import exact, saturate, wrap

LAYOUTS = {"NHWC": (0, 1, 2, 3), "NCHW": (0, 3, 1, 2)}


def phases(x, rows, columns):
    """For each place in a block, the image of the pixels there."""
    return [x[:, i::rows, j::columns] for i in range(rows) for j in range(columns)]


MODES = ["constant", "edge", "reflect", "symmetric"]
BORDERS = {"replicate": "edge"} | {mode: mode for mode in MODES if mode != "edge"}


def filled(image, size, border, axes=(0, 1), value=0):
    widths = [(0, 0)] * image.ndim
    widths[axes[0]], widths[axes[1]] = (size.top, size.bottom), (size.left, size.right)
    middle = image[tuple(slice(a, n - b) for (a, b), n in zip(widths, image.shape))]
    options = {"constant_values": value} if border == "constant" else {}
    return np.pad(middle, widths, BORDERS[border], **options)


COMBINE = {
    "update": lambda old, new: new,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def scattered(x, indices, updates, reduction, overflow="saturate"):
    """One update at a time, rounded or narrowed to the type."""
    narrow = wrap if overflow == "wrap" else saturate
    y, depth = x.copy(), indices.shape[-1]
    for i in np.ndindex(indices.shape[:-1]):
        at = (*indices[i].tolist(), None)
        if all(-n <= k < n for k, n in zip(at, x.shape[:depth])):
            with np.errstate(all="ignore"):
                new = COMBINE[reduction](exact(y[at]), exact(updates[(*i, None)]))
                y[at] = narrow(new, x.dtype) if x.dtype.kind in "iu" else new
    return y
