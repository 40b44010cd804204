"""Gaussian and Laplacian pyramids."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import as_dtype, i32
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise
from lanewise.graph.stages import stage
from lanewise.ops.checks import as_real, require_rounding
from lanewise.ops.elementwise.arithmetic import add, subtract
from lanewise.ops.vision.filters.blurring import binomial_blur
from lanewise.ops.vision.geometry import samplings
from lanewise.ops.vision.geometry.resampling import Resampling
from lanewise.ops.vision.geometry.resizing import resize
from lanewise.ops.vision.images import PIXEL_TYPES, TYPES, extents, require_image, shape_like
from lanewise.ops.vision.sums import holding
from lanewise.ops.vision.windows import Window
from lanewise.schedules.borders import BORDERS

_GRIDS = ("even", "acl")
_BLUR = (5, 5)
_MOST_LEVELS = 256


def _checked_levels(image: Array, levels: Any, grid: str, rounding: str) -> int:
    require_image("image", image)
    require_choice("grid", grid, _GRIDS)
    require_rounding(rounding)
    if as_integer("levels", levels, 1) > _MOST_LEVELS:
        raise invalid("levels", f"is {levels}", f"at most {_MOST_LEVELS}")
    return int(levels)


def _skip(image: Array, grid: str) -> tuple[int, int]:
    """The first row and column that halving keeps."""
    rows, columns = (int(grid == "acl" and n % 2 == 0) for n in extents(image)[1:3])
    return rows, columns


@operator(acl="GaussianPyramidHalf, GaussianPyramidOrb", types=TYPES)
def gaussian_pyramid(
    image: Array,
    levels: int,
    *,
    scale: float = 0.5,
    grid: str = "even",
    border: str = "replicate",
    value: Any = None,
    rounding: str = "nearest",
) -> list[Array]:
    """Return `levels` images: this one, and each 5x5 blur of the last at `scale` times its size.

    Sizes round up. Halving keeps the even pixels, and another scale, such as ORB's 2**-0.25,
    resizes bilinearly. With `grid="acl"`, halving keeps the odd pixels of an axis of even length,
    and resizing takes the nearest.

    >>> [x.shape for x in lw.gaussian_pyramid(np.zeros((9, 12), np.uint8), 3)]
    [(9, 12), (5, 6), (3, 3)]
    """
    count, pyramid = _checked_levels(image, levels, grid, rounding), [image]
    if not 0 < as_real("scale", scale) < 1:
        raise invalid("scale", f"is {scale!r}", "a number between 0 and 1")
    while len(pyramid) < count:
        last = pyramid[-1]
        window = Window.on(last, _BLUR, border, value)
        if scale == 0.5:
            pyramid.append(binomial_blur(last, window, rounding, step=2, skip=_skip(last, grid)))
        else:
            blurred = binomial_blur(last, window, rounding)
            shape = [math.ceil(n * float(scale)) for n in extents(blurred)[1:3]]
            method = "nearest" if grid == "acl" else "bilinear"
            pyramid.append(resize(blurred, shape=shape, method=method, rounding=rounding))
    return pyramid


def _doubling(axis: int, old: Any, new: Any) -> samplings.Taps:
    """The 5-tap blur of an image that has zeros between its pixels."""
    d = np.arange(new[axis])
    return d // 2 - 1, np.array([[1, 0], [6, 4], [1, 4]])[:, d % 2] / 8


def _doubled(image: Array, like: Array, grid: str) -> Array:
    height, width = extents(like)[1:3]
    if grid == "acl":
        found: Array = resize(image, shape=(height, width), method="nearest")
        return found
    return Resampling(_doubling, 3)(image, (height, width), image.dtype)


@operator(acl="LaplacianPyramid", types=TYPES)
def laplacian_pyramid(
    image: Array,
    levels: int,
    *,
    grid: str = "even",
    border: str = "replicate",
    value: Any = None,
    rounding: str = "nearest",
) -> tuple[list[Array], Array]:
    """Return `levels` images of detail, the finest first, and the small image that is left.

    Each is a level of the Gaussian pyramid minus the next one, smoothly enlarged; so
    `laplacian_reconstruct` gives the image back. Integers have details of the next wider signed
    type. With `grid="acl"`, each is a level minus its own blur, and the last blur is what is left.

    >>> details, low = lw.laplacian_pyramid(np.full((8, 8), 7, np.uint8), 2)
    >>> [(x.shape, int(x.max())) for x in (*details, low)]
    [((8, 8), 0), ((4, 4), 0), ((2, 2), 7)]
    """
    count, wide = (
        _checked_levels(image, levels, grid, rounding),
        holding(image.dtype, 2, is_signed=True),
    )
    require_choice("border", border, BORDERS)
    if grid == "even":
        pyramid = gaussian_pyramid(image, count + 1, border=border, value=value, rounding=rounding)
        pairs = pairwise(pyramid)
        return [subtract(x, _doubled(y, x, grid), dtype=wide) for x, y in pairs], pyramid[-1]
    details = []
    for _ in range(count):
        blurred = binomial_blur(image, Window.on(image, _BLUR, border, value), rounding)
        details.append(subtract(image, blurred, dtype=wide))
        half = shape_like(image, *((n + 1) // 2 for n in extents(image)[1:3]))
        image = stage(
            lambda pixel, x=image: pixel(*_skip(x, grid)), [blurred], half, steps=[(2, 2)]
        )
    return details, blurred


@operator(acl="LaplacianReconstruct", types=TYPES)
def laplacian_reconstruct(
    details: Sequence[Array], low: Array, *, grid: str = "even", dtype: Any = None
) -> Array:
    """Undo `laplacian_pyramid`: enlarge `low` and add each image of detail, the coarsest first.

    Each sum saturates to `dtype`, by default that of `low`. With `grid="acl"` only the last does,
    and pixels are repeated to enlarge them, which is no exact inverse.

    >>> image = np.uint8([[1, 200, 3, 40, 5]])
    >>> lw.laplacian_reconstruct(*lw.laplacian_pyramid(image, 2))
    array([[  1, 200,   3,  40,   5]], dtype=uint8)
    """
    require_image("low", low)
    require_choice("grid", grid, _GRIDS)
    wanted = low.dtype if dtype is None else as_dtype(dtype)
    if wanted not in PIXEL_TYPES:
        raise invalid("dtype", f"is {wanted}", TYPES)
    image = low
    for i, detail in enumerate(reversed(details)):
        require_image("details", detail, (*PIXEL_TYPES, i32))
        is_enlarged = grid == "even" or i > 0
        size = [(n + 1) // 2 if is_enlarged else n for n in extents(detail)[1:3]]
        if image.shape != shape_like(detail, *size):
            raise invalid(
                "details", f"has shape {detail.shape} before {image.shape}", "halving sizes"
            )
        image = add(_doubled(image, detail, grid) if is_enlarged else image, detail)
        if grid == "even":
            image = elementwise(lambda x: lang.saturate(x, wanted), image)
    return elementwise(lambda x: lang.saturate(x, wanted), image)
