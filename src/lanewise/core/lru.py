"""A dictionary that does not grow without bound."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Lru(Generic[T]):
    """Keeps the `capacity` entries used last. Its users hold a lock."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if (entry := self._entries.get(key)) is not None:
            self._entries.move_to_end(key)
            return entry
        entry = self._entries[key] = make()
        if len(self._entries) > self._capacity:
            self._entries.popitem(last=False)
        return entry
