"""Histograms of oriented gradients, and the search among them."""

import numpy as np

from references.images import WHITE, extended


def gradient(image, border="replicate", value=0):
    """(dx, dy) of the channel where it is longest."""
    x = extended(np.atleast_3d(image).astype(float), 1, border, value)
    dx, dy = x[1:-1, 2:] - x[1:-1, :-2], x[2:, 1:-1] - x[:-2, 1:-1]
    best = np.argmax(dx**2 + dy**2, axis=2, keepdims=True)
    return [np.take_along_axis(part, best, 2)[..., 0] for part in (dx, dy)]


def describe(
    image, cell=8, block=16, block_stride=8, bins=9, norm="l2_hys", clip=0.2, signed=False, **border
):
    cell, block, step = (np.broadcast_to(size, 2) for size in (cell, block, block_stride))
    dx, dy = gradient(image, **border)
    votes = np.hypot(dx, dy) * 255 / WHITE[image.dtype.name]
    places = np.arctan2(dy, dx) / (2 * np.pi if signed else np.pi) * bins + 0.5
    shares = np.zeros((*dx.shape, bins))
    for bin_, share in (np.floor(places), 1 - places % 1), (np.floor(places) + 1, places % 1):
        np.add.at(shares, (*np.indices(dx.shape), bin_.astype(int) % bins), votes * share)
    counts, cells = np.maximum((dx.shape - block) // step + 1, 0), block // cell
    out = np.zeros((*counts, cells.prod() * bins))
    for at in np.ndindex(*counts):
        top, left = at * step
        pixels = shares[top : top + block[0], left : left + block[1]]
        v = pixels.reshape(cells[0], cell[0], cells[1], cell[1], bins).sum((1, 3)).ravel()
        v /= np.sqrt(np.sum(v if norm == "l1" else v * v)) + 0.1 * v.size
        if norm == "l2_hys":
            v = np.minimum(v, clip)
            v /= np.linalg.norm(v) + 0.001
        out[at] = v
    return out


def search(descriptor, weights, bias, threshold, block=(16, 16), gap=(8, 8), stride=None):
    """(score, x, y, width, height) of each detection, in raster order."""
    (rows, columns, _), (down, across) = weights.shape, np.floor_divide(stride or gap, gap)
    size = (columns - 1) * gap[1] + block[1], (rows - 1) * gap[0] + block[0]
    found = []
    for y in range(0, descriptor.shape[0] - rows + 1, down):
        for x in range(0, descriptor.shape[1] - columns + 1, across):
            score = bias + np.sum(descriptor[y : y + rows, x : x + columns] * weights.astype(float))
            found += [(score, x * gap[1], y * gap[0], *size)] * int(score > threshold)
    return found
