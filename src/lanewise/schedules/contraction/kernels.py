"""The general kernel of a contraction on a CPU. A task has a block of rows and some panels."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import boolean, i64, u8
from lanewise.lang import Formula, Pointer, Value, Variable, at_most, loop, select, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.tiles import Sums, Tile
from lanewise.schedules.operands import Ref, Source

MOST_TILES = 10  # In a band: the rows that meet a piece of a panel while it is in cache.
SHORT_TILE = 2  # Rows of the tile that finishes a block.
_SHORT_EPILOGUE = 12  # Steps.
_NEAR_BYTES = 4096  # What main memory sends one Zen 5 core in the time that a request takes.
_FINE = 64  # Parts of a byte, in which the pace of fetching is reckoned.

Partials = list[dict[int, Variable]]
"""A tile's sums: for each row, a vector for each strip, by its first column."""


class Task:
    """The kernel's parameters, narrowed to this task's rows and panels."""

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


def contract_on_cpu(tile: Tile, epilogue: Formula, **parameters: Any) -> None:
    task = Task(tile, epilogue, **parameters)
    for _ in task.each_band():
        for form in tile.forms:
            for _ in task.each_panel(form):
                _rows_by_panel(task, form)


class _Route(NamedTuple):
    """What a tile fetches while it multiplies: some lines with each term."""

    first: Pointer
    pace: Value
    """In elements of `first`, for each term."""
    lines: int = 1


def _routes(task: Task, tile: Tile, rows: list[Pointer], top: Value, start: Value) -> list[_Route]:
    """The tiles that use a piece of a panel fetch the next piece between them."""
    size, piece = tile.columns * task.panel.dtype.itemsize, at_most(task.depth, tile.depth)
    panel = task.panel.to(u8)
    if not tile.streams:  # Each takes one line of every row. Unpacked, the next panel lies beside.
        stride = task.panel_stride * task.panel.dtype.itemsize
        following = start * stride + select(stride == size, piece * size, size)
        return [_Route(panel + following + top // tile.rows * loops.LINE_BYTES % size, stride)]
    # Main memory keeps up with 16 rows only if it is never idle, so the pace is even.
    share, terms = ceil_div(_FINE * size, task.height), at_most(task.depth - start, tile.depth)
    following = (start + piece) * size + terms * top * share // _FINE
    is_lone = task.height <= len(rows)  # Then it only stays a little ahead of itself.
    first = panel + select(is_lone, start * size + _NEAR_BYTES, following)
    pace = select(is_lone, size, ceil_div(len(rows) * share, _FINE))
    routes = [_Route(first, pace, ceil_div(size, 2 * loops.LINE_BYTES))]
    if len(rows) == tile.rows and routes[0].lines > 1:  # A narrow tile has no loads to spare.
        step = select(task.is_far, task.left.strides[len(task.row_shape) - 1], 0)
        below = rows[-1] + step + select(task.is_far, start * len(rows), 0)
        routes.append(_Route(below, select(task.is_far, len(rows), 0)))  # The next tile's rows.
    return routes


def _rows_by_panel(task: Task, tile: Tile) -> None:
    """Blocks of depth outside, so that a piece of the panel stays in cache for all the rows."""
    band = ceil_div(MOST_TILES * task.tile.rows, tile.rows) * tile.rows
    sums, is_edge = lang.private(tile.sum_type.arithmetic, band * tile.columns), tile != task.tile
    # An edge has little of the work, so it is kept quick to compile: one height, and no fetching.
    runs = [(tile.rows, 0, task.height)] if is_edge else _tile_runs(tile, task.height)
    for start in loop(0, lang.at_least(task.depth, 1), tile.depth):
        stop = at_most(start + tile.depth, task.depth)
        for height, first, last in runs:
            for top in loop(first, last, height):
                rows = task.rows(top, height)
                routes = [] if is_edge else _routes(task, tile, rows, top, start)
                if tile.streams and height == tile.rows:
                    with when(task.is_far & (stop == task.depth)):
                        for i in loop(height):
                            task.fetch_row(top + i)
                partials = _multiply(task, tile, rows, start, stop, routes)
                _put_away(task, tile, partials, sums + top * tile.columns, top, start, stop)


def _tile_runs(tile: Tile, rows: Value) -> list[tuple[int, lang.Index, Value]]:
    """Cover rows with tiles: each height, with its first row and its end.

    A tile may lack one row, and repeats the last in its place.
    """
    tall, middle = (rows + 1) // tile.rows * tile.rows, 2 * SHORT_TILE
    if tile.rows == middle:
        return [(tile.rows, 0, tall), (SHORT_TILE, tall, rows)]
    if tile.rows + SHORT_TILE == 2 * middle:
        # A short tile waits for its weights, so two middling ones beat a tall one and a short.
        tall -= select((tall > 0) & (rows > tall) & (rows <= tall + SHORT_TILE), tile.rows, 0)
    short = tall + (rows + 1 - tall) // middle * middle
    return [(tile.rows, 0, tall), (middle, tall, short), (SHORT_TILE, short, rows)]


def _multiply(
    task: Task,
    tile: Tile,
    rows: list[Pointer],
    start: Value,
    stop: Value,
    routes: list[_Route],
) -> Partials:
    """The sums of terms `start` to `stop` for one tile."""
    sums = Sums(tile, len(rows), task.count)

    def fetch(done: Value, k: Value) -> None:
        for first, pace, lines in routes:
            wanted = (first + (done + k) * pace).to(u8)
            for line in range(lines):
                (wanted + line * loops.LINE_BYTES).prefetch()

    for offset, position, length in task.depth_runs(start, stop):
        run = [Ref(row + offset, task.left.strides[-1:]) for row in rows]
        weights = task.panel + position * task.panel_stride
        sums.add(run, weights, task.panel_stride, length, partial(fetch, position - start))
    return [{at: x for (at, _), x in zip(tile.strips, row)} for row in sums.totals()]


def _put_away(
    task: Task,
    tile: Tile,
    partials: Partials,
    sums: Pointer,
    top: Value,
    start: Value,
    stop: Value,
) -> None:
    """Add a tile's sums to those of earlier terms, and finish them if these were the last."""
    cells = [(i, at, x) for i, strips in enumerate(partials) for at, x in strips.items()]
    with when(start > 0):
        for i, at, total in cells:
            total.value += (sums + (i * tile.columns + at)).load(total.lanes)
    is_last, is_whole = stop == task.depth, top + len(partials) <= task.height
    # Straight from the registers, where writing the epilogue out for each row is little code.
    is_direct = lang.constant(False, boolean)
    if (
        tile == task.tile
        and len(partials) == tile.rows
        and len(task.epilogue.steps) <= _SHORT_EPILOGUE
    ):
        is_direct = is_last & is_whole & (task.width == tile.columns)
        with when(is_direct):
            for i, at, total in cells:
                task.finish(total.value, top + i, at, None)
    with when(~is_direct):
        for i, at, total in cells:
            (sums + (i * tile.columns + at)).store(total.value)
        with when(is_last):
            task.finish_rows(tile, sums, top, at_most(task.height - top, len(partials)))
