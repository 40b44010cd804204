"""How a CPU's threads share a contraction on the vector units. No sum depends on this."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from lanewise.schedules.axes import ceil_div
from lanewise.schedules.choices import nearest_first
from lanewise.schedules.contraction.kernels import SHORT_TILE
from lanewise.schedules.contraction.packing import Panels
from lanewise.schedules.contraction.task import MOST_TILES
from lanewise.schedules.contraction.tiles import Tile
from lanewise.schedules.operands import View
from lanewise.schedules.work import cell

_SHALLOW = 32  # Terms. Such sums take less time than storing them.
_CACHED_RESULT_BYTES = 512 << 10  # Asking early for a smaller result measured slower.
_HALVED_ROWS = range(96, 800)  # Half of more would not stay in the second-level cache.
_MOST_CELL_ROWS = 400  # With more for each thread, whole blocks of rows come out even enough.
_FEW_TASKS = 16  # Below this, an odd task out costs two threads over 6%.


class Share(NamedTuple):
    """What one task has."""

    rows: int
    panels: int
    band: int
    """It takes this many of its rows through all its panels before it starts on the next."""
    order: str = "rows"
    """What neighbouring tasks, which mostly go to one thread, have in common: "rows", "panels", or
    their place in the "batch" and then their rows."""
    fetches: bool = False
    """Whether it asks early for the rows that it will read and write next."""


def choose_share(
    threads: int, panels: Panels, out: View, channels: int, batch_is_inner: bool
) -> Share:
    """`channels` are the terms that each row has to itself, which windows may share."""
    batch, (rows, columns), tile = math.prod(out.shape[:-2]), out.shape[-2:], panels.tile
    # With rows enough to repay reading all the weights twice, two threads keep to their own halves
    # of the rows from layer to layer. Where cores share no cache, that gains 3%.
    is_layer = batch == 1 and panels.buffer.derived is not None
    if batch == 1 and threads > 2 and rows < _MOST_CELL_ROWS * threads:
        share = _in_cells(threads, panels, rows, channels)
    elif is_layer and rows in _HALVED_ROWS and rows < 2 * panels.shape[-3] * tile.columns:
        share = _banded(tile, _even_rows(rows, 2), 1)
    else:
        share = _in_blocks(panels, batch, rows, batch_is_inner)
        if not batch_is_inner:  # Let a thread's tasks share the side that is larger.
            share = share._replace(order="panels" if columns > rows else "batch")
    return share._replace(fetches=out.nbytes > _CACHED_RESULT_BYTES and panels.shape[-2] > _SHALLOW)


def other_shares(threads: int, panels: Panels, rows: int, usual: Share) -> Iterator[Share]:
    (*batch, count, _, _), tile = panels.shape, panels.tile
    heights = [_even_rows(rows, parts) for parts in (1, threads, 2 * threads, 4 * threads)]
    heights += [min(n * tile.rows, heights[0]) for n in (MOST_TILES, 4, 2)]
    widths = [1, ceil_div(count, threads), min(4, count), count]
    found = [usual, usual._replace(fetches=not usual.fetches)]
    for height, width in product([usual.rows, *heights], [usual.panels, *widths]):
        down, across = ceil_div(rows, height), ceil_div(count, width)
        if math.prod(batch) * down * across >= threads:
            orders = ["rows", "panels"] if min(down, across) > 1 else [usual.order]
            bands = [MOST_TILES, 2] if width > 1 else [MOST_TILES]
            found += (
                _banded(tile, height, width, most)._replace(order=order, fetches=usual.fetches)
                for order, most in product(orders, bands)
            )
    yield from nearest_first(usual, found)


def _even_rows(rows: int, parts: int) -> int:
    return int(ceil_div(rows, parts * SHORT_TILE)) * SHORT_TILE


def _banded(tile: Tile, rows: int, panels: int, most: int = MOST_TILES) -> Share:
    tiles = ceil_div(rows, tile.rows)
    return Share(rows, panels, ceil_div(tiles, ceil_div(tiles, most)) * tile.rows)


def _in_cells(threads: int, panels: Panels, rows: int, channels: int) -> Share:
    """A cell is several tasks if it can be, so that others can relieve a thread that is slow."""
    (count, depth, _), unit = panels.shape[-3:], SHORT_TILE
    tall, wide = cell(threads, ceil_div(rows, unit), count, panels.costs(unit, channels))
    return _banded(panels.tile, tall * unit, max(wide // 4, 1) if depth <= _SHALLOW else 1)


def _in_blocks(panels: Panels, batch: int, rows: int, batch_is_inner: bool) -> Share:
    (count, depth, _), tile = panels.shape[-3:], panels.tile
    # Shallow sums are bound by their stores, which are quickest along a few long rows.
    most, side_by_side = (2, 16) if depth <= _SHALLOW and count > 1 else (MOST_TILES, 1)
    blocks = ceil_div(rows, most * tile.rows)
    # Two threads should get equal parts, and whole rows if those are what they share out.
    tasks = batch * blocks * ceil_div(count, side_by_side)
    by_rows = batch_is_inner or (batch == 1 and rows >= count * tile.columns)
    is_odd = (blocks if by_rows else tasks) % 2 and (by_rows or tasks < _FEW_TASKS)
    if is_odd and rows > (1 if tasks == 1 or batch_is_inner else 4) * tile.rows:
        blocks += 1
    step = SHORT_TILE if batch_is_inner or blocks < _FEW_TASKS else tile.rows
    share = ceil_div(ceil_div(rows, blocks), step) * step
    return Share(share, side_by_side, share)
