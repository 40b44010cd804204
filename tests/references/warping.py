"""Images read at any positions."""

import numpy as np

ROTATION = np.float32([[0.875, -0.5, 9.25], [0.5, 0.875, -7.5]])
WILD = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 2**31, -(2**31), 1e9, 0, 1.5])


def tap(image, rows, columns, border, value):
    def folded(index, extent):
        if border in ("constant", "replicate"):
            return np.clip(index, 0, extent - 1)
        forth = np.arange(extent)
        period = np.concatenate([forth, forth[::-1] if border == "symmetric" else forth[-2:0:-1]])
        return period[index % len(period)]

    height, width = image.shape[:2]
    pixels = image[folded(rows, height), folded(columns, width)].astype(np.float64)
    if border == "constant":
        pixels[(rows < 0) | (rows >= height) | (columns < 0) | (columns >= width)] = value
    return pixels


def sampled(image, x, y, method="bilinear", border="replicate", value=0, rounding="nearest"):
    """The exact values of an (H, W, C) image, before they are rounded."""
    whole = np.rint if (method, rounding) == ("nearest", "nearest") else np.floor
    left, top = whole(x).astype(np.int64), whole(y).astype(np.int64)
    if method == "nearest":
        return tap(image, top, left, border, value)
    across, down = (x - left)[..., None], (y - top)[..., None]
    return sum(
        tap(image, top + i, left + j, border, value) * tall * wide
        for i, tall in enumerate([1 - down, down])
        for j, wide in enumerate([1 - across, across])
    )


def positions(matrix, shape):
    rows, columns = np.indices(shape)
    x, y, *depth = np.tensordot(np.float64(matrix), [columns, rows, np.ones(shape)], 1)
    return (x / depth[0], y / depth[0]) if depth else (x, y)


def exact_matrices(rng):
    """Sixteenths, which leave nothing to round. Some turn, some only scale, and some shrink."""
    for reach, is_upright in [(16, False), (16, False), (80, False), (30, True), (90, True)]:
        linear = rng.integers(-reach, reach + 1, (2, 2)) * (np.eye(2) if is_upright else 1)
        yield np.float32(np.column_stack([linear, rng.integers(-100, 500, 2)]) / 16)
    yield ROTATION
    yield np.float32([[0.75, 0, -1.5], [0, 1.25, -2]])
