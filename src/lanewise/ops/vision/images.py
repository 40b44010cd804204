"""The checks and shapes that image operators share."""

import math
from typing import Any

from lanewise.core.dtypes import DType, f32, i16, u8, u16
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.primitives import indexed, literal, reshaped
from lanewise.graph.stages import image_extents
from lanewise.ops.checks import require_plain, require_rank
from lanewise.schedules.borders import BORDERS

PIXEL_TYPES = (u8, u16, i16, f32)
TYPES = "uint8, uint16, int16, float32"
WHITE = {u8: 255, u16: 65535, f32: 1}
"""For rules whose constants assume a range."""
LARGEST_WINDOW = 2047  # A row of taps is unrolled, and this many take seconds to compile.
MOST_CHANNELS = 4


def require_image(argument: str, image: Array, types: tuple[DType, ...] = PIXEL_TYPES) -> None:
    require_rank(argument, image, 2, 3, 4)
    require_plain(argument, image)
    if image.dtype not in types:
        raise invalid(argument, f"has type {image.dtype}", " or ".join(map(str, types)))


def extents(image: Array) -> Shape:
    """The batch, height, width and channels of an image. One that it lacks counts as 1."""
    return image_extents(image.shape)


def shape_like(image: Array, height: int, width: int) -> Shape:
    """The shape of `image` at another size."""
    first = int(image.ndim == 4)
    return (*image.shape[:first], height, width, *image.shape[first + 2 :])


def require_border(border: Any) -> None:
    require_choice("border", border, (*BORDERS, "valid"))


def as_window(argument: str, size: Any) -> tuple[int, int]:
    """The rows and columns of a window that has a centre."""
    sizes = size if isinstance(size, tuple | list) else (size, size)
    if len(sizes) != 2 or any(as_integer(argument, n, 1) % 2 == 0 for n in sizes):
        raise invalid(argument, f"is {size!r}", "an odd number, or two: (rows, columns)")
    if max(sizes) > LARGEST_WINDOW:
        raise invalid(argument, f"is {size!r}", f"at most {LARGEST_WINDOW}")
    return int(sizes[0]), int(sizes[1])


def require_few_channels(image: Array) -> None:
    """For schedules that have the number of channels compiled in."""
    if extents(image)[3] > MOST_CHANNELS:
        raise invalid("image", f"has shape {image.shape}", f"at most {MOST_CHANNELS} channels")


def with_four_axes(image: Array) -> Array:
    """A view of `image` as (N, H, W, C)."""
    return indexed(image, (None,) * (image.ndim < 4) + (...,) + (None,) * (image.ndim == 2))


def as_batch(image: Array) -> Array:
    """An image of few channels as (N, H, W, C)."""
    require_few_channels(image)
    return reshaped(image, extents(image))


def channel_shape(image: Array) -> Shape:
    """The shape of one number for each image and channel."""
    first = int(image.ndim == 4)
    return (*image.shape[:first], *image.shape[first + 2 :])


def as_level(number: float, dtype: DType) -> Array:
    """A threshold of 0 or more as a scalar of `dtype`, which the same pixels exceed."""
    return literal(number if dtype.is_float else math.floor(min(number, dtype.highest)), dtype)
