"""The shapes of operators that treat each channel of a whole image on its own."""

from lanewise.core.errors import invalid
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.primitives import reshaped
from lanewise.ops.vision.images import extents

_MOST_CHANNELS = 4


def as_batch(image: Array) -> Array:
    """`image` as (N, H, W, C), for a schedule that has its few channels compiled in."""
    if extents(image)[3] > _MOST_CHANNELS:
        raise invalid("image", f"has shape {image.shape}", f"at most {_MOST_CHANNELS} channels")
    return reshaped(image, extents(image))


def channel_shape(image: Array) -> Shape:
    """The shape of one number for each image and channel."""
    first = int(image.ndim == 4)
    return (*image.shape[:first], *image.shape[first + 2 :])
