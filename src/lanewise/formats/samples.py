"""Seeded values for an input that nobody has given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.core.info import TensorInfo


def sample(info: TensorInfo, batch: int = 1, length: int = 128) -> NDArray[Any]:
    """A free first dimension is `batch`, and other free ones are `length`.

    Wide integers are 1, which suits tokens, masks and counts.
    """
    free = [batch, *[length] * len(info.shape)]
    shape, dtype = tuple(n if x is None else x for x, n in zip(info.shape, free)), info.dtype
    rng = np.random.default_rng(shape)
    if dtype.kind in "iu" and dtype.itemsize == 1:
        return rng.integers(0, 256, shape, np.uint8).view(dtype)
    if dtype.kind in "biu":
        return np.ones(shape, dtype)
    return np.asarray(2 * rng.random(shape, np.float32) - 1).astype(dtype)
