"""Brings the two sides of a product into local memory, a step of the depth at a time.

There the left side lies by slice, row and term, and the right side by term and column.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import i32, u32
from lanewise.lang import Index, Pointer, Value, groups
from lanewise.schedules.contraction.gpu.tiling import VECTORS, Tiling
from lanewise.schedules.gpu import wide
from lanewise.schedules.gpu.dividing import Divisor, unravel
from lanewise.schedules.operands import Ref

PANEL = 64
"""The columns in a panel of the right side."""

Finish = Callable[[], None]


class Frame(NamedTuple):
    """Along one spatial axis of an image whose windows reach into zeros that are not stored."""

    stride: Any
    dilation: Any
    before: Any
    extent: Any


class Sizes(NamedTuple):
    """Of a product. They are ints in a schedule, and values in a kernel."""

    rows: Any
    columns: Any
    depth: Any
    row_axes: Sequence[Divisor]
    depth_axes: Sequence[Divisor]
    frames: Sequence[Frame]
    """For the last axes of the rows and the first of the depth, if any."""


def twisted(tiling: Tiling, term: Index, column: Index) -> Any:
    """Where a column of the right side lies in its row.

    A subgroup reads four rows at once, which would otherwise meet in the same banks.
    """
    return column ^ (term >> 2 & 3) << 3 if tiling.by_subgroups else column


def swapped(row: Value, nth: Index) -> Value:
    """Where a row of the left side lies in the `nth` slice.

    Neighbouring slices of a row are written at once, and so belong in different banks.
    """
    return row ^ nth & 1


def _shares(tiling: Tiling, height: int, width: int, lanes: int) -> Iterator[tuple[Value, Value]]:
    """The row and the column of each vector of a matrix that this item copies.

    If they are too few to go round, several items copy each.
    """
    across, item = width // lanes, lang.item(tiling.items)
    down = tiling.items // across
    row, column = item // across, item % across * lanes
    for first in range(0, height, down):
        yield (row + first if down <= height else row % height), column


class Left:
    def __init__(self, tiling: Tiling, left: Ref, sizes: Sizes, top: Value, lanes: int) -> None:
        dtype, self._sizes = left.pointer.dtype, sizes
        self._lanes = lanes
        self._steps = Ref(left.pointer, left.strides[len(sizes.row_axes) + 1 :])
        length = VECTORS * wide.BYTES // dtype.itemsize
        shares = list(_shares(tiling, tiling.rows, tiling.depth(dtype), self._lanes))
        self._term, self._rows = shares[0][1], []
        for row, _ in shares:
            index = unravel(top + row, sizes.row_axes)
            spatial = zip(index[len(index) - len(sizes.frames) :], sizes.frames)
            corner = [_narrow(i * frame.stride - frame.before) for i, frame in spatial]
            nth = self._term // length
            place = (nth * tiling.rows + swapped(row, nth)) * length + self._term % length
            own = [] if sizes.depth_axes else [self._term]  # It need not be added in every step.
            self._rows.append(
                (place, left.at(*index, *own).pointer, corner, top + row < sizes.rows)
            )

    def start(self, to: Pointer, first: Value, stop: Value) -> list[Finish]:
        term, frames = first + self._term, self._sizes.frames
        index = unravel(term, self._sizes.depth_axes)
        offset, finishes = self._steps.offset(index if index[1:] else [first]), []
        is_early = _is_before(first, self._term, stop)
        reaches = [_narrow(i * frame.dilation) for i, frame in zip(index, frames)]
        for place, row, corner, is_inside in self._rows:
            # Reading the last row again would be slow: a cache serves one line in turn.
            is_real = is_early & is_inside
            for at, reach, frame in zip(corner, reaches, frames):
                is_real &= at + reach < _narrow(frame.extent)  # Below zero, it wraps around.
            finishes.append(groups.start_copy(to + place, row + offset, self._lanes, is_real))
        return finishes


def _is_before(first: Value, term: Value, stop: Value) -> Value:
    return lang.convert(term, i32) < lang.convert(stop - first, i32)


def _narrow(x: Value) -> Value:
    return lang.convert(x, u32)


def unpaired_place(tiling: Tiling, row: Value, column: Value) -> Value:
    """Where a 16-bit float lies in a right side whose rows have not been paired into words.

    Eight rows are read at once: two neighbours, and those 8, 16 and 24 further on.
    """
    twist = (row & 1 | row >> 2 & 6) << 3 & tiling.columns - 1
    return row * tiling.columns + (column ^ twist)


class Right:
    """If `panels` has 16-bit floats, each term is two rows, which are copied as they are."""

    def __init__(
        self, tiling: Tiling, panels: Ref, sizes: Sizes, leftmost: Value, lanes: int
    ) -> None:
        dtype, self._pitch, self._lanes = panels.pointer.dtype, panels.strides[-2], lanes
        shares = list(_shares(tiling, tiling.depth(dtype), tiling.columns, lanes))
        column, rows = leftmost + shares[0][1], 2 if dtype.is_half else 1
        own, self._is_inside = panels.at(column // PANEL, 0, column % PANEL), column < sizes.columns
        self._terms = []
        for k, x in shares:
            place = k * tiling.columns + twisted(tiling, k, x)
            if dtype.is_half:
                place = unpaired_place(tiling, k, x) // 2
            self._terms.append((k // rows, place, own.pointer + k * (self._pitch // rows)))

    def start(self, to: Pointer, first: Value, stop: Value) -> list[Finish]:
        offset, finishes = first * self._pitch, []
        for k, place, source in self._terms:
            is_real = self._is_inside & _is_before(first, k, stop)
            finishes.append(
                groups.start_copy(
                    (to + place).to(source.dtype), source + offset, self._lanes, is_real
                )
            )
        return finishes
