"""The general kernel of a contraction on a CPU. Its vectors lie along the columns."""

from functools import partial
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import boolean, u8
from lanewise.lang import Formula, Pointer, Value, Variable, at_most, loop, select, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.task import MOST_TILES, Task
from lanewise.schedules.contraction.tiles import Sums, Tile
from lanewise.schedules.operands import Ref

SHORT_TILE = 2  # Rows of the tile that finishes a block.
_SHORT_EPILOGUE = 12  # Steps.
_NEAR_BYTES = 4096  # What main memory sends one Zen 5 core in the time that a request takes.
_FINE = 64  # Parts of a byte, in which the pace of fetching is reckoned.

Partials = list[dict[int, Variable]]
"""A tile's sums: for each row, a vector for each strip, by its first column."""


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
