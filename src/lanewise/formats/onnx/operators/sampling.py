"""Reading an image at the places that a grid gives."""

from itertools import product
from typing import Any, Literal

import lanewise as lw
from lanewise import lang
from lanewise.core.dtypes import f32, i32, promote
from lanewise.core.errors import invalid
from lanewise.formats import fills
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, indexed, literal, table
from lanewise.lang import Value, select
from lanewise.ops.checks import require_axes, require_shape

_CUBIC = -0.75


def _neighbours(place: Value, mode: str) -> list[tuple[Value, Any]]:
    """The pixels around a place on one axis, and their weights."""
    if mode == "nearest":
        return [(lang.rint(place), 1)]
    first = lang.floor(place)
    t, u = place - first, 1 - (place - first)
    if mode == "linear":
        return [(first, u), (first + 1, t)]
    inner = [((_CUBIC + 2) * d - (_CUBIC + 3)) * d * d + 1 for d in (t, u)]
    weights = _CUBIC * t * u * u, *inner, _CUBIC * u * t * t
    return [(first + offset, weight) for offset, weight in enumerate(weights, -1)]


def _reflected(pixel: Value, extent: Value, align_corners: bool) -> Value:
    """The mirror is the last pixel's centre if corners are aligned, and otherwise its edge."""
    period = lang.at_least(2 * extent - 2, 1) if align_corners else 2 * extent
    folded = pixel - period * lang.floor(pixel / period)
    return lang.at_most(folded, (period if align_corners else period - 1) - folded)


@operator()
def sampled(
    x: Array, grid: Array, mode: str, padding: str, align_corners: bool, in_pixels: bool = False
) -> Array:
    """A place has its last axis first, and runs from -1 to 1 unless it is `in_pixels`."""
    rank, work = x.ndim - 2, promote(promote(x.dtype, grid.dtype), f32)

    def taps(place: Value, extent: Value) -> list[tuple[Value, Any, Value]]:
        place = lang.convert(place, work)
        if not in_pixels:
            unit = place + 1
            place = unit / 2 * (extent - 1) if align_corners else (unit * extent - 1) / 2
        found = []
        for pixel, weight in _neighbours(place, mode):
            is_inside = (pixel >= 0) & (pixel < extent)
            pixel = _reflected(pixel, extent, align_corners) if padding == "reflection" else pixel
            found.append((lang.saturate(pixel, i32), weight, is_inside))
        return found

    def blend(image: Value, *numbers: Value) -> Value:
        total = lang.constant(0, work)
        for corner in product(*map(taps, numbers[:rank], numbers[rank:])):
            term = lang.convert(lang.lookup(image, *(tap[0] for tap in corner)), work)
            for _, weight, is_inside in corner:
                term = select(is_inside, term * weight, 0) if padding == "zeros" else term * weight
            total += term
        return lang.saturate(total, x.dtype)

    image = table(indexed(x, (..., *[None] * rank)), *range(2, x.ndim))
    places = [indexed(grid, (slice(None), None, ..., i)) for i in reversed(range(rank))]
    return elementwise(blend, image, *places, *(literal(n, work) for n in x.shape[2:]))


@converts("GridSample", "com.microsoft:GridSample")
def grid_sample(
    x: Array,
    grid: Array,
    *,
    align_corners: int = 0,
    mode: Literal["nearest", "linear", "cubic", "bilinear", "bicubic"] = "linear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
) -> Any:
    require_axes("X", x, 3)
    require_shape("grid", grid, (x.shape[0], *grid.shape[1 : x.ndim - 1], x.ndim - 2))
    if 0 in x.shape[2:]:
        raise invalid("X", f"has shape {x.shape}", "at least one pixel")
    return sampled(x, grid, mode.removeprefix("bi"), padding_mode, bool(align_corners))


@converts("AffineGrid")
def affine_grid(theta: Array, size: Known, *, align_corners: int = 0) -> Any:
    batch, _, *extents = size.tolist()
    rank, work = len(extents), theta.dtype.arithmetic
    require_shape("theta", theta, (batch, rank, rank + 1))
    columns = lw.reshape(lw.cast(theta, work), (batch, *[1] * rank, rank, rank + 1))
    grid = columns[..., rank]
    for axis, extent in enumerate(extents):
        twice = lw.cast(fills.arange(extent), work) * 2
        places = twice / max(extent - 1, 1) - 1 if align_corners else (twice + 1) / extent - 1
        grid += columns[..., rank - 1 - axis] * lw.reshape(places, (extent, *[1] * (rank - axis)))
    return lw.cast(grid, theta.dtype)
