"""Shapes, types and seeded data that suites share."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from lanewise.bench.case import Settings
from lanewise.core.shapes import Shape

T = TypeVar("T")

TYPES: dict[str, np.dtype[Any]] = {
    f"{kind}{8 * size}": np.dtype(f"{kind}{size}")
    for kind, size in [("u", 1), ("i", 1), ("i", 2), ("i", 4), ("f", 2), ("f", 4), ("f", 8)]
}
PLANES = [
    (64, 64),
    (127, 131),
    (256, 256),
    (480, 640),
    (1021, 1031),
    (1080, 1920),
    (2047, 2053),
    (4096, 4096),
]
"""From 4K to 16M elements."""

# Drawing 16M numbers takes longer than timing a row, so large arrays repeat a prime number of them.
_PERIOD = 1_000_003


def spread(
    settings: Settings, variants: Iterable[T], each: int, start: int = 0
) -> Iterator[tuple[T, tuple[int, int]]]:
    """Pair every variant with `each` of the planes, small and large, and use all equally often."""
    places = count(start, 3)  # Coprime to the number of planes.
    for variant in variants:
        for place in sorted(place % len(PLANES) for place in islice(places, each)):
            yield variant, settings.varied(PLANES[place])


def uniform(
    shape: Shape, dtype: np.dtype[Any], low: float, high: float, seed: int = 0
) -> NDArray[Any]:
    """A new array of values from `low` to `high`, both included."""
    period, result = _period(dtype, low, high, seed), np.empty(math.prod(shape), dtype)
    for start in range(0, result.size, _PERIOD):
        result[start : start + _PERIOD] = period[: result.size - start]
    return result.reshape(shape)


def floats(*shapes: Shape) -> list[NDArray[Any]]:
    """A float32 array from -1 to 1 for each shape, each with its own seed."""
    return [uniform(shape, TYPES["f32"], -1, 1, seed) for seed, shape in enumerate(shapes)]


@lru_cache(16)
def _period(dtype: np.dtype[Any], low: float, high: float, seed: int) -> NDArray[Any]:
    rng = np.random.default_rng(seed)
    if dtype.kind == "f":
        return rng.uniform(low, high, _PERIOD).astype(dtype)
    return rng.integers(int(low), int(high), _PERIOD, endpoint=True).astype(dtype)


def written(shape: Shape) -> str:
    return "x".join(map(str, shape))
