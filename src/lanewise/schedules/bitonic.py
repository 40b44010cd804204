"""Sorts keys with their indices in place, by a bitonic network over whole vectors."""

from collections.abc import Iterator
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import i32
from lanewise.lang import Index, Pointer, Value, Variable


class Entries(NamedTuple):
    """A vector of keys, and the indices that order equal ones."""

    keys: Value
    indices: Value

    def precede(self, other: "Entries") -> Value:
        ties = (self.keys == other.keys) & (self.indices < other.indices)
        return (self.keys < other.keys) | ties

    def where(self, condition: Value, other: "Entries") -> "Entries":
        return Entries(*(lang.select(condition, a, b) for a, b in zip(self, other)))

    def swapped(self, bits: int) -> "Entries":
        """Each lane trades places with the one whose number differs in `bits`."""
        return Entries(*(lang.take(x, (i ^ bits for i in range(x.lanes))) for x in self))


class Store(NamedTuple):
    """Entries in memory."""

    keys: Pointer
    indices: Pointer

    def load(self, at: Index, lanes: int, count: Value | None = None) -> Entries:
        return Entries(*((plane + at).load(lanes, count) for plane in self))

    def store(self, at: Index, entries: Entries, count: Value | None = None) -> None:
        for plane, values in zip(self, entries):
            (plane + at).store(values, count)


def sort(store: Store, length: Value, lanes: int) -> None:
    """Sort `length` entries, after which there must be room for one more vector.

    Each round merges sorted blocks in pairs. It first compares one with the mirror image of the
    other, so that all comparisons put the lesser entry first, and those beyond the end can be
    left out.
    """
    last = (lang.splat(lang.constant(x.dtype.highest, x.dtype), lanes) for x in store)
    store.store(length, Entries(*last))
    for at in lang.loop(0, length, lanes):
        entries = store.load(at, lanes)
        for bit in range(lanes.bit_length() - 1):
            entries = _merge_lanes(_order_lanes(entries, (2 << bit) - 1), 1 << bit)
        store.store(at, entries)
    block = Variable(lanes)
    with lang.forever():
        lang.leave(block.value >= length)
        for low, high in _pairs(length, block.value, 2 * block.value - lanes, lanes):
            _order_vectors(store, low, high, lanes, mirrored=True)
        gap = Variable(block.value >> 1)
        with lang.forever():
            lang.leave(gap.value < lanes)
            for low, high in _pairs(length, gap.value, gap.value, lanes):
                _order_vectors(store, low, high, lanes, mirrored=False)
            gap.value >>= 1
        for at in lang.loop(0, length, lanes):
            store.store(at, _merge_lanes(store.load(at, lanes), lanes))
        block.value *= 2


def _pairs(length: Value, gap: Value, bits: Value, lanes: int) -> Iterator[tuple[Value, Value]]:
    """Loop over the vectors in every second block of `gap`, and those `bits` away before them."""
    high = Variable(gap)
    with lang.forever():
        lang.leave(high.value >= length)
        yield high.value ^ bits, high.value
        high.value = (high.value + lanes) | gap


def _order_vectors(store: Store, low: Value, high: Value, lanes: int, mirrored: bool) -> None:
    a, b = store.load(low, lanes), store.load(high, lanes)
    if mirrored:
        b = b.swapped(lanes - 1)
    in_order = a.precede(b)
    greater = b.where(in_order, a)
    store.store(low, a.where(in_order, b))
    store.store(high, greater.swapped(lanes - 1) if mirrored else greater)


def _order_lanes(entries: Entries, bits: int) -> Entries:
    """Order each pair of lanes whose numbers differ in `bits`."""
    other = entries.swapped(bits)
    is_second = (lang.iota(i32, entries.keys.lanes) & 1 << bits.bit_length() - 1) != 0
    return entries.where(entries.precede(other) ^ is_second, other)


def _merge_lanes(entries: Entries, block: int) -> Entries:
    """Sort each `block` lanes, which rise and then fall or the other way round."""
    while (block := block // 2) > 0:
        entries = _order_lanes(entries, block)
    return entries
