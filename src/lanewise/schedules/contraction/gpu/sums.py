"""The sums of a tile, shared among the work-items of a group, and the products that go in."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType, u16
from lanewise.lang import Pointer, Value, Variable, groups
from lanewise.schedules.contraction.gpu.staging import swapped, twisted, unpaired_place
from lanewise.schedules.contraction.gpu.tiling import VECTORS, Tiling
from lanewise.schedules.contraction.steps import Step
from lanewise.schedules.contraction.terms import Floats
from lanewise.schedules.gpu import wide


class Cell(NamedTuple):
    """Some of an item's sums that are neighbours in a row of the tile."""

    top: int
    """A multiple of the tiling's `period`."""
    row: Value
    """Counted from `top`."""
    column: Value
    sums: Value


class Arithmetic(NamedTuple):
    """All that a kernel needs of its terms."""

    dtype: DType
    sum_type: DType
    step: Step
    factors: Any
    is_packed: bool

    @staticmethod
    def of(terms: Floats) -> "Arithmetic":
        return Arithmetic(terms.dtype, terms.sum_type, terms.step, terms.factors, terms.group > 1)


def crossed(x: Value) -> Value:
    """With each two lanes exchanged."""
    return lang.take(x, (lane ^ 1 for lane in range(x.lanes)))


class _Sums:
    def __init__(self, tiling: Tiling, terms: Arithmetic, owner: Value) -> None:
        self._tiling, self._terms = tiling, terms
        self._down = tiling.rows // tiling.own_rows
        self._tops = range(0, tiling.rows, tiling.period)
        self._across = tiling.columns // tiling.own_columns
        self._x, self._y = owner % self._across, owner // self._across % self._down
        self.team = owner // (self._across * self._down)
        self._first_row = self._y
        self._lanes = wide.BYTES // terms.dtype.itemsize
        self.vectors: list[Variable] = []

    def _vector(self) -> Variable:
        self.vectors.append(Variable(lang.constant(0, self._terms.sum_type), 4))
        return self.vectors[-1]

    def add(self, left: Pointer, right: Pointer) -> None:
        """Add the products of this team's slice of a stage."""
        tiling, length = self._tiling, VECTORS * self._lanes
        nth = self.team if tiling.teams > 1 else 0
        own = swapped(self._first_row, nth) + nth * tiling.rows
        self._add(left + own * length, right + nth * length * tiling.columns)

    def _add(self, left: Pointer, right: Pointer) -> None:
        """`left` is at this item's first row of a slice."""
        raise NotImplementedError

    def _left(self, rows: Pointer, top: int, k: lang.Index) -> Value:
        return (rows + k + top * VECTORS * self._lanes).load_aligned(self._lanes)

    def _right(self, terms: Pointer, k: int, column: lang.Index, lanes: int) -> Value:
        return (terms + column + k * self._tiling.columns).load_aligned(lanes)


class ItemSums(_Sums):
    """Each item has sums of its own, spread so that neighbours read neighbouring memory.

    They are `crossed`. A sum then lies in another bank of registers than its column's term, and
    one instruction can read both.
    """

    def __init__(self, tiling: Tiling, terms: Arithmetic) -> None:
        super().__init__(tiling, terms, lang.item(tiling.items))
        self._columns = [4 * (self._x + j * self._across) for j in range(tiling.own_columns // 4)]
        self._sums = [[self._vector() for _ in self._columns] for _ in self._tops]

    def _add(self, left: Pointer, right: Pointer) -> None:
        for first in range(0, VECTORS * self._lanes, self._lanes):
            rows = [self._left(left, top, first) for top in self._tops]
            for k in range(self._lanes):
                columns = [crossed(self._right(right, first + k, x, 4)) for x in self._columns]
                for sums, row in zip(self._sums, rows):
                    for total, column in zip(sums, columns):
                        total.value = self._terms.step(total.value, lang.take(row, [k]), column)

    def cells(self) -> Iterator[Cell]:
        for top, sums in zip(self._tops, self._sums):
            for column, total in zip(self._columns, sums):
                yield Cell(top, self._y, column, total.value)


class SubgroupSums(_Sums):
    """Subgroups multiply on the tensor cores.

    The instruction wants each operand in neighbouring registers, but does not care which terms and
    columns it is given. So it gets the product transposed: an item then reads four terms of a row
    at once, for two instructions, and two columns at once.
    """

    def __init__(self, tiling: Tiling, terms: Arithmetic) -> None:
        item = lang.item(tiling.items)
        super().__init__(tiling, terms, item // groups.SUBGROUP)
        self._g, self._t = item % groups.SUBGROUP // 4, item % 4
        self._first_row = 8 * self._y + self._g
        leftmost = self._x * tiling.own_columns + 2 * self._g
        self._columns = [leftmost + j for j in range(0, tiling.own_columns, 16)]
        self._sums = [[self._vector() for _ in self._columns] for _ in self._tops]

    def _add(self, left: Pointer, right: Pointer) -> None:
        first = 4 * self._t
        rows = [self._left(left, top, first) for top in self._tops]
        columns = self._columns_of(right)
        for k, j in product((0, 2), range(len(self._columns))):
            a = columns(k, j)
            for sums, row in zip(self._sums, rows):
                b, parts = lang.take(row, [k, k + 1]), self._terms.factors[::-1]
                sums[j].value = groups.subgroup_product(sums[j].value, a, b, parts)

    def _columns_of(self, right: Pointer) -> Callable[[int, int], Value]:
        """What gives this item's part of a strip, for its terms `k` and `k + 1`."""
        # The twist repeats after two strips, so the others lie at fixed distances from those.
        own = right + 4 * self._t * self._tiling.columns
        starts = [own + twisted(self._tiling, 4 * self._t, x) for x in self._columns[:2]]
        return lambda k, j: lang.join(
            [self._right(starts[j % 2], k + i, j // 2 * 32, 2) for i in (0, 1)]
        )

    def cells(self) -> Iterator[Cell]:
        for top, sums in zip(self._tops, self._sums):
            for i, (column, total) in product((0, 1), zip(self._columns, sums)):
                row = 8 * self._y + 2 * self._t + i
                yield Cell(top, row, column, lang.take(total.value, [i, i + 2]))


class UnpairedSums(SubgroupSums):
    """For a right side of 16-bit floats as they came. Their rows are paired as they are read."""

    def _columns_of(self, right: Pointer) -> Callable[[int, int], Value]:
        matrix, r = self._g // 2, self._g % 2 * 4 + self._t
        row, column = r // 2 * 8 + r % 2 + matrix // 2 * 2, matrix % 2 * 8
        leftmost, width = self._x * self._tiling.own_columns + column, self._tiling.columns
        return lambda k, j: groups.load_turned(
            right.to(u16) + 2 * k * width, unpaired_place(self._tiling, row, leftmost + 16 * j)
        )

    def cells(self) -> Iterator[Cell]:
        for top, row, column, sums in super().cells():
            for i in 0, 1:
                yield Cell(top, row, column - self._g + 8 * i, lang.take(sums, [i]))
