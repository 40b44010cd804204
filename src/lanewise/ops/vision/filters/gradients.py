"""Differences between neighbouring pixels: Sobel's, Scharr's, and the plain one."""

from collections.abc import Sequence
from functools import partial
from operator import sub
from typing import Any

from lanewise.core.dtypes import as_dtype, f32, promote
from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.ops.quantized import converted
from lanewise.ops.vision.images import TYPES, require_image
from lanewise.ops.vision.sums import binomial, holding, weighted
from lanewise.ops.vision.windows import Window

Gradient = tuple[Array, Array] | Array


def _gradient(
    image: Array, smoothing: Sequence[int], direction: str, dtype: Any, border: str, value: Any
) -> Gradient:
    require_image("image", image)
    require_choice("direction", direction, ("both", "x", "y"))
    size = len(smoothing)
    window, inner = Window.on(image, (size, size), border, value), binomial(size - 1)
    difference = list(map(sub, [0, *inner], [*inner, 0]))
    gain = sum(smoothing) * sum(weight for weight in difference if weight > 0)
    exact = holding(image.dtype, gain * (1 + image.dtype.is_signed), is_signed=True)
    wanted = exact if dtype is None else as_dtype(dtype)
    if wanted is not f32 and promote(exact, wanted) is not wanted:
        raise invalid("dtype", f"is {wanted}", f"{exact}, a wider type, or float32")

    def along(down: Sequence[int], across: Sequence[int]) -> Array:
        first = holding(image.dtype, sum(map(abs, down)), is_signed=True)
        passes = (
            partial(weighted, weights=down, dtype=first),
            partial(weighted, weights=across, dtype=exact),
        )
        return converted(window.separable(image, *passes), wanted)

    dx, dy = along(smoothing, difference), along(difference, smoothing)
    if direction == "both":
        return dx, dy
    return dx if direction == "x" else dy


@operator(acl="Sobel3x3, Sobel5x5, Sobel7x7", types=TYPES)
def sobel(
    image: Array,
    size: int = 3,
    *,
    direction: str = "both",
    dtype: Any = None,
    border: str = "replicate",
    value: Any = None,
) -> Gradient:
    """Return (dx, dy): right minus left and below minus above, unscaled, or one by `direction`.

    Size 3 takes [-1 0 1] along the axis and [1 2 1] across it. Each larger odd size smooths both by
    [1 2 1] again. Integers give the narrowest signed type that is exact, unless `dtype` is wider:
    from uint8, that is int16 up to size 5 and then int32.

    >>> lw.sobel(np.uint8([[0, 1, 3]]), direction="x")
    array([[ 4, 12,  8]], dtype=int16)
    """
    if as_integer("size", size) not in range(3, 32, 2):
        raise invalid("size", f"is {size}", "an odd number from 3 to 31")
    return _gradient(image, binomial(size), direction, dtype, border, value)


@operator(acl="Scharr3x3", types=TYPES)
def scharr(
    image: Array,
    *,
    direction: str = "both",
    dtype: Any = None,
    border: str = "replicate",
    value: Any = None,
) -> Gradient:
    """As `sobel` of size 3, but with [3 10 3] across the axis, which treats angles more evenly.

    >>> lw.scharr(np.uint8([[0, 1, 3]]), direction="x")
    array([[16, 48, 32]], dtype=int16)
    """
    return _gradient(image, [3, 10, 3], direction, dtype, border, value)


@operator(acl="Derivative", types=TYPES)
def derivative(
    image: Array,
    *,
    direction: str = "both",
    dtype: Any = None,
    border: str = "replicate",
    value: Any = None,
) -> Gradient:
    """As `sobel` of size 3, but with no smoothing: dx[y, x] = image[y, x + 1] - image[y, x - 1].

    >>> lw.derivative(np.uint8([[0, 1, 3]]), direction="x")
    array([[1, 3, 2]], dtype=int16)
    """
    return _gradient(image, [0, 1, 0], direction, dtype, border, value)
