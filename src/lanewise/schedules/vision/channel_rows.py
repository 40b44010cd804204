"""Reads the rows of an (N, H, W, C) image as runs of elements, in which channels take turns."""

import math
from collections.abc import Iterator

from lanewise import lang
from lanewise.core.dtypes import DType, i32
from lanewise.lang import Target, Value
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, round_up
from lanewise.schedules.gpu import wide
from lanewise.schedules.gpu.places import LARGE
from lanewise.schedules.lanes import constants
from lanewise.schedules.map import reshaped, with_dense_rows
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan

Split = tuple[int, int, int, int]


def packed_rows(plan: Plan, image: Operand) -> View:
    """(N, H, W * C) with contiguous rows. It is copied only if there are gaps within a row."""
    assert isinstance(image, View)
    batch, height, width, channels = image.shape
    return with_dense_rows(plan, reshaped(plan, image, (batch, height, width * channels)))


def longest_rows(plan: Plan, image: Operand) -> View:
    """The same, but as one row for each image if there are no gaps between its rows either."""
    rows = packed_rows(plan, image)
    batch, height, length = rows.shape
    is_whole = rows.strides[1] == length
    return rows.restrided((batch, 1, height * length), rows.strides) if is_whole else rows


def split_images(rows: View, channels: int, wanted: int) -> Split:
    """Cut each image into about `wanted` parts of whole pixels, one for each task.

    Returns what `part_runs` needs: the parts, the elements of each, the rows and their length.
    """
    _, height, length = rows.shape
    step = 64 * channels
    each = round_up(ceil_div(height * length, max(wanted, 1)), step)
    return ceil_div(height * length, each), each, height, length


def part_runs(
    rows: Ref, split: list[Value], number: Value, longest: int | None = None
) -> Iterator[tuple[Ref, Value, Value]]:
    """Loop over a part of the batch. Yields each run, its place in the image, and its length."""
    image, start, stop = _bounds(split, number)
    for index, flat, count in loops.runs(split[2:], start, stop, longest):
        yield Ref(rows.at(image, *index).pointer, [1]), flat, count


def split_for_gpu(target: Target, rows: View, channels: int, steps: int) -> tuple[int, Split]:
    """The lanes for `own_vectors`, and parts in which a work-item has so many `steps`."""
    lanes = math.gcd(wide.BYTES // rows.dtype.itemsize, rows.shape[2])
    lanes = lanes if rows.size >= LARGE and wide.is_aligned(rows, lanes) else 1
    vectors = math.prod(rows.shape[1:]) // lanes
    return lanes, split_images(rows, channels, vectors // (steps * target.group_size))


def own_vectors(
    rows: Ref, split: list[Value], lanes: int, channels: int
) -> Iterator[tuple[Value, Value, Value]]:
    """Loop over a work-item's share of a part. Yields places, vectors and their channels."""
    (image, start, stop), items = _bounds(split, lang.task()), lang.current_target().group_size
    for at in lang.loop(start + lang.item() * lanes, stop, items * lanes):
        vector = rows.at(image, *loops.unravel(at, split[2:])).pointer.load_aligned(lanes)
        first = lang.convert(at - at // channels * channels, i32)
        turns = [(first + i) % channels for i in range(min(lanes, channels))]
        yield at, vector, lang.vector([turns[i % channels] for i in range(lanes)])


def _bounds(split: list[Value], number: Value) -> tuple[Value, Value, Value]:
    parts, each, height, length = split
    image, part = loops.unravel(number, [0, parts])
    return image, part * each, lang.at_most((part + 1) * each, height * length)


def in_channel(channel: lang.Index, channels: int, at: Value, dtype: DType) -> Value:
    """Which lanes belong to `channel`, in a vector of `dtype` that starts `at` in a run."""
    turns = constants([i % channels for i in range(lang.current_target().lanes(dtype))], dtype)
    return turns == lang.convert((channel + at * (channels - 1)) % channels, dtype)
