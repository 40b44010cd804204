"""What the references for images share: white, noise, borders and gradients."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

WHITE = {"uint8": 255, "uint16": 65535, "float32": 1}
_TAPS = {
    3: ([1, 2, 1], [-1, 0, 1]),
    5: ([1, 4, 6, 4, 1], [-1, -2, 0, 2, 1]),
    7: ([1, 6, 15, 20, 15, 6, 1], [-1, -4, -5, 0, 5, 4, 1]),
}


def noise(rng, shape, dtype):
    """From black to white, in steps whose sums a float32 holds exactly."""
    return (rng.integers(0, 256, shape) * (WHITE[dtype] / 256)).astype(dtype)


def extended(image, margin, border, value):
    """`margin` is one for both axes, or one for the rows and one for the columns."""
    widths = [(n, n) for n in np.broadcast_to(margin, 2)] + [(0, 0)] * (image.ndim - 2)
    if border == "constant":
        return np.pad(image, widths, constant_values=value)
    mode = "edge" if border == "replicate" else border
    return image if border == "valid" else np.pad(image, widths, mode)


def windows(image, size, border, value):
    """The pixels around each one, on two more axes."""
    size = np.broadcast_to(size, 2)
    return sliding_window_view(extended(image, size // 2, border, value), size, (0, 1))


def gradients(image, size, border, value):
    """Sobel's."""
    cells, weights = windows(image.astype(np.float64), size, border, value), np.outer(*_TAPS[size])
    return (cells * weights).sum((-2, -1)), (cells * weights.T).sum((-2, -1))
