"""Register tiles: their shape on each target, and the innermost loop of a contraction."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType, unsigned
from lanewise.lang import Index, Pointer, Target, Value, Variable, loop
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.gpu.staging import PANEL
from lanewise.schedules.contraction.steps import Step
from lanewise.schedules.contraction.terms import Floats
from lanewise.schedules.operands import Ref

_TERMS_A_LOAD = 4
_FEWEST_ROWS, _MOST_ROWS = 4, 12
_PANEL_OF_DOTS = 16


@dataclass(frozen=True)
class Tile:
    """The sums that stay in registers, and how many terms they take before they are set aside."""

    rows: int
    columns: int
    depth: int
    step: Step
    sum_type: DType
    """Of the sums in registers."""
    rows_a_step: int = 1
    by_lane: bool = False
    """Whether a row's terms are loaded several at once, and multiplied from their lanes."""
    streams: bool = False
    """Whether its right side is a layer's weights, which mostly come from main memory."""
    edges: tuple[Tile, ...] = ()
    """Narrower ones, widest first, for a last panel that is partly empty."""
    dots: int = 0
    """If its vectors lie along the depth, the columns of the panel that it takes at a time."""

    @property
    def forms(self) -> tuple[Tile, ...]:
        return self, *self.edges

    @property
    def strips(self) -> list[tuple[int, int]]:
        """The first column and the lanes of each vector of a row: powers of two, widest first."""
        sizes = [1 << bit for bit in range(self.columns.bit_length()) if self.columns >> bit & 1]
        return [(self.columns & -2 * lanes, lanes) for lanes in reversed(sizes)]

    def narrowest(self, target: Target) -> int:
        """The fewest columns of a right side that it can read unpacked."""
        if not self.edges:
            return self.columns
        return 1 if target.can_mask(self.sum_type) else self.edges[0].columns

    def reformed(self, form: TileForm) -> Tile:
        edges = (replace(x, depth=form.depth) for x in self.edges if x.columns < form.columns)
        return replace(self, **form._asdict(), edges=tuple(edges))


class TileForm(NamedTuple):
    """What tuning may change of a `Tile`."""

    rows: int
    columns: int
    depth: int
    streams: bool


def choose_tile(target: Target, terms: Floats, columns: int | None) -> Tile:
    """`columns` is the width of the product, if that may be compiled in."""
    if target.is_gpu:  # There the tiling is chosen for each launch, and reads any panels.
        return Tile(1, PANEL, 1, terms.step, terms.sum_type)
    lanes, vectors = target.lanes(terms.sum_type), target.registers // 8
    if columns is not None:
        vectors = _fitting_width(max(ceil_div(columns, lanes), 1), vectors)
    shape = min(_most_rows(target, terms, vectors), 8), vectors * lanes, terms.depth
    return Tile(*shape, terms.step, terms.sum_type, terms.rows, "by_lane" in target.instructions)


def tile_with_edges(target: Target, terms: Floats) -> Tile:
    """The one that serves all widths."""
    tile, lanes = choose_tile(target, terms, None), target.lanes(terms.sum_type)
    widths = [n for n in (2 * lanes, lanes) if n < tile.columns]
    return replace(tile, edges=tuple(choose_tile(target, terms, n) for n in widths))


def tile_of_dots(target: Target, terms: Floats, columns: int) -> Tile:
    """Half of the registers hold sums, unless there is just one column."""
    tall, wide = (4, 1) if columns == 1 else (target.registers // 8, 4)
    return Tile(tall, _PANEL_OF_DOTS, terms.depth, terms.step, terms.sum_type, dots=wide)


def _most_rows(target: Target, terms: Floats, vectors: int) -> int:
    if "by_lane" in target.instructions:
        # Each row has a register of terms as well, and two are left for the panel. It takes some
        # slack to pair rows, or to keep 16-bit terms in the half of the registers that lend lanes.
        free = target.registers - (6 if terms.rows > 1 or terms.dtype.bits == 16 else 2)
        return free // (vectors + 1) // terms.rows * terms.rows
    # The sums leave room for a row of the panel and two broadcasts.
    return (target.registers - vectors - 2) // vectors


def other_tiles(target: Target, terms: Floats, usual: TileForm, widest: int) -> Iterator[TileForm]:
    """For a CPU, with at most `widest` columns."""
    lanes, shapes = target.lanes(terms.sum_type), [(usual.rows, usual.columns)]
    for vectors in 4, 3, 2, 5, 6, 1:
        most = min(_most_rows(target, terms, vectors), _MOST_ROWS)
        if vectors * lanes <= widest and most >= _FEWEST_ROWS:
            shapes += ((rows, vectors * lanes) for rows in (min(most, 8), most))
    # Sums of narrow floats would lose too much in longer blocks.
    factors = (1,) if terms.sum_type.bits < 32 else (1, 2, 0.5, 4)
    ways = product(dict.fromkeys(shapes), factors, (usual.streams, not usual.streams))
    forms = [
        TileForm(rows, width, int(n * terms.depth), streams) for (rows, width), n, streams in ways
    ]

    def changes(x: TileForm) -> int:
        return (x[:2] != usual[:2]) + (x.depth != usual.depth) + (x.streams != usual.streams)

    yield from sorted(forms, key=changes)


def _fitting_width(needed: int, usual: int) -> int:
    """The vectors in a row of the tile: about as many as usual, and a divisor of those needed."""
    if needed <= usual or usual < 4:
        return min(needed, usual)
    # Another width is another kernel to compile, so it must save a twentieth of the products.
    costs = {n: ceil_div(needed, n) * n * (1 if n == usual else 1.05) for n in (usual, 3, 5)}
    return min(costs, key=costs.__getitem__)


class Sums:
    """A tile's sums, in registers. They start at zero.

    Given a `count`, it reads only so many columns of the panel. That needs masks, and one strip.
    """

    def __init__(self, tile: Tile, rows: int, count: Value | None = None) -> None:
        self._tile, self._count, self._pieces = tile, count, tile.strips
        """The first column and the columns of each variable."""
        if tile.by_lane:  # Single registers, so that few of the panel's are needed at a time.
            width = lang.current_target().lanes(tile.sum_type) // tile.rows_a_step
            self._pieces = [(at, width) for at in range(0, tile.columns, width)]
        zero = lang.bitcast(lang.constant(0, unsigned(tile.sum_type)), tile.sum_type)
        self._rows = [
            [Variable(zero, width * tile.rows_a_step) for _, width in self._pieces]
            for _ in range(0, rows, tile.rows_a_step)
        ]

    def add(
        self,
        left: Sequence[Ref],
        right: Pointer,
        pitch: Index,
        terms: Value,
        fetch: Callable[[Value], None] = lambda _: None,
    ) -> None:
        """Add the products of so many terms of each row with rows of a panel, `pitch` apart.

        `fetch(k)` asks for the memory that is due while term `k` is multiplied.
        """
        if not self._tile.by_lane:
            for k in loop(terms):
                fetch(k)
                self._by_rows(left, k, right + k * pitch)
            return
        for first, count in self._loads(left[0], terms):
            loaded = [row.load(first, count) for row in left]
            for i in range(count):
                fetch(first + i)
                column = [lang.take(x, [i]) for x in loaded] if count > 1 else loaded
                self._by_columns(column, right + (first + i) * pitch)

    def _loads(self, row: Ref, terms: Value) -> Iterator[tuple[Value, int]]:
        """Loop over the terms of a row: the first of each load, and how many it has."""
        whole: Index = 0
        if row.steps_by(1):
            count = min(lang.current_target().lanes(row.pointer.dtype), _TERMS_A_LOAD)
            whole = terms & -count
            for first in loop(0, whole, count):
                yield first, count
        for first in loop(whole, terms):
            yield first, 1

    def _by_rows(self, left: Sequence[Ref], k: Value, right: Pointer) -> None:
        weights = [(right + at).load(width, self._count) for at, width in self._pieces]
        for totals, row in zip(self._rows, left):
            term = row.load(k)
            for total, vector in zip(totals, weights):
                total.value = self._tile.step(total.value, term, vector)

    def _by_columns(self, left: Sequence[Value], right: Pointer) -> None:
        height = self._tile.rows_a_step
        terms = [lang.vector(left[i : i + height]) for i in range(0, len(left), height)]
        for (at, width), totals in zip(self._pieces, zip(*self._rows)):
            weights = (right + at).load(width)
            for total, term in zip(totals, terms):
                total.value = self._tile.step(total.value, term, weights)

    def totals(self) -> list[list[Variable]]:
        """For each row, a vector for each of the tile's strips. No terms may be added after."""
        if not self._tile.by_lane:
            return self._rows
        return [
            [self._strip(totals, row, *strip) for strip in self._tile.strips]
            for totals in self._rows
            for row in range(self._tile.rows_a_step)
        ]

    def _strip(self, totals: Sequence[Variable], row: int, first: int, lanes: int) -> Variable:
        width = self._pieces[0][1]
        own = totals[first // width : (first + lanes) // width]
        parts = [lang.take(x.value, range(row * width, (row + 1) * width)) for x in own]
        return Variable(lang.convert(lang.join(parts), self._tile.sum_type.arithmetic))
