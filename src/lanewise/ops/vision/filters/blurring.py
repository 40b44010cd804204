"""Box and Gaussian blurs."""

import functools
import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise import lang
from lanewise.core.dtypes import f32, u8, u16
from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import constant, elementwise
from lanewise.lang import Value, convert
from lanewise.ops.checks import as_positives, require_rounding
from lanewise.ops.vision.images import LARGEST_WINDOW, TYPES, as_window, require_image
from lanewise.ops.vision.sums import as_pixel, binomial, divided, holding, weighted
from lanewise.ops.vision.windows import Window

_LARGEST_BINOMIAL = 5
# Bytes are blurred in 16 bits, with this many after the point. Each product may lose the last.
_FRACTION, _LARGEST_FIXED = 7, 31

Numbers = Callable[[int], Value]


@operator(acl="Box3x3", types=TYPES)
def box_blur(
    image: Array,
    size: Any = 3,
    *,
    border: str = "replicate",
    value: Any = None,
    rounding: str = "nearest",
) -> Array:
    """Return the mean of each window of an odd `size`, or of (rows, columns).

    >>> lw.box_blur(np.uint8([[0, 9, 0, 0]]))
    array([[3, 3, 3, 0]], dtype=uint8)
    """
    require_image("image", image)
    require_rounding(rounding)
    window, dtype = Window.on(image, as_window("size", size), border, value), image.dtype
    count = window.rows * window.columns
    widen = [partial(convert, dtype=holding(dtype, n)) for n in (window.rows, count)]
    totals = window.combined(image, add, widen)
    return elementwise(lambda total: divided(total, count, dtype, rounding), totals)


@operator(acl="Gaussian3x3, Gaussian5x5", types=TYPES)
def gaussian_blur(
    image: Array,
    size: Any = None,
    *,
    sigma: Any = None,
    border: str = "replicate",
    value: Any = None,
    rounding: str = "nearest",
) -> Array:
    """Blur with weights exp(-d**2 / (2 * sigma**2)) that add up to 1, in a window of an odd `size`.

    Each may be a pair, for rows and columns. Given `sigma` alone, the window reaches 3 sigmas.
    Given `size` alone (3 by default), the weights are [1 2 1] / 4 or [1 4 6 4 1] / 16, and beyond
    5 those of sigma = 0.15 * size + 0.35.

    >>> lw.gaussian_blur(np.uint8([[0, 0, 16, 0, 0]]), size=5)
    array([[1, 4, 6, 4, 1]], dtype=uint8)
    """
    require_image("image", image)
    require_rounding(rounding)
    sigmas = None if sigma is None else as_positives("sigma", sigma, 2)
    if size is None:
        if sigmas and max(sigmas) > (most := LARGEST_WINDOW // 6):
            raise invalid("sigma", f"is {sigma!r}", f"at most {most}, unless `size` is given")
        size = 3 if sigmas is None else [2 * math.ceil(3 * x) + 1 for x in sigmas]
    window = Window.on(image, sizes := as_window("size", size), border, value)
    if sigmas is None and max(sizes) <= _LARGEST_BINOMIAL:
        return binomial_blur(image, window, rounding)
    halves = [_half_bell(n, sigmas[i] if sigmas else None) for i, n in enumerate(sizes)]
    if image.dtype is u8 and rounding == "nearest" and max(sizes) <= _LARGEST_FIXED:
        return _fixed_point_blur(image, window, halves)

    @lang.always_fused(image.dtype.is_integer)
    def down(pixels: list[Value], weights: Numbers, _: Numbers) -> Value:
        return _float_sum([convert(x, holding(x.dtype, 2)) for x in pixels], weights)

    @lang.always_fused(image.dtype.is_integer)
    def across(sums: list[Value], _: Numbers, weights: Numbers) -> Value:
        return as_pixel(_float_sum(sums, weights), image.dtype, rounding)

    return window.separable(image, down, across, [constant(x.astype(np.float32)) for x in halves])


def binomial_blur(image: Array, window: Window, rounding: str, **sampling: Any) -> Array:
    """Exact sums, divided once. `sampling` is for `Window.separable`."""
    down, across = binomial(window.rows), binomial(window.columns)
    dtype, total = image.dtype, sum(down) * sum(across)
    return window.separable(
        image,
        lambda pixels: weighted(pixels, down, holding(dtype, sum(down))),
        lambda sums: divided(weighted(sums, across, holding(dtype, total)), total, dtype, rounding),
        **sampling,
    )


def _half_bell(size: int, sigma: float | None) -> NDArray[np.float64]:
    """The weights of the pairs of pixels from the edge to the middle, which is its own pair."""
    if sigma is None and size <= _LARGEST_BINOMIAL:
        bell = np.array(binomial(size), np.float64)
    else:
        with np.errstate(over="ignore"):
            bell = np.exp(
                -0.5 * ((np.arange(size) - size // 2) / (sigma or 0.15 * size + 0.35)) ** 2
            )
    half: NDArray[np.float64] = bell[: size // 2 + 1] / bell.sum()
    half[-1] /= 2
    return half


def _pairs(pixels: Sequence[Value]) -> list[Value]:
    return [pixels[i] + pixels[-1 - i] for i in range(len(pixels) // 2 + 1)]


def _float_sum(pixels: Sequence[Value], weights: Numbers) -> Value:
    first, *rest = (convert(x, f32) for x in _pairs(pixels))
    total = first * weights(0)
    for i, pair in enumerate(rest, 1):
        total = lang.multiply_add(pair, weights(i), total)
    return total


def _fixed_point_blur(image: Array, window: Window, halves: Sequence[NDArray[np.float64]]) -> Array:
    """Within 1/7 of a step of the exact blur before it rounds, and the same on every target."""

    def total(pairs: Sequence[Value], weights: Numbers, more: int) -> Value:
        products = (lang.multiply_high(x, weights(i)) for i, x in enumerate(pairs))
        lost = len(pairs) // 2  # On average.
        return functools.reduce(add, products) + (lost + more)

    def down(pixels: list[Value], weights: Numbers, _: Numbers) -> Value:
        return total(
            [x << _FRACTION for x in _pairs([convert(x, u16) for x in pixels])], weights, 0
        )

    def across(sums: list[Value], _: Numbers, weights: Numbers) -> Value:
        return convert(total(_pairs(sums), weights, 1 << _FRACTION - 1) >> _FRACTION, u8)

    # Rounding the running sum makes the weights add up to just 1.
    weights = [np.diff(np.rint(np.cumsum(x) * 2**16), prepend=0).astype(np.uint16) for x in halves]
    return window.separable(image, down, across, list(map(constant, weights)))
