"""The kernels of the contract schedule. A task has a block of rows and some panels."""

from collections.abc import Iterator, Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import boolean, i64
from lanewise.lang import Formula, Pointer, Value, Variable, at_most, loop, select, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.operands import Ref, Source
from lanewise.schedules.packing import Tile

MOST_TILES = 10  # In a CPU task's block of rows.
SHORT_TILE = 2  # Rows of the tile that finishes a block.
_SHORT_EPILOGUE = 12  # Steps.
_LINE_BYTES = 64


class _Task:
    """The parameters that both forms have, narrowed to this task's rows and panels."""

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
        last_start: Value,
        share: list[Value],
        shares_panel: Value,
        rows_first: Value,
    ) -> None:
        rows, by_panel = loops.product(row_shape), shares_panel != 0
        blocks = ceil_div(rows, share[0]), ceil_div(columns, share[1] * tile.columns)
        inner = select(rows_first != 0, 1, blocks[0])
        order = select(by_panel, blocks[1], inner), select(by_panel, inner, blocks[1])
        block, *index, slow, fast = loops.unravel(lang.task(), [0, *batch, *order])
        self.top = (block + select(by_panel, fast, slow)) * share[0]
        self.height = at_most(rows - self.top, share[0])
        self.row_shape, self.depth_shape = row_shape, depth_shape
        self.depth = loops.product(depth_shape)
        self.left, self.panel_stride = left.at(*index), lang.as_value(panels.strides[-2])
        self.out, self.extras = out.at(*index), [x.at(*index) for x in extras]
        self.epilogue, self._tile, self._panels = epilogue, tile, panels.at(*index)
        self._columns, self._last_start = columns, last_start
        self._first_panel, self._panel_count = select(by_panel, slow, fast) * share[1], share[1]

    def each_panel(self) -> Iterator[None]:
        """Loop over the task's panels, setting `panel`, `first_column` and `width`."""
        size, first = self._tile.columns, self._first_panel
        for panel in loop(first, at_most(first + self._panel_count, ceil_div(self._columns, size))):
            self.first_column = at_most(panel * size, self._last_start)
            self.width = at_most(self._columns - self.first_column, size)
            self.panel = self._panels.at(panel).pointer + (self.first_column - panel * size)
            yield

    def depth_offset(self, index: Sequence[Value]) -> lang.Index:
        return self.left.offset([0] * len(self.row_shape) + list(index))

    def finish(self, sums: Value, row: Value, column: lang.Index, count: Value | None) -> None:
        y, x = self.top + row, self.first_column + column
        extras = [extra.at(y).load(x, sums.lanes, count) for extra in self.extras]
        self.out.at(y).store(x, lang.splat(self.epilogue(sums, *extras), sums.lanes), count)


def contract_on_cpu(tile: Tile, epilogue: Formula, **parameters: Any) -> None:
    task = _Task(tile, epilogue, **parameters)
    offsets = lang.private(i64, MOST_TILES * tile.rows)
    for index, row, length in loops.runs(task.row_shape, task.top, task.top + task.height):
        for i in loop(length):
            offsets[row - task.top + i] = task.left.offset([*index[:-1], index[-1] + i])
    for _ in task.each_panel():
        _rows_by_panel(task, tile, offsets)


def _rows_by_panel(task: _Task, tile: Tile, offsets: Pointer) -> None:
    """Blocks of depth outside, so that a piece of the panel stays in cache for all the rows."""
    sums = lang.private(task.panel.dtype, MOST_TILES * tile.rows * tile.columns)
    # A tall tile may lack one row, and repeats the last in its place.
    tall = (task.height + 1) // tile.rows * tile.rows
    for start in loop(0, lang.at_least(task.depth, 1), tile.depth):
        stop = at_most(start + tile.depth, task.depth)
        for height, first, last in (tile.rows, 0, tall), (SHORT_TILE, tall, task.height):
            for top in loop(first, last, height):
                places = [offsets[at_most(top + i, task.height - 1)] for i in range(height)]
                rows = [task.left.pointer + place for place in places]
                partials = _multiply(task, tile, rows, start, stop, top // tile.rows)
                _put_away(task, tile, partials, sums + top * tile.columns, top, start, stop)


def _multiply(
    task: _Task, tile: Tile, rows: list[Pointer], start: Value, stop: Value, turn: Value
) -> list[Variable]:
    """The sums of terms `start` to `stop` for one tile."""
    dtype = task.panel.dtype
    partials = [Variable(lang.constant(0, dtype), tile.columns) for _ in rows]
    # Weights mostly come from main memory. Each tile fetches a part of the next block of them.
    line = _LINE_BYTES // dtype.itemsize
    parts = max(tile.columns // line, 1)
    is_packed = task.panel_stride == tile.columns  # Otherwise, it fetches of the next panel.
    following = stop * tile.columns + (turn % parts * tile.depth - start) * line
    ahead = task.panel + select(is_packed, following, tile.columns + turn % parts * line)
    pace = select(is_packed, line, task.panel_stride)
    for index, position, length in loops.runs(task.depth_shape, start, stop):
        run = [Ref(row + task.depth_offset(index), task.left.strides[-1:]) for row in rows]
        for k in loop(length):
            (ahead + (position + k) * pace).prefetch()
            weights = (task.panel + (position + k) * task.panel_stride).load(tile.columns)
            for partial, row in zip(partials, run):
                partial.value = tile.step(partial.value, row.load(k), weights)
    return partials


def _put_away(
    task: _Task,
    tile: Tile,
    partials: list[Variable],
    sums: Pointer,
    top: Value,
    start: Value,
    stop: Value,
) -> None:
    """Add a tile's sums to those of earlier terms, and finish them if these were the last."""
    with when(start > 0):
        for i, partial in enumerate(partials):
            partial.value += (sums + i * tile.columns).load(tile.columns)
    is_last, is_whole = stop == task.depth, top + len(partials) <= task.height
    # Straight from the registers, where writing the epilogue out for each row is little code.
    is_direct = lang.constant(False, boolean)
    if len(partials) == tile.rows and len(task.epilogue.steps) <= _SHORT_EPILOGUE:
        is_direct = is_last & is_whole & (task.width == tile.columns)
        with when(is_direct):
            for i, partial in enumerate(partials):
                task.finish(partial.value, top + i, 0, None)
    with when(~is_direct):
        for i, partial in enumerate(partials):
            (sums + i * tile.columns).store(partial.value)
        with when(is_last):
            for row in loop(at_most(task.height - top, len(partials))):
                for at, count in loops.vectors(task.width, tile.columns):
                    task.finish(
                        (sums + row * tile.columns).load(tile.columns), top + row, at, count
                    )


def contract_on_gpu(tile: Tile, epilogue: Formula, **parameters: Any) -> None:
    """A group stages both sides in local memory, and each work-item keeps a small tile of sums."""
    task = _Task(tile, epilogue, **parameters)
    for _ in task.each_panel():
        _tile_by_group(task, tile)


def _tile_by_group(task: _Task, tile: Tile) -> None:
    dtype, size, item = task.panel.dtype, lang.current_target().group_size, lang.item()
    across = tile.columns // 4
    down = size // across
    x, y = item % across, item // across
    zero, stride = lang.constant(0, dtype), tile.rows + 1  # The odd stride spreads the banks.
    left, right = (
        lang.local(dtype, tile.depth * stride),
        lang.local(dtype, tile.depth * tile.columns),
    )
    # An item fetches the same term of several rows, so neighbours read neighbouring memory.
    term = item % tile.depth
    fetched = [item // tile.depth + i for i in range(0, tile.rows, size // tile.depth)]
    rows = [
        task.left.at(*loops.unravel(task.top + at_most(row, task.height - 1), task.row_shape))
        for row in fetched
    ]
    sums = [Variable(zero, 4) for _ in range(0, tile.rows, down)]
    for start in loop(0, task.depth, tile.depth):
        index = loops.unravel(at_most(start + term, task.depth - 1), task.depth_shape)
        for row, source in zip(fetched, rows):
            left[term * stride + row] = select(start + term < task.depth, source.element(*index), 0)
        for cell in (item + i for i in range(0, tile.depth * tile.columns, size)):
            at, end = start * tile.columns + cell, task.depth * tile.columns
            right[cell] = select(at < end, task.panel[at_most(at, end - 1)], 0)
        lang.barrier()
        partials = [zero] * len(sums)
        for k in range(tile.depth):
            weights = (right + (k * tile.columns + x)).gather(across, 4)
            for i, partial in enumerate(partials):
                partials[i] = tile.step(partial, left[k * stride + i * down + y], weights)
        for total, partial in zip(sums, partials):
            total.value += partial
        lang.barrier()
    for i, total in enumerate(sums):
        for j in range(4):
            row, column = y + i * down, x + j * across
            with when((row < task.height) & (column < task.width)):
                task.finish(lang.take(total.value, [j]), row, column, None)
