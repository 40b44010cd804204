"""A task of a contraction on a CPU: its block of rows, its panels, and how it stores its sums."""

from collections.abc import Iterator

from lanewise import lang
from lanewise.core.dtypes import i64
from lanewise.lang import Formula, Pointer, Value, at_most, loop, select
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.tiles import Tile
from lanewise.schedules.operands import Ref, Source

MOST_TILES = 10  # In a band: the rows that meet a piece of a panel while it is in cache.


class Task:
    """A kernel's parameters, narrowed to this task's rows and panels."""

    def __init__(
        self,
        tile: Tile,
        epilogue: Formula,
        *,
        out: Ref,
        left: Ref,
        panels: Ref,
        extras: list[Source],
        batch: list[Value],
        row_shape: list[Value],
        depth_shape: list[Value],
        columns: Value,
        ends: list[Value],
        may_end_short: Value,
        share: list[Value],
        shares_panel: Value,
        rows_first: Value,
        is_far: Value,
    ) -> None:
        rows, by_panel = loops.product(row_shape), shares_panel != 0
        blocks = ceil_div(rows, share[0]), ceil_div(columns, share[1] * tile.columns)
        inner = select(rows_first != 0, 1, blocks[0])
        order = select(by_panel, blocks[1], inner), select(by_panel, inner, blocks[1])
        block, *index, slow, fast = loops.unravel(lang.task(), [0, *batch, *order])
        self.top = (block + select(by_panel, fast, slow)) * share[0]
        self.height, self._band = at_most(rows - self.top, share[0]), share[2]
        self.row_shape, self._depth_shape, self.is_far = row_shape, depth_shape, is_far != 0
        self.depth = loops.product(depth_shape)
        self.left, self.panel_stride = left.at(*index), lang.as_value(panels.strides[-2])
        self.out, self.extras = out.at(*index), [x.at(*index) for x in extras]
        self.epilogue, self.tile, self._panels = epilogue, tile, panels.at(*index)
        self.column_stride, self._may_end_short = panels.strides[-1], may_end_short != 0
        self._columns, self._ends = columns, ends
        self._start = select(by_panel, slow, fast) * share[1] * tile.columns
        self._stop = at_most(self._start + share[1] * tile.columns, columns)
        self._offsets = lang.private(i64, MOST_TILES * tile.rows)

    def each_band(self) -> Iterator[None]:
        """Loop over the task's rows, narrowing `top` and `height` to one band of them."""
        end = self.top + self.height
        for top in loop(self.top, end, self._band):
            self.top, self.height = top, at_most(end - top, self._band)
            for index, row, length in loops.runs(self.row_shape, top, top + self.height):
                for i in loop(length):
                    self._offsets[row - top + i] = self.left.offset([*index[:-1], index[-1] + i])
            yield

    def each_panel(self, form: Tile) -> Iterator[None]:
        """Loop over the columns that a form of the tile has: `panel`, `first_column`, `width`.

        An edge gets narrower strips of the last panel. `count` says how much of one it may read.
        """
        nth, size, pitch = self.tile.forms.index(form), form.columns, self.tile.columns
        start = lang.at_least(self._start, self._ends[nth - 1]) if nth else self._start
        is_masked = nth > 0 and lang.current_target().can_mask(self._panels.pointer.dtype)
        for at in loop(start, at_most(self._stop, self._ends[nth]), size):
            overlapping = at_most(at, self._columns - size)
            self.first_column = at if is_masked else select(self._may_end_short, at, overlapping)
            self.width = at_most(self._columns - self.first_column, size)
            self.count = self.width if is_masked else None
            panel = at // pitch
            self.panel = self._panels.at(panel, 0, self.first_column - panel * pitch).pointer
            yield

    def rows(self, top: Value, count: int) -> list[Pointer]:
        """Where some rows of the band start. The last stands in for any beyond it."""
        places = (self._offsets[at_most(top + i, self.height - 1)] for i in range(count))
        return [self.left.pointer + place for place in places]

    def depth_runs(self, start: Value, stop: Value) -> Iterator[tuple[lang.Index, Value, Value]]:
        """Loop over even runs of terms: their offset in a row, their position and their length."""
        if len(self._depth_shape) == 1:
            yield start * self.left.strides[-1], start, stop - start
            return
        for index, position, length in loops.runs(self._depth_shape, start, stop):
            yield self.left.offset([0] * len(self.row_shape) + index), position, length

    def fetch_row(self, row: Value) -> None:
        """Ask for the lines that `finish` will use, which are far away in a large batch."""
        for x in self.out, *self.extras:
            if isinstance(x, Ref) and x.steps_by(1):
                first = x.at(self.top + row).pointer + self.first_column
                for at in range(0, self.tile.columns, loops.LINE_BYTES // first.dtype.itemsize):
                    (first + at).prefetch()

    def finish(self, sums: Value, row: Value, column: lang.Index, count: Value | None) -> None:
        y, x = self.top + row, self.first_column + column
        extras = [extra.at(y).load(x, sums.lanes, count) for extra in self.extras]
        self.out.at(y).store(x, lang.splat(self.epilogue(sums, *extras), sums.lanes), count)

    def finish_rows(self, tile: Tile, sums: Pointer, top: lang.Index, height: Value) -> None:
        """With no masks a tail goes element by element, so single registers first shorten it."""
        target, lanes = lang.current_target(), tile.strips[-1][1]
        if (tile.dots or tile != self.tile) and target.can_mask(self.out.pointer.dtype):
            for row in loop(height):  # These rows are so short that one masked store is quickest.
                self.finish((sums + row * lanes).load(lanes), top + row, 0, self.width)
            return
        last = lanes if "mask32" in target.instructions else target.lanes(sums.dtype)
        whole = self.width & -lanes if last < lanes else 0
        for row in loop(height):
            own = sums + row * tile.columns
            for at in loop(0, whole, lanes) if last < lanes else ():
                self.finish((own + at).load(lanes), top + row, at, None)
            for at, count in loops.vectors(self.width, last, whole):
                self.finish((own + at).load(last), top + row, at, count)
