"""What the generators of image operators share."""

import numpy as np
from support import is_float

PIXELS = "uint8", "uint8", "uint16", "int16", "float32"
LEVELS = "uint8", "uint8", "uint16", "float32"
"""The types that have a white."""
BORDERS = "replicate", "constant", "reflect", "symmetric"
ROUNDINGS = "nearest", "nearest", "toward_zero"
ULP = 2.0**-23


def image_shape(draw, channels=(1, 2, 3, 4), ranks=(2, 3, 4), least=(1, 1), size=2500):
    """`least` is the height and width to start from."""
    rank, count = draw.choice(*ranks), draw.choice(*channels)
    sides = draw.shape(2, size=size // (count if rank > 2 else 1) + 1)
    if draw.rng.random() < 0.08:  # Kernels cut long rows into strips.
        sides = draw.extent(1, 2 + size // 400), draw.extent(600, 3000)
    sides = [n + int(more) - 1 for n, more in zip(sides, least)]
    return (*[draw.extent(1, 3)] * (rank == 4), *sides, *[count] * (rank > 2))


def sides(image):
    return image.shape[image.ndim == 4 :][:2]


def pixels(draw, shape, dtype):
    """Noise, stretches of the type's ends, or a few levels. Floats may have NaN or infinity."""
    image, kind = draw.array(shape, dtype, extreme=not is_float(dtype)), draw.rng.integers(6)
    if kind == 0 and dtype == "float32":
        image.flat[draw.rng.integers(image.size, size=3)] = np.nan, np.inf, -np.inf
    elif kind == 0:
        ends = draw.rng.permutation([np.iinfo(dtype).min, np.iinfo(dtype).max])
        image[...] = ends[0]
        image.flat[draw.rng.integers(image.size) :] = ends[1]
    elif kind == 1:
        image[...] = draw.rng.integers(1, 4, shape)
    return image


def sometimes_empty(draw, image):
    """For operators that keep the shape."""
    axis = draw.rng.integers(image.ndim * 30)
    return image.take([], axis) if axis < image.ndim else image


def bordered(draw, dtype, borders=(*BORDERS, "valid")):
    value = draw.array((), dtype, extreme=not is_float(dtype)).item()
    return {"border": draw.choice(*borders), "value": value}


def image_under(draw, window, types=PIXELS, channels=(1, 2, 3, 4, 7, 19), size=2500):
    """An image, and the options of a border with which it has room for `window`."""
    dtype = draw.choice(*types)
    border = bordered(draw, dtype)
    is_valid = border["border"] == "valid"
    shape = image_shape(draw, channels, least=window if is_valid else (1, 1), size=size)
    image = pixels(draw, shape, dtype)
    return image if is_valid else sometimes_empty(draw, image), border


def each_image(reference, image, *args, **options):
    """Applies a reference for (H, W) and (H, W, C) to a batch too, and to an empty image."""
    if image.size == 0:
        return image
    if image.ndim < 4:
        return reference(image, *args, **options)
    return np.stack([reference(x, *args, **options) for x in image])
