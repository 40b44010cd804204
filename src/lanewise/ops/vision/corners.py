"""Corners: Harris's and FAST's, and the suppression that leaves one pixel of each."""

import functools
from operator import add, mul
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32
from lanewise.core.errors import as_integer, invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.graph.stages import Tap
from lanewise.lang import Value
from lanewise.ops.checks import as_real
from lanewise.ops.vision.gradients import sobel
from lanewise.ops.vision.images import TYPES, require_image
from lanewise.ops.vision.white import WHITE
from lanewise.ops.vision.windows import Window

_TYPES = "uint8, uint16, float32"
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

    >>> square = np.pad(np.full((4, 4), 255, np.uint8), 2)
    >>> np.sign(lw.harris_response(square)[2, :4]).tolist()
    [1.0, 1.0, 1.0, 1.0]
    """
    require_image("image", image, tuple(WHITE))
    if as_integer("gradient_size", gradient_size) not in (3, 5, 7):
        raise invalid("gradient_size", f"is {gradient_size}", "3, 5 or 7")
    if as_integer("block_size", block_size) not in range(1, 32, 2):
        raise invalid("block_size", f"is {block_size}", "an odd number from 1 to 31")
    reach = gradient_size + block_size - 1
    fill = Window.on(image, (reach, reach), border, value).fill
    dx, dy = sobel(image, gradient_size, dtype=f32, border=border, value=value)
    block = Window(block_size, block_size, border, fill * fill)
    sums = [block.combined(elementwise(mul, *x), add) for x in ((dx, dx), (dx, dy), (dy, dy))]

    def response(xx: Value, xy: Value, yy: Value, k: Value, scale: Value) -> Value:
        trace = xx + yy
        return (xx * yy - xy * xy - k * (trace * trace)) * scale

    unit = WHITE[image.dtype] * block_size * 2 ** (gradient_size - 1)
    numbers = as_real("sensitivity", sensitivity), unit**-4.0
    return elementwise(response, *sums, *(literal(x, f32) for x in numbers))
