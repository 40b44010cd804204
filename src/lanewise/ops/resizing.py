"""Operators that give an image another size."""

from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, f32, u32, unsigned
from lanewise.core.errors import invalid, require_choice
from lanewise.core.quantization import Quantization
from lanewise.core.shapes import Shape, as_extent
from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.lang import Formula, Value, convert
from lanewise.ops.borders import border_value
from lanewise.ops.checks import as_sizes, require_rank
from lanewise.ops.quantized import quantized, real, require_no_quantization
from lanewise.ops.spatial import channels_last, require_whole_channels
from lanewise.schedules.filters import GRIDS, LONGEST, Area, Linear, Nearest
from lanewise.schedules.pad import BORDERS
from lanewise.schedules.resample import resample
from lanewise.schedules.resample_kernels import Resampling

_FILTERS = {"nearest": Nearest(), "bilinear": Linear(), "area": Area()}
# Truncation must not take a sum of equal pixels that is a few roundings short to the next lower.
_NUDGE = 1 + 2.0**-21
_WHOLE = 1.5 * 2**23  # Added to a float32, this leaves the nearest integer in the low bits.


def as_image_size(argument: str, shape: Any) -> tuple[int, int]:
    if not isinstance(shape, tuple | list) or len(shape) != 2:
        raise invalid(argument, f"is {shape!r}", "(height, width)")
    height, width = (as_extent(argument, n) for n in shape)
    if height < 0 or width < 0:
        raise invalid(argument, f"is {shape!r}", "no negative size")
    return height, width


def _finish(source: DType, dtype: DType, method: str, rounding: str) -> Formula:
    """From the type that the filter works in to `dtype`."""
    if method == "nearest":
        bits = unsigned(dtype)
        return Formula.trace(lambda v: convert(v, bits), [bits if bits.bits > 32 else u32])

    def stored(v: Value) -> Value:
        if dtype.is_integer and rounding == "nearest":
            return convert(lang.bitcast(v + _WHOLE, u32), dtype)
        return convert(v * _NUDGE if dtype.is_integer else v, dtype)

    return Formula.trace(stored, [source.arithmetic if source.is_float else f32])


def _resampled(
    images: Array,
    size: tuple[int, int],
    shape: Shape,
    dtype: DType,
    method: str = "nearest",
    grid: str = "centers",
    border: str = "replicate",
    value: Any = 0,
    rounding: str = "nearest",
) -> Array:
    """The stored values of NHWC `images` at another size, in an array of `shape`."""
    if max(*size, *images.shape[1:3]) > LONGEST:
        came = f"goes from {images.shape[1:3]} to {size} pixels"
        raise invalid("x", came, f"at most {LONGEST} along each axis")
    how = Resampling(_FILTERS[method], border, _finish(images.dtype, dtype, method, rounding))
    operands = images, primitives.literal(value, images.dtype)
    whole = images.shape[0], *size, images.shape[3]
    return primitives.custom(resample, operands, [(shape, dtype)], how, grid, whole)[0]


@operator(acl="Scale", types="floats, integers up to 16 bits, quantized; nearest: any")
def resize(
    x: Array,
    *,
    shape: Any,
    method: str = "bilinear",
    grid: str = "centers",
    border: str = "replicate",
    value: Any = None,
    rounding: str = "nearest",
    quantization: Quantization | None = None,
) -> Array:
    """Scale (H, W), (H, W, C) or (N, H, W, C) images to `shape`, which is (height, width).

    `method` is "nearest", "bilinear", or "area": the mean of what each output pixel covers.
    With r = old / new, output pixel d lies at (d + 0.5) * r - 0.5 on the `grid` "centers", at
    d * r on "top_left", and at d * (old - 1) / (new - 1) on "corners". Beyond the image, `border`
    is "replicate", "reflect", "symmetric", or "constant" with the stored `value`. Integers round
    to nearest, or by `rounding="toward_zero"`. `quantization` is by default the input's.

    >>> lw.resize(np.uint8([[0, 12]]), shape=(1, 4))
    array([[ 0,  3,  9, 12]], dtype=uint8)
    """
    require_rank("x", x, 2, 3, 4)
    require_choice("method", method, _FILTERS)
    require_choice("grid", grid, GRIDS[:1] if method == "area" else GRIDS)
    require_choice("border", border, BORDERS)
    require_choice("rounding", rounding, ("nearest", "toward_zero"))
    if method != "nearest" and not (x.dtype.is_float or (x.dtype.is_integer and x.dtype.bits < 32)):
        raise invalid("x", f"has type {x.dtype}", 'floats, 8 or 16 bits, or `method="nearest"`')
    size, first, q = as_image_size("shape", shape), int(x.ndim == 4), x.quantization
    if 0 in x.shape[first : first + 2] and 0 not in size:
        raise invalid("x", f"has shape {x.shape}", "at least one pixel")
    require_whole_channels(x, (first, first + 1))
    if q is None:
        require_no_quantization(quantization)
    fill = border_value(x, value) if border == "constant" else 0
    images = primitives.indexed(x, (None,) * (1 - first) + (...,) + (None,) * (x.ndim == 2))
    result = (*x.shape[:first], *size, *x.shape[first + 2 :])
    rescales = quantization not in (None, q)
    dtype = f32 if rescales and method != "nearest" else x.dtype  # So as to round only once.
    options = method, grid, border if method == "bilinear" else "replicate", fill, rounding
    y = Array(_resampled(images, size, result, dtype, *options).node, q)
    return quantized(real(y), x.dtype, quantization) if rescales else y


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
    if layout == "NHWC":
        images, shape = x, (batch, *size, channels)
    else:
        images = primitives.reshaped(Array(x.node), (batch * channels, height, width, 1))
        shape = batch, channels, *size
    return Array(_resampled(images, size, shape, x.dtype).node, x.quantization)
