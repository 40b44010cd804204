"""Boxes, and the regions that they cover."""

import numpy as np

import lanewise as lw

WILD = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e10, -1e10, 2**31, -1, 0])


EIGHTHS = lw.Quantization(0.125)


def in_eighths(boxes, dtype="uint16"):
    return lw.Tensor(np.rint(boxes * 8).astype(dtype), EIGHTHS)


def random_boxes(rng, *shape, reach=60):
    low = rng.uniform(0, reach, (*shape, 2))
    return np.concatenate([low, low + rng.uniform(1, reach / 2, low.shape)], -1).astype("f")


def moved(centre, size, deltas):
    middle, half = centre + deltas[..., :2] * size, np.exp(deltas[..., 2:].astype(float)) * size / 2
    return np.concatenate([middle - half, middle + half], -1)


def transformed(boxes, deltas, last):
    size = boxes[..., 2:] - boxes[..., :2] + 1.0
    return np.clip(moved(boxes[..., :2] + size / 2, size, deltas), 0, last * 2)


def bin_weights(low, high, bins, extent, samples, aligned):
    """How much each pixel counts in each bin."""
    size = (high - low if aligned else max(high - low, 1)) / bins
    count = samples or int(np.ceil(size))
    at = low - aligned / 2 + (np.arange(bins * count) + 0.5) * size / count
    tents = np.maximum(1 - abs(np.clip(at, 0, extent - 1)[:, None] - np.arange(extent)), 0)
    return (tents * ((at >= -1) & (at <= extent))[:, None]).reshape(bins, count, -1).mean(1)
