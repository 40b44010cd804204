"""Vectors whose lanes follow a pattern that is known while the kernel is generated."""

from collections.abc import Sequence

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.lang import Pointer, Value


def constants(numbers: Sequence[int], dtype: DType) -> Value:
    made = {number: lang.constant(number, dtype) for number in dict.fromkeys(numbers)}
    return lang.vector([made[number] for number in numbers])


def picked(pointer: Pointer, offsets: Sequence[int], limit: Value | None = None) -> Value:
    """The elements at `offsets`, by whole loads and shuffles. Nothing is read from `limit` on."""
    lanes, low, high = len(offsets), min(offsets), max(offsets)
    if limit is None and high - low + 1 < lanes:
        elements = {offset: pointer[offset] for offset in dict.fromkeys(offsets)}
        return elements[low] if low == high else lang.vector([elements[o] for o in offsets])
    result, left = None, set(offsets)
    while left:
        start = min(left) if limit is not None else min(*left, high + 1 - lanes)
        count = None if limit is None else lang.clamp(limit - start, 0, lanes)
        piece, covered = (pointer + start).load(lanes, count), range(start, start + lanes)
        order = [lanes + o - start if o in covered else i for i, o in enumerate(offsets)]
        result = lang.shuffle(piece if result is None else result, piece, order)
        left -= set(covered)
    assert result is not None
    return result
