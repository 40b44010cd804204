"""Small things that kernels do with the lanes of vectors: making, picking and folding them."""

from collections.abc import Callable, Iterator, Sequence

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.lang import Pointer, Value, Variable
from lanewise.schedules.axes import floor_power_of_two


def zeros(dtype: DType, lanes: int) -> Value:
    return lang.splat(lang.constant(0, dtype), lanes)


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


def lane(x: Value, i: int) -> Value:
    return x if x.lanes == 1 else lang.take(x, [i])


def any_lane(mask: Value) -> Value:
    return mask if mask.lanes == 1 else lang.first_true(mask) < mask.lanes


def true_lanes(mask: Value, counter: DType) -> Iterator[Value]:
    """Loop over the lanes that hold."""
    if mask.lanes == 1:
        with lang.when(mask):
            yield lang.as_value(0)
        return
    lane = Variable(lang.first_true(mask))
    with lang.forever():
        lang.leave(lane.value == mask.lanes)
        yield lane.value
        later = lang.iota(counter, mask.lanes) > lang.convert(lane.value, counter)
        lane.value = lang.first_true(mask & later)


def folded(merge: Callable[[Value, Value], Value], x: Value) -> Value:
    """All the lanes, merged into one."""
    return lang.fold_lanes(lambda a, b: [merge(a[0], b[0])], [x])[0]


def lane_sums(vectors: Sequence[Value]) -> Value:
    """A vector whose first lanes are the sums of `vectors`, of which there are at most that many.

    Each step adds neighbouring lanes of two vectors into one, so all share the shuffles.
    """
    lanes = vectors[0].lanes
    for _ in range(lanes.bit_length() - 1):
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]])
        vectors = [
            lang.shuffle(a, b, range(0, 2 * lanes, 2)) + lang.shuffle(a, b, range(1, 2 * lanes, 2))
            for a, b in pairs
        ]
    return vectors[0]
