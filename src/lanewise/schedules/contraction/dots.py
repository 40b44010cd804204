"""On a CPU, a product whose vectors lie along the depth: each sum is a dot of a row and a column.

That reads a transposed right side where it lies, and fills all lanes however few the columns are.
The price is adding up the lanes of each sum, so it suits deep ones.
"""

from itertools import product
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i32
from lanewise.lang import Formula, Pointer, Value, Variable, at_most, loop, select, when
from lanewise.schedules.contraction.task import MOST_TILES, Task
from lanewise.schedules.contraction.tiles import Tile
from lanewise.schedules.lanes import lane_sums


def contract_by_dots(tile: Tile, epilogue: Formula, **parameters: Any) -> None:
    """The depth is dense on both sides, and at least a vector long."""
    task = Task(tile, epilogue, **parameters)
    sums = lang.private(tile.sum_type, MOST_TILES * tile.rows * tile.columns)
    for _ in task.each_band():
        for _ in task.each_panel(tile):
            for top in loop(0, task.height, tile.rows):
                rows = task.rows(top, tile.rows)
                for x in loop(0, task.width, tile.dots):
                    places = (at_most(x + i, task.width - 1) for i in range(tile.dots))
                    columns = [task.panel + at * task.column_stride for at in places]
                    _multiply(tile, rows, columns, task.depth, sums + (top * tile.columns + x))
            task.finish_rows(tile, sums, 0, task.height)


def _multiply(
    tile: Tile, rows: list[Pointer], columns: list[Pointer], depth: Value, sums: Pointer
) -> None:
    """Store the dot of each row with each column. A lane adds a block of terms at a time."""
    lanes = lang.current_target().lanes(tile.sum_type)
    zero, whole = lang.constant(0, tile.sum_type), depth & -lanes

    def add(totals: list[Variable], k: Value, is_new: Value | None = None) -> None:
        left, right = ([(x + k).load(lanes) for x in side] for side in (rows, columns))
        for total, (a, b) in zip(totals, product(left, right)):
            added = lang.multiply_add(a, b, total.value)
            total.value = added if is_new is None else select(is_new, added, total.value)

    for start in loop(0, whole, tile.depth * lanes):
        stop = at_most(start + tile.depth * lanes, whole)
        totals = [Variable(zero, lanes) for _ in product(rows, columns)]
        for k in loop(start, stop, lanes):
            add(totals, k)
        with when((stop == whole) & (whole < depth)):  # A last vector overlaps the one before.
            repeated = lang.convert(whole + lanes - depth, i32)
            add(totals, depth - lanes, lang.iota(i32, lanes) >= repeated)
        vectors = [total.value for total in totals]
        dots = lang.join([lane_sums(vectors[i : i + lanes]) for i in range(0, len(totals), lanes)])
        for i in range(len(rows)):
            own = lang.take(dots, range(i * len(columns), (i + 1) * len(columns)))
            place, total = sums + i * tile.columns, Variable(own)
            with when(start > 0):
                total.value += place.load(own.lanes)
            place.store(total.value)
