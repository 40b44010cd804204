"""Frames that move, and Lucas and Kanade's steps between them."""

import numpy as np

from references.images import WHITE, extended


def scene(shape, shift=(0, 0), dtype="uint8"):
    """Waves of several lengths, moved by an exact (x, y)."""
    y, x, *channel = np.indices(shape)
    x, y, waves = x - shift[0], y - shift[1], np.random.default_rng(0).uniform(-1, 1, (12, 3))
    rates = np.geomspace(0.1, 0.7, len(waves))
    total = sum(
        np.sin(r * (p * x + q * y) + 3 * s + sum(channel)) for r, (p, q, s) in zip(rates, waves)
    )
    return (np.clip(0.5 + total / 14, 0, 1) * WHITE[dtype]).astype(dtype)


def inner_points(rng, shape, count, margin=0):
    far = shape[1] - 1 - margin, shape[0] - 1 - margin
    return rng.uniform(margin, far, (count, 2)).astype(np.float32)


def follow(a, b, point, window, steps, border="replicate", value=0):
    """One level of Lucas-Kanade for one point, in float64."""
    rim, (rows, columns) = 40, window
    border = "replicate" if border == "valid" else border
    wide_a, wide_b = (extended(np.atleast_3d(x).astype(float), rim, border, value) for x in (a, b))
    down, across = np.mgrid[:rows, :columns] - np.array([rows // 2, columns // 2])[:, None, None]

    def sample(image, x, y):
        (left, u), (top, v) = divmod(x, 1), divmod(y, 1)
        i, j = down + int(top) + rim, across + int(left) + rim
        upper, lower = ((1 - u) * image[k, j] + u * image[k, j + 1] for k in (i, i + 1))
        return (1 - v) * upper + v * lower

    x, y = at = point.astype(float)
    taps = [(-1, 3 / 32), (0, 10 / 32), (1, 3 / 32)]
    gx = sum(w * (sample(wide_a, x + 1, y + k) - sample(wide_a, x - 1, y + k)) for k, w in taps)
    gy = sum(w * (sample(wide_a, x + k, y + 1) - sample(wide_a, x + k, y - 1)) for k, w in taps)
    inside = (y + down >= 0) & (y + down < a.shape[0]) & (x + across >= 0)
    inside &= x + across < a.shape[1]
    g = np.stack([gx[inside].ravel(), gy[inside].ravel()])
    for _ in range(steps):
        mismatch = sample(wide_b, *at) - sample(wide_a, x, y)
        at = at - np.linalg.solve(g @ g.T, g @ mismatch[inside].ravel())
    return at
