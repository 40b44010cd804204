"""Operators that give an image another size."""

from typing import Any

from lanewise.core.dtypes import f32
from lanewise.core.errors import invalid, require_choice
from lanewise.core.quantization import Quantization
from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.ops.checks import (
    as_flag,
    as_image_size,
    as_real,
    as_sizes,
    require_rank,
    require_rounding,
)
from lanewise.ops.movement.borders import border_value
from lanewise.ops.promotion import repeated
from lanewise.ops.quantized import quantized, real, require_no_quantization
from lanewise.ops.spatial import channels_last, require_whole_channels
from lanewise.ops.vision.geometry.resampling import Resampling, halved
from lanewise.ops.vision.geometry.samplings import GRIDS, Filter
from lanewise.ops.vision.images import extents
from lanewise.schedules.borders import BORDERS

_METHODS = ("nearest", "bilinear", "bicubic", "area")
_TYPES = "floats, integers up to 16 bits, quantized; nearest: any"
_WIDE_PIXEL_BYTES = 64
_LONGEST = 2**22  # The longest axis on which float32 finds a position to within a pixel.


def resized(
    x: Array,
    size: tuple[int, int],
    how: Filter,
    border: str = "replicate",
    fill: Any = None,
    rounding: str = "nearest",
    quantization: Quantization | None = None,
) -> Array:
    method, old, q = how.method, extents(x)[1:3], x.quantization
    require_choice("method", method, _METHODS)
    if how.antialias and method not in ("bilinear", "bicubic"):
        raise invalid("method", f"is {method!r}", "'bilinear' or 'bicubic', to be antialiased")
    if method != "nearest" and not (x.dtype.is_float or (x.dtype.is_integer and x.dtype.bits < 32)):
        raise invalid("x", f"has type {x.dtype}", 'floats, 8 or 16 bits, or `method="nearest"`')
    if 0 in old and 0 not in size:
        raise invalid("x", f"has shape {x.shape}", "at least one pixel")
    if any(n > _LONGEST for n in (*size, *old)):
        came = f"goes from {old} to {size} pixels"
        raise invalid("x", came, f"at most {_LONGEST} along each axis")
    require_whole_channels(x, (1, 2) if x.ndim == 4 else (0, 1))
    if q is None:
        require_no_quantization(quantization)
    rescales = quantization not in (None, q)
    dtype = f32 if rescales and method != "nearest" else x.dtype  # So as to round only once.
    is_plain = how == Filter(method) and method in ("bilinear", "area") and not rescales
    if is_plain and x.dtype.is_integer and old == (2 * size[0], 2 * size[1]):
        return Array(halved(Array(x.node), rounding).node, q)
    # Pillow clips a cubic's overshoot after each axis, so there its order of the axes matters too.
    rounds_twice = how.antialias and method == "bicubic" and dtype.is_integer
    goes_down_first = how.fixed_taps is None
    if rounds_twice:
        goes_down_first = old[0] > size[0] and old[0] - size[0] > 2 * (old[1] - size[1])
        rounding = "half_up" if rounding == "nearest" else rounding
    elif how.keeps_aspect and how.fixed_taps != 1 and dtype.is_float and fill != 0:
        # The axis with the bars comes last, since a weighted sum of their value would round it.
        goes_down_first = size[0] * old[1] < size[1] * old[0]
    resample = Resampling(
        how.taps,
        how.fixed_taps,
        border,
        fill,
        rounding,
        may_overshoot=method == "bicubic",
        goes_down_first=goes_down_first,
        rounds_twice=rounds_twice,
    )
    y = Array(resample(x, size, dtype).node, q)
    return quantized(real(y), x.dtype, quantization) if rescales else y


def _as_region(region: Any, x: Array) -> tuple[float, ...]:
    edges = [as_real("region", n) for n in region] if isinstance(region, tuple | list) else []
    height, width = extents(x)[1:3]
    spans = zip(edges, edges[2:], (height, width))
    if len(edges) != 4 or not all(0 <= start < stop <= n for start, stop, n in spans):
        expected = f"(top, left, bottom, right), inside {height}x{width} pixels"
        raise invalid("region", f"is {region!r}", expected)
    return tuple(edges)


@operator(acl="Scale", types=_TYPES)
def resize(
    x: Array,
    *,
    shape: Any,
    method: str = "bilinear",
    antialias: bool = False,
    region: Any = None,
    grid: str = "centers",
    border: str = "replicate",
    value: Any = None,
    rounding: str = "nearest",
    quantization: Quantization | None = None,
) -> Array:
    """Scale (H, W), (H, W, C) or (N, H, W, C) images to `shape`, which is (height, width).

    `method` is "nearest", "bilinear", "bicubic", or "area": the mean of what each output pixel
    covers. `antialias` widens the filter when shrinking, as Pillow does. A `region` of (top, left,
    bottom, right), which need not be whole pixels, resizes just that part.

    With r = old / new, output pixel d lies at (d + 0.5) * r - 0.5 on the `grid` "centers", at
    d * r on "top_left", and at d * (old - 1) / (new - 1) on "corners". Beyond the image, `border`
    is "replicate", "reflect", "symmetric", or "constant" with the stored `value`; area and
    antialiased filters stay inside. Integers round to nearest, or by `rounding="toward_zero"`.
    `quantization` is by default the input's.

    >>> lw.resize(np.uint8([[0, 12]]), shape=(1, 4))
    array([[ 0,  3,  9, 12]], dtype=uint8)
    """
    require_rank("x", x, 2, 3, 4)
    require_choice("grid", grid, GRIDS[:1] if method == "area" else GRIDS)
    require_choice("border", border, BORDERS)
    require_rounding(rounding)
    part = None if region is None else _as_region(region, x)
    how = Filter(method, grid, as_flag("antialias", antialias), part)
    fill = border_value(x, value) if border == "constant" else None
    if method not in ("bilinear", "bicubic") or antialias:
        border, fill = "replicate", None
    return resized(x, as_image_size("shape", shape), how, border, fill, rounding, quantization)


@operator(types=_TYPES)
def letterbox(
    x: Array, *, shape: Any, method: str = "bilinear", antialias: bool = False, value: Any = None
) -> Array:
    """Resize images to fit in `shape` with their aspect kept, in the middle of bars of `value`.

    With s = min(height / H, width / W), the picture has round(s * H) rows and round(s * W)
    columns. Half of what is left over, rounded down, goes above it and to its left.

    >>> lw.letterbox(np.uint8([[1, 2]]), shape=(3, 2), value=9).tolist()
    [[9, 9], [1, 2], [9, 9]]
    """
    require_rank("x", x, 2, 3, 4)
    how = Filter(method, antialias=as_flag("antialias", antialias), keeps_aspect=True)
    return resized(x, as_image_size("shape", shape), how, fill=border_value(x, value))


@operator(acl="UpsampleLayer", types="any, quantized")
def upsample(x: Array, factor: Any = 2, *, layout: str = "NHWC") -> Array:
    """Repeat each pixel `factor` times, or (rows, columns) times: out[y, x] = x[y // f, x // f].

    >>> lw.upsample(np.uint8([1, 2]).reshape(1, 1, 2, 1))[0, :, :, 0].tolist()
    [[1, 1, 2, 2], [1, 1, 2, 2]]
    """
    batch, height, width, channels = channels_last("x", x, layout).shape
    down, across = as_sizes("factor", factor, 2)
    size = height * down, width * across
    require_whole_channels(x, (1, 2) if layout == "NHWC" else (2, 3))
    if layout == "NHWC" and channels * x.dtype.itemsize < _WIDE_PIXEL_BYTES:
        return resized(x, size, Filter("nearest"))
    if layout == "NHWC":  # A pixel fills vectors by itself, so a plain copy needs no tables.
        pixels = primitives.reshaped(Array(x.node), (batch * height, 1, width, 1, channels))
        copies = repeated(pixels, (batch * height, down, width, across, channels))
        return Array(primitives.reshaped(copies, (batch, *size, channels)).node, x.quantization)
    planes = primitives.reshaped(Array(x.node), (batch * channels, height, width, 1))
    larger = primitives.reshaped(resized(planes, size, Filter("nearest")), (batch, channels, *size))
    return Array(larger.node, x.quantization)
