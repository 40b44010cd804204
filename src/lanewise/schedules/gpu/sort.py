"""A GPU's work-group sorts runs in local memory, by a bitonic network.

Only the first `k` entries of a run are wanted, so longer blocks merge just that many.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType, i32, i64
from lanewise.core.shapes import Shape
from lanewise.lang import Value, Variable, at_most, convert, loop, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, ceil_power_of_two
from lanewise.schedules.bitonic import Entries, Store
from lanewise.schedules.operands import Ref

CAPACITY = 1024
"""The entries that a group has: one run, or several short ones."""
_ABSENT = i32.highest


class Sizes(NamedTuple):
    """Ints in a schedule, and values in a kernel."""

    runs: Any
    each: Any
    """The runs of a row."""
    length: Any
    bits: Any
    """A run has room for 2 to this power."""
    kept: Any
    merged: Any
    """A power of two, from `kept` on."""

    @staticmethod
    def of(shape: Shape, k: int) -> "Sizes":
        rows, length = shape
        width = min(ceil_power_of_two(length), CAPACITY)
        each, kept = max(ceil_div(length, width), 1), min(k, width)
        return Sizes(
            rows * each, each, length, width.bit_length() - 1, kept, ceil_power_of_two(kept)
        )

    @property
    def tasks(self) -> int:
        return int(ceil_div(self.runs << self.bits, CAPACITY))


def absent(key: DType) -> Entries:
    """An entry that takes no part, and so comes last."""
    return Entries(lang.constant(key.highest, key), lang.constant(_ABSENT, i32))


def sort_runs(runs: list[Ref], sizes: Sizes, read: Callable[[Value, Value], Entries]) -> None:
    """Fill the keys, indices and counts of this group's `runs`, from `read(row, position)`."""
    count, each, length, bits, kept, merged = map(lang.as_value, sizes)
    key, width = runs[0].pointer.dtype, lang.as_value(1) << bits
    held = Store(lang.local(key, CAPACITY), lang.local(i32, CAPACITY))
    items, item = lang.current_target().group_size, lang.item()
    used = at_most((count << bits) - lang.task() * CAPACITY, CAPACITY)

    def places() -> Iterator[tuple[Value, Value, Value]]:
        for at in loop(item, used, items):
            yield at, (lang.task() * CAPACITY + at) >> bits, at & (width - 1)

    for at, run, place in places():
        row, part = loops.unravel(run, [0, each])
        held.store(at, absent(key))
        with when(part * width + place < length):
            held.store(at, read(row, part * width + place))
    _sort(held, *(convert(x, i32) for x in (used, bits, merged)))
    for at, run, place in places():
        with when(place < kept):
            entry = held.load(at, 1)
            for plane, x in zip(runs, entry):
                plane.at(run).store(place, x)
            is_last = (place == kept - 1) | (held.indices[at_most(at + 1, used - 1)] == _ABSENT)
            with when(is_last & (entry.indices != _ABSENT)):
                runs[2].store(run, convert(place + 1, i32))
        with when((place == 0) & ((kept == 0) | (held.indices[at] == _ABSENT))):
            runs[2].store(run, lang.constant(0, i32))


def _sort(held: Store, used: Value, bits: Value, merged: Value) -> None:
    """Each round merges blocks in pairs: one with the other's mirror image, and then by halves."""
    one, level = lang.constant(1, i32), Variable(lang.constant(0, i32))
    # The steps of all rounds are one loop, since each barrier in the source is slow to compile.
    gap, span_bits = Variable(one), Variable(lang.constant(0, i32))
    with lang.forever():
        lang.barrier()
        lang.leave(level.value >= bits)
        block = one << level.value
        span, is_first = at_most(block, merged), gap.value == block
        pairs = (used >> (level.value + 1)) << span_bits.value
        for i in loop(lang.item(), convert(pairs, i64), lang.current_target().group_size):
            own = convert(i, i32) & (span - 1)
            start = convert(i, i32) >> span_bits.value << (level.value + 1)
            low = lang.select(is_first, own, own + (own & -gap.value))
            high = lang.select(is_first, block + span - 1 - own, low + gap.value)
            with when(is_first | (high < merged)):
                _order(held, start + low, start + high)
        gap.value = lang.select(is_first, span, gap.value) >> 1
        with when(gap.value == 0):
            span_bits.value += convert(block < merged, i32)
            level.value += 1
            gap.value = 2 * block


def _order(held: Store, *places: Value) -> None:
    low, high = (convert(x, i64) for x in places)
    a, b = held.load(low, 1), held.load(high, 1)
    with when(b.precede(a)):
        held.store(low, b)
        held.store(high, a)
