"""The transpose on a GPU: through a tile of local memory, so that both sides move whole lines."""

import math
from contextlib import nullcontext
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.lang import Target, Value, at_most, when
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.gpu import places
from lanewise.schedules.gpu.dividing import Divisor, unravel
from lanewise.schedules.lanes import lane
from lanewise.schedules.operands import Ref, View
from lanewise.schedules.plan import Plan

_LINE_BYTES, _WORD_BYTES = 128, 4
_BANKS = 32
_TILE_BYTES, _MOST_VECTORS = 16 << 10, 16  # The second is for each work-item.


class _Tile(NamedTuple):
    lanes: int
    line: int
    """The vectors that neighbouring items move."""
    rows: int
    columns: int
    fits: bool = False
    """Whether the matrix is no smaller. The last tile then overlaps its neighbour."""


def transpose_on_gpu(plan: Plan, out: View, source: View) -> None:
    """`out[..., y, x] = source[..., x, y]`. The last stride of both is 1."""
    *batch, rows, columns = out.shape
    tile = _tile(plan.target, out, source)
    tiles = *batch, ceil_div(rows, tile.rows), ceil_div(columns, tile.columns)
    given: dict[str, Any] = {"out": out, "source": source, "rows": rows, "columns": columns}
    tasks = math.prod(tiles)
    plan.launch(_transpose, tile, tasks=tasks, ns=0, tiles=places.divisors(tiles), **given)


def _tile(target: Target, out: View, source: View) -> _Tile:
    size, (rows, columns) = out.dtype.itemsize, out.shape[-2:]
    if out.size < places.LARGE:
        return _Tile(1, _BANKS, _BANKS, _BANKS)
    lanes = places.common_lanes([out, source])
    line = min(_LINE_BYTES // (lanes * size), _BANKS)
    height = width = line * lanes
    room = min(_TILE_BYTES, target.local_bytes, _MOST_VECTORS * target.group_size * lanes * size)
    while 2 * height * width * size <= room:
        if ceil_div(rows, height) == 1 or (width <= height and width < columns):
            width *= 2
        else:
            height *= 2
    return _Tile(lanes, line, height, width, height <= rows and width <= columns)


def _transpose(
    tile: _Tile, *, out: Ref, source: Ref, tiles: list[Divisor], rows: Value, columns: Value
) -> None:
    """Narrow elements are turned in registers first, so that local memory moves whole words."""
    lanes, line, height, width, fits = tile
    *batch, top, left = unravel(lang.task(), tiles)
    top, left = top * height, left * width
    if fits:
        top, left = at_most(top, rows - height), at_most(left, columns - width)
    out, source = out.at(*batch), source.at(*batch)
    word = max(min(_WORD_BYTES // out.pointer.dtype.itemsize, lanes), 1)
    shared = lang.local(out.pointer.dtype, height * width)

    def read(x: Value, y: Value, i: int) -> Value:
        if not fits:
            x, y = at_most(x, columns - word), at_most(y, rows - lanes)
        return source.at(x + i, y).pointer.load_aligned(lanes)

    def place(y: Value, x: Value, down: int = 0) -> lang.Pointer:
        """The vectors of each row have their own order, which spreads a column over the banks."""
        return shared + ((y + down) * width + (x ^ (y & (line - 1) * lanes)))

    cells = _cells(tile, height, width, word)
    loaded = [[read(left + x, top + y, i) for i in range(word)] for y, x in cells]
    for (y, x), vectors in zip(cells, loaded):
        for i in range(lanes):
            place(y, x, i).store_aligned(lang.vector([lane(v, i) for v in vectors]))
    lang.barrier()
    for x, y in _cells(tile, width, height, 1):
        with nullcontext() if fits else when((top + y < rows) & (left + x < columns)):
            out.at(top + y, left + x).pointer.store_aligned(place(y, x).load_aligned(lanes))


def _cells(tile: _Tile, length: int, count: int, step: int) -> list[tuple[Value, Value]]:
    """This item's vectors in every `step`th of `count` rows: where in the row, and which row."""
    rows, size = count // step, lang.current_target().group_size
    vectors = length // tile.lanes * rows

    def cell(n: Any) -> tuple[Any, Any]:
        along = n // (tile.line * rows) * tile.line + n % tile.line
        return along * tile.lanes, n // tile.line % rows * step

    # All are powers of two, so the cell of a sum is the sum of the cells.
    at, row = cell(lang.item() & (min(vectors, size) - 1))
    return [(at + cell(i)[0], row + cell(i)[1]) for i in range(0, vectors, size)]
