"""Corners: Harris's and FAST's, and the suppression that leaves one pixel of each."""

import functools
from collections.abc import Callable
from dataclasses import replace
from operator import add, mul
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32, i32, u8
from lanewise.core.errors import as_integer, invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import broadcast, custom, elementwise, literal, reshaped, trimmed
from lanewise.graph.stages import Tap, looped
from lanewise.lang import Formula, Value
from lanewise.ops.checks import as_flag, as_non_negative, as_real, require_countable
from lanewise.ops.vision.features.arcs import RADIUS, Contrast
from lanewise.ops.vision.features.points import nonzero_points
from lanewise.ops.vision.filters.gradients import sobel
from lanewise.ops.vision.images import TYPES, WHITE, as_level, require_image
from lanewise.ops.vision.windows import Window
from lanewise.schedules.pipeline.stages import Near, Read
from lanewise.schedules.vision.point_lists import shift_points
from lanewise.schedules.vision.spacing import space_out

Corners = tuple[Array, Array]

_TYPES = "uint8, uint16, float32"
_SMALL_BLOCK = 7  # Up to here, it is quicker to multiply again for each row than to keep products.
_EARLIER = ((-1, -1), (-1, 0), (-1, 1), (0, -1))


def _peak(pixel: Tap) -> Value:
    earlier = functools.reduce(lang.maximum, (pixel(dy, dx) for dy, dx in _EARLIER))
    later = functools.reduce(lang.maximum, (pixel(-dy, -dx) for dy, dx in _EARLIER))
    return lang.select((pixel() >= earlier) & (pixel() > later), pixel(), 0)


@operator(acl="NonMaximaSuppression3x3", types=TYPES)
def non_max_suppression3x3(image: Array, *, border: str = "replicate", value: Any = None) -> Array:
    """Keep each pixel that is the largest of its 3x3 window, and make the others 0.

    It may equal the four neighbours before it in raster order, but must exceed the four after it.
    So a replicated border, which equals the pixel, lets none survive in the last row or column.

    >>> lw.non_max_suppression3x3(np.uint8([[1, 5, 5, 2, 3]]), border="constant")
    array([[0, 0, 5, 0, 3]], dtype=uint8)
    """
    require_image("image", image)
    return Window.on(image, (3, 3), border, value).apply(_peak, image)


@operator(acl="HarrisCorners", types=_TYPES)
def harris_response(
    image: Array,
    *,
    sensitivity: float = 0.04,
    gradient_size: int = 3,
    block_size: int = 3,
    border: str = "replicate",
    value: Any = None,
) -> Array:
    """Return det(M) - sensitivity * trace(M)**2 as float32: high at corners, negative along edges.

    M is the sum of [[dx * dx, dx * dy], [dx * dy, dy * dy]] over an odd block around the pixel, for
    Sobel's gradient divided by white * block_size * 2**(gradient_size - 1). White is an integer
    type's highest value, or 1. The border applies to the image, and again to Sobel's gradient.

    >>> response = lw.harris_response(np.pad(np.full((8, 8), 255, np.uint8), 4))
    >>> [round(float(response[at]), 3) for at in [(4, 4), (4, 8), (8, 8)]]  # Corner, side, middle.
    [0.097, -0.018, 0.0]
    """
    require_image("image", image, tuple(WHITE))
    if as_integer("gradient_size", gradient_size) not in (3, 5, 7):
        raise invalid("gradient_size", f"is {gradient_size}", "3, 5 or 7")
    if as_integer("block_size", block_size) not in range(1, 32, 2):
        raise invalid("block_size", f"is {block_size}", "an odd number from 1 to 31")
    reach = gradient_size + block_size - 1
    fill = Window.on(image, (reach, reach), border, value).fill
    dx, dy = sobel(image, gradient_size, dtype=f32, border=border, value=value)
    block = Window(block_size, block_size, border, fill)
    # Only some targets fuse a product with a sum, so integers do that only where it is exact.
    may_fuse = image.dtype is f32 or (image.dtype is u8 and gradient_size == 3)
    sums = [_sum_of_products(block, *x, may_fuse) for x in ((dx, dx), (dx, dy), (dy, dy))]

    def response(xx: Value, xy: Value, yy: Value, k: Value, scale: Value) -> Value:
        trace = xx + yy
        return (xx * yy - xy * xy - k * (trace * trace)) * scale

    unit = WHITE[image.dtype] * block_size * 2 ** (gradient_size - 1)
    numbers = as_real("sensitivity", sensitivity), unit**-4.0
    return elementwise(response, *sums, *(literal(x, f32) for x in numbers))


def _sum_of_products(block: Window, a: Array, b: Array, may_fuse: bool) -> Array:
    size, square = block.rows, block.fill * block.fill
    if size > _SMALL_BLOCK:
        return replace(block, fill=square).combined(elementwise(mul, a, b), add)

    def down(p: Tap, q: Tap) -> Value:
        first, *rest = range(-(size // 2), size // 2 + 1)
        total = p(first) * q(first)
        for dy in rest:
            total = lang.multiply_add(p(dy), q(dy), total) if may_fuse else total + p(dy) * q(dy)
        return total

    columns = replace(block, columns=1).apply(down, a, b)
    return replace(block, rows=1, fill=size * square).combined(columns, add)


@operator(acl="HarrisCorners", types=_TYPES)
def harris_corners(
    image: Array,
    threshold: float,
    *,
    min_distance: float = 0,
    sensitivity: float = 0.04,
    gradient_size: int = 3,
    block_size: int = 3,
    border: str = "replicate",
    value: Any = None,
) -> Corners:
    """Return (points, strengths) for a grey image: int32 rows of (x, y), and `harris_response`.

    Corners are the peaks of the response (see `non_max_suppression3x3`) above `threshold`. They
    come strongest first, equal ones in raster order, and one is dropped if it is nearer than
    `min_distance` to an earlier one. Points are in the image's coordinates with any `border`.

    >>> square = np.pad(np.full((6, 6), 255, np.uint8), 4)
    >>> lw.harris_corners(square, 0.01)[0].tolist()
    [[4, 4], [9, 4], [4, 9], [9, 9]]
    >>> lw.harris_corners(square, 0.01, min_distance=6)[0].tolist()
    [[4, 4], [9, 9]]
    """
    image, least = _as_grey(image), literal(as_non_negative("threshold", threshold), f32)
    require_countable("image", image.size, "pixels", i32)
    response = harris_response(
        image,
        sensitivity=sensitivity,
        gradient_size=gradient_size,
        block_size=block_size,
        border=border,
        value=value,
    )
    distance = as_non_negative("min_distance", min_distance)
    margin = (gradient_size + block_size) // 2 if border == "valid" else 0
    Window.on(image, (2 * margin + 1, 2 * margin + 1), border, value)  # Checks the image's size.
    peaks = non_max_suppression3x3(response, border=border)
    peaks = elementwise(lambda x, least: lang.select(x > least, x, 0), peaks, least)
    found = _listed(peaks, margin, lambda strength: strength)
    results = [(x.shape, x.dtype) for x in found]
    points, strengths, count = custom(space_out, found, results, image.shape, distance)
    return trimmed(points, count), trimmed(strengths, count)


@operator(acl="FastCorners", types=_TYPES)
def fast_corners(image: Array, threshold: float, *, suppress: bool = True) -> Corners:
    """Return (points, strengths) for a grey image: int32 rows of (x, y) in raster order.

    A corner has nine neighbouring pixels, on the ring of 16 at radius 3, that are all brighter or
    all darker than it by more than `threshold`. Its strength, of the image's type, is the largest
    threshold that it passes (for floats, the least that it fails). With `suppress`, only local
    peaks of strength are kept. No corner lies within 3 pixels of the edge, or 4 with suppression.

    >>> lw.fast_corners(np.pad(np.uint8([[100]]), 5), 20)
    (array([[5, 5]], dtype=int32), array([99], dtype=uint8))
    """
    image = _as_grey(image)
    dtype, margin = image.dtype, RADIUS + as_flag("suppress", suppress)
    least = as_level(as_non_negative("threshold", threshold), dtype)
    if min(image.shape) <= 2 * margin:
        contrasts = broadcast(literal(0, dtype), (0, 0))
    else:
        inner = tuple(n - 2 * RADIUS for n in image.shape)
        ring = Read(Near(0, 2 * RADIUS), Near(0, 2 * RADIUS))
        contrasts = looped(Contrast(dtype), dtype, inner, [(image, ring)], [least])
        contrasts = non_max_suppression3x3(contrasts, border="valid") if suppress else contrasts
    points, strengths, count = _listed(contrasts, margin, lambda x: x if dtype.is_float else x - 1)
    return trimmed(points, count), trimmed(strengths, count)


def _as_grey(image: Array) -> Array:
    require_image("image", image, tuple(WHITE))
    if image.ndim == 4 or (image.ndim == 3 and image.shape[2] != 1):
        raise invalid("image", f"has shape {image.shape}", "one grey image: (H, W) or (H, W, 1)")
    return image if image.ndim == 2 else reshaped(image, image.shape[:2])


def _listed(marks: Array, margin: int, strength: Callable[[Value], Value]) -> list[Array]:
    """The points, strengths and count of the non-zero `marks`, which lack the image's `margin`."""
    *found, count = nonzero_points(marks)
    results, formula = [(x.shape, x.dtype) for x in found], Formula.trace(strength, [marks.dtype])
    return [*custom(shift_points, [*found, count], results, margin, formula), count]
