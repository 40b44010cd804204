"""A box of iterations that can be split among threads."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from lanewise.core.errors import as_integer, invalid


@dataclass(frozen=True, init=False)
class Window:
    """One half-open range for each axis, in NumPy's order.

    Each is a `range`, `(start, stop)` or `(start, stop, step)`, and spans whole steps.

    >>> [part.shape for part in lw.Window((0, 10), (0, 8)).split(3)]
    [(4, 8), (3, 8), (3, 8)]
    """

    bounds: tuple[tuple[int, int, int], ...]

    def __init__(self, *ranges: range | Sequence[int]) -> None:
        object.__setattr__(self, "bounds", tuple(map(_bounds, ranges)))

    @classmethod
    def covering(cls, shape: Sequence[int]) -> Window:
        return cls(*((0, extent) for extent in shape))

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of iterations along each axis."""
        return tuple(map(len, self))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def slices(self) -> tuple[slice, ...]:
        """The index that selects this window from an array."""
        return tuple(slice(*bounds) for bounds in self.bounds)

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, axis: int) -> range:
        return range(*self.bounds[axis])

    def __iter__(self) -> Iterator[range]:
        return (range(*bounds) for bounds in self.bounds)

    def contains(self, other: Window) -> bool:
        """The sub-window rule: inside on every axis, with equal steps, and on the same grid."""
        if not isinstance(other, Window):
            raise invalid("other", f"is {other!r}", "a Window")
        return len(self) == len(other) and all(
            full.start <= part.start
            and part.stop <= full.stop
            and part.step == full.step
            and (part.start - full.start) % full.step == 0
            for full, part in zip(self, other)
        )

    def split(self, n: int, axis: int | None = None) -> list[Window]:
        """Cut into `n` disjoint parts, the longer ones first. Parts may be empty.

        The default axis is the outermost with at least `n` iterations, else the longest.
        A window with no axes cannot be cut, and is its own only part.
        """
        n = as_integer("n", n, minimum=1)
        if axis is None:
            if not self.bounds:
                return [self]
            lengths = [min(length, n) for length in self.shape]
            axis = lengths.index(max(lengths))
        elif not -len(self) <= as_integer("axis", axis) < len(self):
            raise invalid("axis", f"is {axis}", f"one of the window's {len(self)} axes")
        whole = self[axis]
        share, extra = divmod(len(whole), n)
        cuts = [whole.start + (i * share + min(i, extra)) * whole.step for i in range(n + 1)]
        before, after = self.bounds[:axis], self.bounds[axis % len(self) + 1 :]
        return [Window(*before, (*cut, whole.step), *after) for cut in pairwise(cuts)]


def _bounds(given: Any) -> tuple[int, int, int]:
    values = (given.start, given.stop, given.step) if isinstance(given, range) else given
    if not isinstance(values, tuple | list) or len(values) not in (2, 3):
        raise invalid("ranges", f"holds {given!r}", "a range, (start, stop) or (start, stop, step)")
    start, stop, step = (as_integer("ranges", value) for value in (*values, 1)[:3])
    if step < 1 or stop < start or (stop - start) % step:
        expected = "a positive step, and a stop that is a whole number of steps after the start"
        raise invalid("ranges", f"holds {given!r}", expected)
    return start, stop, step
