"""Operators that read each output pixel from a position of its own in the input."""

from collections.abc import Sequence
from typing import Any

from lanewise.core.dtypes import f32, u8, u16, unsigned
from lanewise.core.errors import invalid, require_choice
from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.ops.checks import (
    as_image_size,
    require_plain,
    require_rank,
    require_rounding,
    require_shape,
)
from lanewise.ops.movement.borders import border_value
from lanewise.ops.quantized import converted
from lanewise.ops.vision.images import (
    extents,
    require_few_channels,
    require_image,
    shape_like,
    with_four_axes,
)
from lanewise.schedules.borders import BORDERS
from lanewise.schedules.warp.geometry import Affine, Geometry, Maps, Perspective
from lanewise.schedules.warp.sampling import Sampling
from lanewise.schedules.warp.warp import warp

_TYPES = "uint8, uint16, float32"
_LONGEST = 2**24  # Positions are float32, which cannot tell later pixels apart.


@operator(acl="WarpAffine", types=_TYPES)
def warp_affine(
    image: Array,
    *,
    output_to_input: Array,
    shape: Any = None,
    method: str = "bilinear",
    border: str = "replicate",
    value: Any = None,
    rounding: str = "nearest",
) -> Array:
    """Rotate, scale, shear or shift: output pixel (x, y) shows `output_to_input @ (x, y, 1)`.

    The 2x3 matrix is the inverse of what OpenCV takes by default. `shape` is the output's
    (height, width), and by default the input's. The other options are those of `remap`.

    >>> lw.warp_affine(np.uint8([[0, 10, 20]]), output_to_input=[[1, 0, 0.5], [0, 1, 0]])
    array([[ 5, 15, 20]], dtype=uint8)
    """
    require_shape("output_to_input", output_to_input, (2, 3))
    matrix = _positions("output_to_input", output_to_input)
    return _warped(image, Affine, [matrix], shape, method, border, value, rounding)


@operator(acl="WarpPerspective", types=_TYPES)
def warp_perspective(
    image: Array,
    *,
    output_to_input: Array,
    shape: Any = None,
    method: str = "bilinear",
    border: str = "replicate",
    value: Any = None,
    rounding: str = "nearest",
) -> Array:
    """Output pixel (x, y) shows (u / w, v / w), where (u, v, w) = `output_to_input @ (x, y, 1)`.

    The 3x3 matrix is the inverse of what OpenCV takes by default. `shape` is the output's
    (height, width), and by default the input's. The other options are those of `remap`.

    >>> lw.warp_perspective(np.uint8([[0, 10, 20]]), output_to_input=np.diag([1, 1, 2]))
    array([[ 0,  5, 10]], dtype=uint8)
    """
    require_shape("output_to_input", output_to_input, (3, 3))
    matrix = _positions("output_to_input", output_to_input)
    return _warped(image, Perspective, [matrix], shape, method, border, value, rounding)


@operator(acl="Remap", types=_TYPES)
def remap(
    image: Array,
    map_x: Array,
    map_y: Array,
    *,
    method: str = "bilinear",
    border: str = "replicate",
    value: Any = None,
    rounding: str = "nearest",
) -> Array:
    """Read an image of up to 4 channels at any positions: out[p] = image[map_y[p], map_x[p]].

    Pixel centres lie at whole positions, and positions are taken as float32. `method` is
    "bilinear" or "nearest". Beyond the image, `border` is "replicate", "reflect", "symmetric", or
    "constant" with `value`. A NaN position gives that value, and under other borders counts as 0.
    With `rounding="toward_zero"`, "bilinear" truncates integers, and "nearest" takes the floor.

    >>> lw.remap(np.uint8([[0, 10], [20, 30]]), np.float32([[1, 0.5]]), np.float32([[0, 0.5]]))
    array([[10, 15]], dtype=uint8)
    """
    require_rank("map_x", map_x, 2)
    require_shape("map_y", map_y, map_x.shape)
    maps = _positions("map_x", map_x), _positions("map_y", map_y)
    return _warped(image, Maps, maps, map_x.shape, method, border, value, rounding)


def _positions(argument: str, x: Array) -> Array:
    require_plain(argument, x)
    if not (x.dtype.is_float or x.dtype.is_integer):
        raise invalid(argument, f"has type {x.dtype}", "floats or integers")
    return converted(x, f32)


def _warped(
    image: Array,
    geometry: type[Geometry],
    places: Sequence[Array],
    shape: Any,
    method: str,
    border: str,
    value: Any,
    rounding: str,
) -> Array:
    require_image("image", image, (u8, u16, f32))
    require_choice("method", method, ("nearest", "bilinear"))
    require_choice("border", border, BORDERS)
    require_rounding(rounding)
    batch, height, width, channels = extents(image)
    size = (height, width) if shape is None else as_image_size("shape", shape)
    require_few_channels(image)
    if 0 in (height, width) and 0 not in size:
        raise invalid("image", f"has shape {image.shape}", "at least one pixel")
    if max(height, width, *size) > _LONGEST:
        came = f"goes from {(height, width)} to {size} pixels"
        raise invalid("image", came, f"at most {_LONGEST} along each axis")
    fill = border_value(image, value) if border == "constant" else 0
    operands = with_four_axes(image), primitives.literal(fill, image.dtype), *places
    dtype = image.dtype if method == "bilinear" else unsigned(image.dtype)
    how = Sampling(dtype, int(channels), method == "bilinear", border, rounding == "toward_zero")
    result = shape_like(image, *size), image.dtype
    return primitives.custom(warp, operands, [result], how, geometry, (batch, *size, channels))[0]
