"""Statistics of each channel of an image. Results have the image's shape without its H and W."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType, as_dtype, f32, f64, i16, i32, i64, u8, u16, u32, u64
from lanewise.core.errors import invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import coordinates, custom, elementwise, literal, table, trimmed
from lanewise.lang import Value, bitcast, convert, select
from lanewise.ops.checks import require_countable
from lanewise.ops.reductions.reducers import Extreme, FirstExtreme, NarrowSum, WideSquares
from lanewise.ops.vision.features.points import points_where
from lanewise.ops.vision.images import as_batch, channel_shape, extents, require_image
from lanewise.schedules.reduction.reducer import Reducer, State
from lanewise.schedules.vision.channel_totals import channel_totals
from lanewise.schedules.vision.extremes import first_extremes, is_same
from lanewise.schedules.vision.integral import integral

_SUM_TYPES: dict[DType, tuple[DType, ...]] = {
    u8: (u32, i32, u64, i64, f32, f64),
    u16: (u64, u32, i32, i64, f32, f64),
    i16: (i64, i32, f32, f64),
    f32: (f64, f32),
}


def _require_pixels(image: Array) -> None:
    require_image("image", image)
    if 0 in extents(image)[1:3]:
        raise invalid("image", f"has shape {image.shape}", "at least one pixel")


@operator(acl="IntegralImage", types="uint8, uint16, int16, float32")
def integral_image(image: Array, *, dtype: Any = None) -> Array:
    """Return out[y, x] = sum(image[: y + 1, : x + 1]), with no leading row or column of zeros.

    By default uint8 is summed in uint32, and other types in 64 bits. Integer sums wrap, as uint32
    can beyond 16.8 million pixels. The sum of a box that fits the type is then still exact.

    >>> lw.integral_image(np.uint8([[1, 2], [3, 255]]))
    array([[  1,   3],
           [  4, 261]], dtype=uint32)
    """
    require_image("image", image)
    types = _SUM_TYPES[image.dtype]
    if (wanted := types[0] if dtype is None else as_dtype(dtype)) not in types:
        raise invalid("dtype", f"is {wanted}", " or ".join(map(str, types)))
    return custom(integral, [as_batch(image)], [(image.shape, wanted)])[0]


@dataclass(frozen=True)
class _ByteSum(NarrowSum):
    """Takes even and odd bytes apart with no shuffle, once for both the sum and the squares."""

    def step(self, partial: State, elements: State) -> State:
        [total], [x] = partial, elements
        if x.lanes == total.lanes:
            return super().step(partial, elements)
        pairs = lang.split(x, u16)
        even, odd = bitcast(pairs & 0xFF, i16), bitcast(pairs >> 8, i16)
        if self.squares:
            return [lang.dot(lang.dot(total, even, even), odd, odd)]
        return [lang.dot(total, even + odd, lang.constant(1, i16))]


@dataclass(frozen=True)
class _DoubleSum(Reducer):
    """Sums float32, or its squares, in float64."""

    squares: bool = False
    neutral = 0.0

    def empty(self) -> State:
        return [lang.constant(0, f64)]

    def step(self, partial: State, elements: State) -> State:
        x = convert(elements[0], f64)
        return [lang.multiply_add(x, x, partial[0]) if self.squares else partial[0] + x]

    def merge(self, a: State, b: State) -> State:
        return [a[0] + b[0]]


@operator(acl="MeanStdDev", types="uint8, uint16, int16, float32")
def mean_std(image: Array) -> tuple[Array, Array]:
    """Return each channel's mean and sqrt(mean((x - mean)**2)), as float32.

    Integers are summed exactly, and floats in float64.

    >>> lw.mean_std(np.uint8([[[1, 7], [5, 7]]]))
    (array([3., 7.], dtype=float32), array([2., 0.], dtype=float32))
    """
    _require_pixels(image)
    dtype, (_, height, width, _) = image.dtype, extents(image)
    sums: tuple[Reducer, Reducer]
    if dtype.is_float:
        sums = _DoubleSum(dtype), _DoubleSum(dtype, squares=True)
    elif dtype is u8:
        sums = _ByteSum(dtype), _ByteSum(dtype, squares=True)
    else:
        sums = NarrowSum(dtype), WideSquares(dtype, wraps=True)
    results = [(channel_shape(image), reducer.total_types()[0]) for reducer in sums]
    total, squares = custom(channel_totals, [as_batch(image)], results, *sums)
    count = literal(height * width, total.dtype)
    deviation = _float_deviation if dtype.is_float else _integer_deviation
    return elementwise(_mean, total, count), elementwise(deviation, total, squares, count)


def _mean(total: Value, count: Value) -> Value:
    if total.dtype.is_float:
        return convert(total / count, f32)
    return convert(total / count, f32) + convert(total % count, f32) / convert(count, f32)


def _float_deviation(total: Value, squares: Value, count: Value) -> Value:
    mean = total / count
    return convert(lang.sqrt(lang.maximum(squares / count - mean * mean, 0)), f32)


def _integer_deviation(total: Value, squares: Value, count: Value) -> Value:
    """Squares are first taken about the integer nearest the mean, so that little cancels."""
    centre = (2 * total + select(total < 0, -count, count)) / (2 * count)
    rest = total - centre * count
    spread = bitcast(squares, i64) - centre * (total + rest)
    variance, shift = (convert(x, f32) / convert(count, f32) for x in (spread, rest))
    return lang.sqrt(variance - shift * shift)


class Extremes(NamedTuple):
    """What `min_max_loc` finds. Points are (x, y)."""

    min: Array
    max: Array
    min_loc: Array
    max_loc: Array


@operator(acl="MinMaxLocation", types="uint8, uint16, int16, float32")
def min_max_loc(image: Array, *, locations: str = "first") -> Extremes:
    """Return each channel's `min` and `max`, and the first (x, y) of each: `min_loc`, `max_loc`.

    `locations="all"` gives a row for every such point of an (H, W) image, in raster order, as ACL
    does. A NaN counts as both extremes.

    >>> lw.min_max_loc(np.uint8([[5, 9, 1], [9, 2, 7]])).min_loc
    array([2, 0], dtype=int32)
    >>> lw.min_max_loc(np.uint8([[5, 9, 1], [9, 2, 7]]), locations="all").max_loc
    array([[1, 0],
           [0, 1]], dtype=int32)
    """
    _require_pixels(image)
    require_choice("locations", locations, ("first", "all"))
    if locations == "all" and image.ndim != 2:
        raise invalid("image", f"has shape {image.shape}", '(H, W), or locations="first"')
    for extent in extents(image)[1:3]:
        require_countable("image", extent, "pixels along an axis", i32)
    plain, locating = (
        tuple(kind(image.dtype, largest) for largest in (False, True))
        for kind in (Extreme, FirstExtreme)
    )
    results = [(channel_shape(image), i64)] * 2
    positions = custom(first_extremes, [as_batch(image)], results, plain, locating)
    values, points = zip(*(_pixel_and_point(image, position) for position in positions))
    if locations == "all":
        points = tuple(trimmed(*points_where(is_same, image, value)) for value in values)
    return Extremes(*values, *points)


def _pixel_and_point(image: Array, position: Array) -> tuple[Array, Array]:
    """Each channel's value at y * W + x, and its (x, y)."""
    rows, width = int(image.ndim == 4), literal(extents(image)[2], i64)

    def pixel(pixels: Value, at: Value, width: Value) -> Value:
        return lang.lookup(pixels, at // width, at % width)

    def coordinate(at: Value, width: Value, column: Value) -> Value:
        return convert(select(column == 0, at % width, at // width), i32)

    return (
        elementwise(pixel, table(image, rows, rows + 1), position, width),
        elementwise(coordinate, position[..., None], width, coordinates(2)),
    )
