"""Statistics of each channel."""

import numpy as np
from support import assert_same


def each_channel(function, image):
    """The results of a function of (H, W) planes, along the image's batch and channel axes."""
    if image.ndim == 2:
        return np.asarray(function(image))
    parts = image if image.ndim == 4 else np.moveaxis(image, 2, 0)
    return np.array([each_channel(function, part) for part in parts])


def counted(image, bins, low, high):
    def count(plane):
        inside = (plane >= low) & (plane <= high if plane.dtype.kind == "f" else plane < high)
        index = (plane[inside].astype(np.float64) - low) * bins // (high - low)
        return np.bincount(np.minimum(index, bins - 1).astype(int), minlength=bins)

    return each_channel(count, image).astype(np.uint32)


def equalized(image):
    def table(plane):
        white = np.iinfo(plane.dtype).max
        running = np.cumsum(np.bincount(plane.ravel(), minlength=white + 1))
        first = running[plane.min()]
        if first == plane.size:
            return plane
        return np.floor(white * (running[plane] - first) / (plane.size - first) + 0.5)

    planes = each_channel(table, image).astype(image.dtype)
    return planes if image.ndim == 2 else np.moveaxis(planes, -3, -1)


def integrated(image, dtype):
    rows = int(image.ndim == 4)
    return image.cumsum(rows, dtype).cumsum(rows + 1, dtype)


def first_points(image, find):
    def point(plane):
        return np.unravel_index(find(plane), plane.shape)[::-1]

    return each_channel(point, image).astype(np.int32)


def check_extremes(got, x):
    for value, extreme in zip(got[:2], (np.min, np.max)):
        np.testing.assert_array_equal(value, each_channel(extreme, x), strict=True)
    for point, find in zip(got[2:], (np.argmin, np.argmax)):
        assert_same(point, first_points(x, find))


def all_points(plane, value):
    where = np.isnan(plane) if np.isnan(value) else plane == value
    return np.argwhere(where)[:, ::-1].astype(np.int32)
