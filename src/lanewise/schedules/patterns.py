"""Vectors whose lanes follow a pattern that is known while the kernel is generated."""

from collections.abc import Sequence

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.lang import Pointer, Value
from lanewise.schedules.axes import floor_power_of_two
from lanewise.schedules.operands import View


def is_packed(x: View) -> bool:
    """Whether the pixels of a row follow one another without gaps."""
    return x.strides[-2] == x.shape[-1] and (x.strides[-1] == 1 or x.shape[-1] == 1)


def constants(numbers: Sequence[int], dtype: DType) -> Value:
    made = {number: lang.constant(number, dtype) for number in dict.fromkeys(numbers)}
    return lang.vector([made[number] for number in numbers])


def picked(pointer: Pointer, offsets: Sequence[int], limit: Value | None = None) -> Value:
    """The elements at `offsets`, by whole loads and shuffles. Nothing is read from `limit` on."""
    lanes, low, high = len(offsets), min(offsets), max(offsets)
    if limit is None and low == high:
        return pointer[low]
    width = lanes if limit is not None else min(floor_power_of_two(high - low + 1), lanes)
    result, left = None, set(offsets)
    while left:
        start = min(left) if limit is not None else min(*left, high + 1 - width)
        count = None if limit is None else lang.clamp(limit - start, 0, lanes)
        piece, covered = (pointer + start).load(width, count), range(start, start + width)
        piece = piece if width == lanes else lang.take(piece, (i % width for i in range(lanes)))
        order = [lanes + o - start if o in covered else i for i, o in enumerate(offsets)]
        result = lang.shuffle(piece if result is None else result, piece, order)
        left -= set(covered)
    assert result is not None
    return result
