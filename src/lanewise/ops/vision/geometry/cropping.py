"""Boxes cut out of images, as float32."""

from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32, i32
from lanewise.core.errors import invalid, require_choice
from lanewise.core.shapes import as_extent
from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import coordinates, elementwise, indexed, literal
from lanewise.lang import Value, convert, select
from lanewise.ops.checks import (
    as_image_size,
    as_real,
    require_float,
    require_indices,
    require_rank,
    require_shape,
)
from lanewise.ops.quantized import converted, real
from lanewise.schedules.blend import blend

_FARTHEST = 2**24  # A box may reach this far outside. Float32 counts exactly up to here.


def _floats(x: Array) -> Array:
    return converted(real(x), f32)


@operator(acl="Crop", types="any, quantized")
def crop(x: Array, start: Any, end: Any, *, batch: int = 0, value: float = 0) -> Array:
    """Return the pixels from `start` to `end`, both (row, column) and both included, as float32.

    `x` is (H, W, C), or (N, H, W, C) of which `batch` picks one. An axis whose end lies before its
    start is flipped. What lies outside the image is `value`.

    >>> lw.crop(np.uint8([1, 2, 3]).reshape(1, 3, 1), (0, 3), (0, 1), value=-1).ravel()
    array([-1.,  3.,  2.], dtype=float32)
    """
    require_rank("x", x, 3, 4)
    images = x if x.ndim == 4 else indexed(x, None)
    if not 0 <= as_extent("batch", batch) < images.shape[0]:
        raise invalid("batch", f"is {batch}", f"an index under {images.shape[0]}")
    for name, corner in (("start", start), ("end", end)):
        if not isinstance(corner, tuple | list) or len(corner) != 2:
            raise invalid(name, f"is {corner!r}", "(row, column)")
    image, widths = indexed(images, batch), []
    for axis, extent in enumerate(image.shape[:2]):
        first, last = as_extent("start", start[axis]), as_extent("end", end[axis])
        whole, length = (slice(None),) * axis, abs(last - first) + 1
        if last < first:
            image, first = indexed(image, (*whole, slice(None, None, -1))), extent - 1 - first
        low, high = (min(max(at, 0), extent) for at in (first, first + length))
        image, before = indexed(image, (*whole, slice(low, high))), min(max(-first, 0), length)
        widths.append((before, length - before - (high - low)))
    fill = as_real("value", value)
    if all(pair == (0, 0) for pair in widths):
        return _floats(image)
    return primitives.padded(_floats(image), [*widths, (0, 0)], "constant", fill)


def _taps(low: Array, high: Array, extent: int, length: int) -> list[Array]:
    """For each box and output along an axis: two pixels, -1 if outside, and the second's weight."""

    def sampled(at: Value, low: Value, high: Value, last: Value, length: Value) -> list[Value]:
        first, end = (
            lang.clamp(lang.floor(edge * last + 0.5), -_FARTHEST, _FARTHEST) for edge in (low, high)
        )
        size = lang.absolute(end - first) + 1
        position = convert(at, f32) * size / length  # Divided last, a whole number stays whole.
        steps = [lang.floor(position), lang.floor(position) + 1]
        pixels = [select(end < first, first - step, first + step) for step in steps]
        inside = [(step < size) & (p >= 0) & (p <= last) for step, p in zip(steps, pixels)]
        found = [convert(select(is_in, p, -1), i32) for is_in, p in zip(inside, pixels)]
        return [*found, position - steps[0]]

    operands = coordinates(length), low, high, literal(extent - 1, f32), literal(length, f32)
    return [elementwise(lambda *v, i=i: sampled(*v)[i], *operands) for i in range(3)]


@operator(acl="CropResize", types="any")
def crop_and_resize(
    x: Array,
    boxes: Array,
    batch_indices: Array,
    *,
    shape: Any,
    method: str = "bilinear",
    value: float = 0,
) -> Array:
    """`crop` each box out of its NHWC image, and `resize` it to `shape`: (boxes, h, w, C) float32.

    A box is (top, left, bottom, right), where 0 is the first pixel and 1 the last; its edges are
    rounded to whole pixels. The resizing is "nearest" or "bilinear" on the grid "top_left", and
    `value` lies around the box as it does around the image.

    >>> x, box = np.uint8([0, 2, 4, 6]).reshape(1, 1, 4, 1), np.float32([[0, 0.3, 0, 1]])
    >>> lw.crop_and_resize(x, box, np.int32([0]), shape=(1, 2)).ravel()
    array([2., 5.], dtype=float32)
    """
    require_rank("x", x, 4)
    require_rank("boxes", boxes, 2)
    require_float("boxes", boxes)
    require_shape("boxes", boxes, (boxes.shape[0], 4))
    require_shape("batch_indices", batch_indices, boxes.shape[:1])
    require_indices("batch_indices", batch_indices)
    require_choice("method", method, ("nearest", "bilinear"))
    if 0 in x.shape[:3]:
        raise invalid("x", f"has shape {x.shape}", "at least one pixel")
    if max(x.shape[1:3]) > _FARTHEST:
        raise invalid("x", f"has shape {x.shape}", f"at most {_FARTHEST} pixels along each axis")
    height, width = as_image_size("shape", shape)
    top, left, bottom, right = (indexed(converted(boxes, f32), (..., i, None)) for i in range(4))
    tables = *_taps(top, bottom, x.shape[1], height), *_taps(left, right, x.shape[2], width)
    outside = literal(as_real("value", value), f32)
    operands = real(x) if x.quantization else x, batch_indices, outside, *tables
    result = (boxes.shape[0], height, width, x.shape[3]), f32
    return primitives.custom(blend, operands, [result], method == "bilinear")[0]
