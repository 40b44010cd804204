"""Finds the value of some rank in each lane: by a network of exchanges, or by bisection.

Neither orders NaN.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby

from lanewise import lang
from lanewise.core.dtypes import DType, u16, unsigned
from lanewise.lang import Value, Variable, bitcast, convert, loop, select
from lanewise.schedules.pipeline.stages import Taps

Wire = Callable[[], Value]
"""Generates a value when it is first asked for, so an unused half of an exchange is free."""

LONGEST_SIDE = 255  # Bisection counts a row in a byte, and a window in two.


def _wires(values: Iterable[Value]) -> list[Wire]:
    return [partial(lang.as_value, x) for x in values]


def _exchanged(a: Wire, b: Wire) -> list[Wire]:
    return [cache(lambda: lang.at_most(a(), b())), cache(lambda: lang.at_least(a(), b()))]


def _merged(a: list[Wire], b: list[Wire]) -> list[Wire]:
    """Batcher's odd-even merge of two sorted lists of any lengths."""
    if not a or not b:
        return a + b
    if len(a) == len(b) == 1:
        return _exchanged(*a, *b)
    (first, *even), odd = _merged(a[::2], b[::2]), _merged(a[1::2], b[1::2])
    pairs = [wire for pair in zip(even, odd) for wire in _exchanged(*pair)]
    return [first, *pairs, *even[len(odd) :], *odd[len(even) :]]


def _sorted(wires: Sequence[Wire]) -> list[Wire]:
    half = len(wires) // 2
    return _merged(_sorted(wires[:half]), _sorted(wires[half:])) if half else list(wires)


def ranked(values: Sequence[Value], rank: int) -> Value:
    """`sorted(values)[rank]`."""
    return _sorted(_wires(values))[rank]()


def ranked_among(columns: Sequence[Sequence[Value]], rank: int) -> Value:
    """The value of a `rank` among all in some columns, each of which is sorted."""
    lists = list(map(_wires, columns))
    if len({len(x) for x in lists}) == 1:
        lists, rank = _candidates(lists, rank)
    while len(lists) > 2:
        a, b, *rest = sorted(lists, key=len)
        others = sum(map(len, rest))
        too_low = max(rank - others, 0)  # These stay below the rank even if all others are less.
        lists, rank = [_merged(a, b)[too_low : rank + 1], *rest], rank - too_low
    return _merged(lists[0], lists[1] if lists[1:] else [])[rank]()


def _candidates(columns: list[list[Wire]], rank: int) -> tuple[list[list[Wire]], int]:
    """Sorted lists of the values that may have a `rank`, and that rank among them.

    Sorting the rows leaves the columns sorted. A value is then at least all those above and left of
    it, and at most all those below and right, which rules most out.
    """
    rows = [_sorted(row) for row in zip(*columns)]
    height, width = len(rows), len(columns)
    lists, too_low = [], 0
    for i, row in enumerate(rows):
        first = max(width - (height * width - rank) // (height - i), 0)
        lists.append(row[first : (rank + 1) // (i + 1)])
        too_low += first
    return lists, rank - too_low


@dataclass(frozen=True)
class Bisection:
    """A stage's body that settles one bit of its result at a time, by counting the pixels below."""

    dtype: DType
    cells: tuple[tuple[int, int], ...]
    """The offsets of the pixels, row by row."""
    rank: int

    @property
    def dtypes(self) -> tuple[DType]:
        return (self.dtype,)

    @property
    def operations(self) -> int:
        return 3 * len(self.cells) * self.dtype.bits

    def __call__(self, taps: Taps) -> Value:
        keys = unsigned(self.dtype)
        found = Variable(lang.constant(0, keys), taps.lanes)
        for done in loop(keys.bits):
            tried = found.value | convert(lang.as_value(1 << keys.bits - 1) >> done, keys)
            below = self._count(taps, self._pixel(tried).__gt__)
            found.value = select(below <= self.rank, tried, found.value)
        pixel = self._pixel(found.value)
        if not self.dtype.is_float:
            return pixel
        # The keys after that of infinity are NaNs, below which nothing is counted.
        return select(self._count(taps, lang.is_nan) > 0, math.nan, lang.at_most(pixel, math.inf))

    def _pixel(self, key: Value) -> Value:
        """Keys are unsigned integers in the order of the pixels."""
        sign = 1 << key.dtype.bits - 1
        if self.dtype.is_float:
            return bitcast(select(key >= sign, key ^ sign, ~key), self.dtype)
        return bitcast(key ^ sign, self.dtype) if self.dtype.is_signed else key

    def _count(self, taps: Taps, holds: Callable[[Value], Value]) -> Value:
        narrow = unsigned(self.dtype)
        total = Variable(lang.constant(0, u16 if narrow.bits < 16 else narrow), taps.lanes)
        for rows, columns in _rectangles(self.cells):
            for dy in loop(rows.start, rows.stop):
                count = Variable(lang.constant(0, narrow), taps.lanes)
                # On a GPU each read finds its own way across the border, which is much code.
                for dx in columns if taps.lanes > 1 else loop(columns.start, columns.stop):
                    count.value = select(holds(taps(0, dy, dx)), count.value + 1, count.value)
                total.value += convert(count.value, total.dtype)
        return total.value


def _runs(numbers: Iterable[int]) -> list[range]:
    """Rising numbers, as the fewest ranges."""
    runs: list[range] = []
    for n in numbers:
        runs.append(range(runs.pop().start if runs and runs[-1].stop == n else n, n + 1))
    return runs


def _rectangles(cells: Iterable[tuple[int, int]]) -> list[tuple[range, range]]:
    """Rows and columns that have each cell once."""
    rows: dict[range, list[int]] = {}
    for dy, row in groupby(cells, lambda cell: cell[0]):
        for columns in _runs(dx for _, dx in row):
            rows.setdefault(columns, []).append(dy)
    return [(run, columns) for columns, found in rows.items() for run in _runs(found)]
