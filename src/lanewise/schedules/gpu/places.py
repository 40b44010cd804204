"""A work-item's vector: neighbouring positions of a shape, counted flat, in any operand."""

import math
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import i32
from lanewise.core.layout import dense_strides
from lanewise.lang import Pointer, Value
from lanewise.schedules.gpu import dividing, wide
from lanewise.schedules.gpu.dividing import Divisor, unravel
from lanewise.schedules.indexing import Table, TableRef
from lanewise.schedules.lanes import lane
from lanewise.schedules.operands import Operand, Ref, Source, View

LARGE = 3 << 18
"""From this many elements on, a kernel of its own for each alignment and rank is worth having."""
SHORT = 1 << 22
"""A pass over so many elements takes about as long as two launches."""


class _LongDivisor(NamedTuple):
    number: Any

    def divide(self, x: Value) -> tuple[Value, Value]:
        quotient = x // self.number
        return quotient, x - quotient * self.number


def divisors(shape: Sequence[int]) -> list[Any]:
    """`dividing.divisors` for a shape of any size."""
    if math.prod(shape) < dividing.LIMIT:
        return dividing.divisors(shape)
    return [_LongDivisor(extent) for extent in shape[1:]]


def common_lanes(views: Sequence[View]) -> int:
    """The widest aligned vectors of which the contiguous rows of all these views consist."""
    lanes = math.gcd(wide.BYTES // views[0].dtype.itemsize, *(x.shape[-1] for x in views))
    while not all(wide.is_aligned(x, lanes) for x in views):
        lanes //= 2
    return lanes


class Access(Enum):
    """How an operand holds a vector."""

    FLAT = auto()
    """Dense and aligned, so that the position is the offset."""
    ALIGNED = auto()
    """In one row, and aligned if it is contiguous."""
    ROW = auto()
    TWO_ROWS = auto()
    """It may run on into the next row."""
    REPEATED = auto()
    """It may run through several short rows, which are all the same."""
    SCATTERED = auto()
    """Each lane has an index of its own."""

    @staticmethod
    def of(x: Operand, rank: int, lanes: int) -> "Access":
        """For vectors that count through the last `rank` axes."""
        if not isinstance(x, View) or not any(x.strides[-rank:]):
            return Access.ALIGNED
        inner = zip(x.shape[-rank:], x.strides[-rank:], dense_strides(x.shape[-rank:]))
        is_dense = type(x) is View and all(n == 1 or own == dense for n, own, dense in inner)
        flat = x.restrided((*x.shape[:-rank], lanes), (*x.strides[:-rank], 1))
        if is_dense and wide.is_aligned(flat, lanes):
            return Access.FLAT
        if rank > 1 and x.shape[-1] % lanes:
            if type(x) is View and x.shape[-1] > lanes:
                return Access.TWO_ROWS
            return Access.SCATTERED if any(x.strides[-rank:-1]) else Access.REPEATED
        steps = x.steps if isinstance(x, Table) and x.strides[-1] == 1 else ()
        is_aligned = wide.is_aligned(x, lanes) and not any(step % lanes for step in steps)
        return Access.ALIGNED if is_aligned else Access.ROW

    def is_wide(self, x: Operand) -> bool:
        """Whether one instruction moves the vector."""
        is_near = not isinstance(x, View) or x.strides[-1] in (0, 1)
        return is_near and self in (Access.FLAT, Access.ALIGNED)


class Place:
    """`lanes` positions from `first`, a multiple of that, in the shape with these `divisors`.

    `period` may give its last extent, if that is compiled in.
    """

    def __init__(
        self, first: Value, lanes: int, divisors: Sequence[Divisor], period: int | None = None
    ) -> None:
        self.first, self.lanes, self._divisors = first, lanes, divisors
        self._period = period or lanes
        self.index = unravel(first, divisors)

    def _index_of(self, lane: int) -> list[Value]:
        return unravel(self.first + lane, self._divisors)

    def _in_two_rows(self, x: Ref) -> list[Pointer]:
        """Each lane counts on from the first, or back from the last."""
        first, last = x.at(*self.index).pointer, x.at(*self._index_of(self.lanes - 1)).pointer
        second = last + (1 - self.lanes) * x.strides[-1]
        room = lang.convert(
            lang.at_most(self._divisors[-1].number - self.index[-1], self.lanes), i32
        )
        return [first.where(room > i, second) + i * x.strides[-1] for i in range(self.lanes)]

    def load(self, x: Source, access: Access) -> Any:
        """What a formula takes for an operand that has just the shape's axes left."""
        *outer, at = self.index
        if access is Access.FLAT:
            assert isinstance(x, Ref)
            return (x.pointer + self.first).load_aligned(self.lanes)
        if access is Access.TWO_ROWS:
            assert isinstance(x, Ref)
            return lang.vector([pointer.load() for pointer in self._in_two_rows(x)])
        if access is Access.REPEATED:
            row = x.at(*[0] * len(outer))
            distinct = [row.element(self._index_of(i)[-1]) for i in range(self._period)]
            return _joined([distinct[i % self._period] for i in range(self.lanes)])
        if access is Access.SCATTERED:
            return _joined([x.element(*self._index_of(i)) for i in range(self.lanes)])
        row = x.at(*outer)
        if access is Access.ROW:
            return row.load(at, self.lanes)
        if isinstance(row, TableRef):
            row = replace(row, is_aligned=True)
        return wide.load(row, at, self.lanes)

    def store(self, out: Ref, access: Access, value: Value) -> None:
        value = lang.splat(value, self.lanes)
        if access is Access.FLAT:
            (out.pointer + self.first).store_aligned(value)
        elif access is Access.ALIGNED and out.steps_by(1):
            out.at(*self.index).pointer.store_aligned(value)
        else:
            *outer, at = self.index
            for i in range(self.lanes):
                is_near = access in (Access.ALIGNED, Access.ROW)
                index = [*outer, at + i] if is_near else self._index_of(i)
                out.at(*index).pointer.store(lane(value, i))


def _joined(parts: Sequence[Any]) -> Any:
    """The vector of some elements, or the table whose lanes read some tables."""
    if isinstance(parts[0], Value):
        return lang.vector(parts)
    return lambda *index: lang.vector(
        [read(*(lane(x, i) for x in index)) for i, read in enumerate(parts)]
    )
