"""Along one axis of a resized image: which pixels each new one takes, and with what weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.core.dtypes import DType
from lanewise.schedules.pipeline.stages import Sampling

GRIDS = ("centers", "corners", "top_left")
FIXED_TAPS = {"nearest": 1, "bilinear": 2, "bicubic": 4}

Taps = tuple[NDArray[Any], NDArray[Any]]
"""Each new pixel's first neighbour, which may lie in the border, and a row of weights for each."""


class Filter(NamedTuple):
    method: str
    grid: str = "centers"
    antialias: bool = False
    region: tuple[float, ...] | None = None
    """The top, left, bottom and right of the part to resize."""
    keeps_aspect: bool = False

    @property
    def fixed_taps(self) -> int | None:
        """How many neighbours a pixel takes, unless that depends on the sizes."""
        return None if self.antialias else FIXED_TAPS.get(self.method)

    def taps(self, axis: int, old: tuple[int, int], new: tuple[int, int]) -> Taps:
        start, stop = (0, old[axis]) if self.region is None else self.region[axis::2]
        length = fitted(old, new)[axis] if self.keeps_aspect else new[axis]
        first, weights = self._taps(start, stop, length, old[axis])
        # Pixels around the fitted image have no weights, so the border's value takes their place.
        before = (new[axis] - length) // 2
        around = before, new[axis] - length - before
        if not any(around):
            return first, weights
        return np.pad(first, around, "edge"), np.pad(weights, [(0, 0), around])

    def _taps(self, start: float, stop: float, length: int, extent: int) -> Taps:
        d, ratio = np.arange(length), (stop - start) / length
        if self.method == "area":
            edges = start + np.arange(length + 1) * (stop - start) / length
            first = np.floor(edges[:-1])
            pixels = first + np.arange(int((np.ceil(edges[1:]) - first).max()))[:, None]
            covered = np.minimum(pixels + 1, edges[1:]) - np.maximum(pixels, edges[:-1])
            return first, np.maximum(covered, 0) / ratio
        span, steps = stop - start, length
        if self.grid == "corners":
            span, steps = max(span - 1, 0), max(length - 1, 1)
        half = 0.5 * (self.grid == "centers")
        if self.method == "nearest":  # In float32, as in ACL and PyTorch, so that ties fall alike.
            scaled = (d + half).astype(np.float32) * np.float32(span / steps)
            place = scaled + np.float32(start + 0.5 * (self.grid == "corners"))
            return np.minimum(np.floor(place), extent - 1), np.ones((1, length))
        centres = start + (d + half) * span / steps - half
        stretch = max(span / steps, 1) if self.antialias else 1
        radius = FIXED_TAPS[self.method] / 2 * stretch
        first = np.floor(centres - radius) + 1
        pixels = first + np.arange(int(np.ceil(2 * radius)))[:, None]
        weights = self._curve(np.abs(pixels - centres) / stretch)
        if self.antialias:  # It has no border: the pixels inside share all the weight.
            weights *= (pixels >= 0) & (pixels < extent)
            weights /= weights.sum(axis=0)
        return first, weights

    def _curve(self, d: NDArray[Any]) -> NDArray[Any]:
        if self.method == "bilinear":
            return np.maximum(1 - d, 0)  # type: ignore[no-any-return]
        return cubic(d, -0.5 if self.antialias else -0.75)  # As in Pillow, and as in OpenCV.


def cubic(d: NDArray[Any], a: float) -> NDArray[Any]:
    """The weights of Keys's cubic at the distances `d`."""
    near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) ** 2
    return np.where(d < 1, near, np.where(d < 2, far, 0))


def fitted(old: tuple[int, int], new: tuple[int, int]) -> tuple[int, ...]:
    """The largest size with the aspect of `old` that fits in `new`."""
    scale = min(new[0] / old[0], new[1] / old[1])
    return tuple(max(round(n * scale), 1) for n in old)


def sampling(
    taps: Callable[..., Taps],
    border: str,
    dtype: DType,
    is_unrolled: bool,
    axis: int,
    old: Any,
    new: Any,
) -> Sampling:
    """Move the weights that lie in the border to the pixels that it repeats, or to its value."""
    (first, weights), extent = taps(axis, old, new), old[axis]
    first, (count, length) = first.astype(np.int64), weights.shape
    pixels, kept = first + np.arange(count)[:, None], min(count, extent)
    starts = np.clip(first, 0, extent - kept)
    if border in ("reflect", "symmetric"):
        rows = np.pad(np.arange(extent), count, border)[pixels + count] - starts  # type: ignore[call-overload]
    else:
        inside = np.clip(pixels, 0, extent - 1)
        rows = np.where((inside == pixels) | (border == "replicate"), inside - starts, kept)
    table = np.bincount(
        (rows * length + np.arange(length)).ravel(), weights.ravel(), (kept + 1) * length
    )
    table = table.reshape(kept + 1, length)
    table[kept] += ~weights.any(axis=0)
    return Sampling(starts, table.astype(dtype.dtype), is_unrolled)
