"""Histograms, and the equalization that flattens them."""

import math
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import DType, f32, i32, i64, u8, u16, u32, u64
from lanewise.core.errors import as_integer, invalid
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import coordinates, custom, elementwise, literal
from lanewise.lang import Formula, Value, convert, select
from lanewise.ops.checks import as_real, require_countable
from lanewise.ops.reductions import extremes
from lanewise.ops.reductions.cumulative import cumsum
from lanewise.ops.vision.images import as_batch, channel_shape, extents, require_image
from lanewise.ops.vision.tables import looked_up
from lanewise.schedules.vision import histogram as schedule

_MOST_BINS = 1 << 16


@operator(acl="Histogram", types="uint8, uint16, int16, float32")
def histogram(image: Array, bins: int = 256, range: tuple[float, float] | None = None) -> Array:
    """Count each channel's pixels in equal bins, as uint32: (bins,), (C, bins) or (N, C, bins).

    With `range=(low, high)`, x goes to bin floor((x - low) * bins / (high - low)). Pixels outside,
    and NaN, are not counted. For integers `high` is excluded, and the default range is the
    whole type. For floats `high` falls in the last bin, and the default range is (0, 1).

    >>> lw.histogram(np.uint8([[0, 63, 64, 255]]), bins=4)
    array([2, 1, 0, 1], dtype=uint32)
    """
    require_image("image", image)
    if (bins := as_integer("bins", bins, 1)) > _MOST_BINS:
        raise invalid("bins", f"is {bins}", f"1 to {_MOST_BINS}")
    return _counts(image, (*channel_shape(image), bins), *_as_range(range, image.dtype))


def _as_range(given: Any, dtype: DType) -> tuple[Any, Any]:
    if given is None:
        return (0, 1) if dtype.is_float else (dtype.lowest, dtype.highest + 1)
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise invalid("range", f"is {given!r}", "(low, high)")
    low, high = (as_real("range", end) for end in given)
    if dtype.is_float:
        if not (max(abs(low), abs(high)) < 1e30 and np.float32(high) - np.float32(low) > 1e-30):
            raise invalid(
                "range", f"is {given!r}", "finite (low, high), with low < high in float32"
            )
        return low, high
    is_whole = low.is_integer() and high.is_integer()
    if not (is_whole and abs(low) < 2**16 and 0 < high - low <= 2**16):
        raise invalid("range", f"is {given!r}", "16-bit integers (low, high), 1 to 65536 apart")
    return int(low), int(high)


def _counts(image: Array, shape: Shape, low: Any, high: Any) -> Array:
    require_countable("image", math.prod(extents(image)[1:3]), "pixels", u32)
    dtype, bins = image.dtype, shape[-1]
    body: Any
    if dtype.is_float:
        scale = bins / (float(np.float32(high)) - float(np.float32(low)))
        body, numbers = _float_bin, [(low, f32), (high, f32), (scale, f32), (bins, f32)]
    elif (low, high) == (dtype.lowest, dtype.highest + 1) and (high - low) % bins == 0:
        body, numbers = _leading_bits, [(dtype.bits - int(math.log2(bins)), i32)]
    else:
        ratio = -(-(bins << 32) // (high - low))
        body, numbers = _integer_bin, [(low, i32), (high - low, u32), (ratio, u64)]
    scalars = [literal(*number) for number in numbers]
    bin_of = Formula.trace(body, [x.dtype for x in (image, *scalars)])
    return custom(schedule.histogram, [as_batch(image), *scalars], [(shape, u32)], bin_of)[0]


def _float_bin(x: Value, low: Value, high: Value, scale: Value, bins: Value) -> Value:
    place = lang.at_most((x - low) * scale, bins - 1)
    return convert(select((x >= low) & (x <= high), place, bins), i32)


def _leading_bits(x: Value, shift: Value) -> Value:
    return convert(x, i32) - int(x.dtype.lowest) >> shift


def _integer_bin(x: Value, low: Value, span: Value, ratio: Value) -> Value:
    """`ratio` is bins / span with 32 bits of fraction, rounded up: exact for a 16-bit span."""
    place = lang.at_most(lang.bitcast(convert(x, i32) - low, u32), span)
    return convert(convert(place, u64) * ratio >> 32, i32)


@operator(acl="EqualizeHistogram", types="uint8, uint16")
def equalize_histogram(image: Array) -> Array:
    """Spread each channel's values so that their histogram is as flat as it can be.

    With c(x) pixels up to x and the darkest at m, x becomes white * (c(x) - c(m)) / (H * W - c(m)),
    rounded with halves up. A flat channel is unchanged.

    >>> lw.equalize_histogram(np.uint8([[10, 11, 12, 90]]))
    array([[  0,  85, 170, 255]], dtype=uint8)
    """
    require_image("image", image, (u8, u16))
    dtype, levels = image.dtype, image.dtype.highest + 1
    batch, height, width, channels = extents(image)
    running = cumsum(
        _counts(image, (batch, channels, levels), 0, levels), 2, dtype=u32, overflow="wrap"
    )
    # Less 1, the zeros before the darkest pixel wrap around and are no minimum.
    darkest = extremes.min(elementwise(lambda c: c - 1, running), 2, keepdims=True)

    def level(x: Value, running: Value, darkest: Value, size: Value) -> Value:
        first = convert(darkest, i64) + 1
        above, rest = lang.at_least(convert(running, i64) - first, 0), size - first
        spread = (2 * dtype.highest * above + rest) // lang.at_least(2 * rest, 1)
        return select(rest == 0, convert(x, dtype), convert(spread, dtype))

    size = literal(height * width, i64)
    return looked_up(image, elementwise(level, coordinates(levels), running, darkest, size))
