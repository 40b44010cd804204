"""On a CPU, the contraction of many rows with few weights, as in a mobile network's layers.

Their sums are so short that finding and storing them takes as long as making them. This kernel
has one height of tile, no blocks of depth, and an epilogue that works on the registers.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.lang import Formula, Value, Variable, at_most, loop
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.packing import Panels, is_tall
from lanewise.schedules.contraction.tiles import Sums, Tile
from lanewise.schedules.operands import Operand, Ref, Source, View, same_in_all_rows
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import cell, task_count

# Chosen on the MobileNets and Zen 5. Larger weights need the other kernel's prefetching.
_MOST_WEIGHT_BYTES, _FEWEST_ROWS = 300 << 10, 40
_MOST_STEPS = 64  # Of an epilogue, which is written out for each row of a tile.
_FEW_TILES = 4  # For each thread. With fewer, the panels are shared out too.
_BAND = 8  # Tiles that meet each panel in turn.


class Share(NamedTuple):
    parts: int
    """Of the rows. A task has one of them."""
    panels: int


def can_multiply(plan: Plan, out: View, left: View, panels: Panels, epilogue: Formula) -> bool:
    """`left` has three axes of rows and three of depth."""
    if out.ndim != 2 or not panels.is_packed:
        return False
    tile = panels.tile
    fits = panels.shape[-2] <= tile.depth and left.shape[2] >= tile.rows
    can_end = out.shape[1] % tile.columns == 0 or plan.target.can_mask(out.dtype)
    is_plain = left.shape[3] == 1 and left.strides[-1] == 1
    return fits and can_end and is_plain and len(epilogue.steps) <= _MOST_STEPS


def pays(out: View, panels: Panels) -> bool:
    """Only weights and extreme shapes get this kernel, so that a new size seldom compiles."""
    rows, columns = out.shape
    is_special = panels.buffer.derived is not None or is_tall(rows, panels.shape[-2], columns)
    return is_special and panels.nbytes <= _MOST_WEIGHT_BYTES and rows >= _FEWEST_ROWS


def choose_share(threads: int, left: View, panels: Panels, ns: float) -> Share:
    tiles, count, threads = _tiles(left, panels), panels.shape[0], max(threads, 2)
    if threads > 2 and tiles < _FEW_TILES * threads:
        tall, wide = cell(threads, tiles, count, panels.costs(panels.tile.rows, left.shape[-1]))
        return Share(ceil_div(tiles, tall), wide)
    share = max(ceil_div(tiles, min(task_count(ns), 64)), min(_BAND, ceil_div(tiles, threads)))
    return Share(min(ceil_div(tiles, threads * share) * threads, tiles), count)


def other_shares(threads: int, left: View, panels: Panels) -> Iterator[Share]:
    for strips, each in product([1, 2, 4], [1, 4, 16]):
        parts = min(ceil_div(threads * each, strips), _tiles(left, panels))
        yield Share(parts, ceil_div(panels.shape[0], strips))


def _tiles(left: View, panels: Panels) -> int:
    return math.prod([*left.shape[:2], int(ceil_div(left.shape[2], panels.tile.rows))])


def launch(
    plan: Plan,
    out: View,
    left: View,
    panels: Panels,
    epilogue: Formula,
    extras: Sequence[Operand],
    share: Share,
    ns: float,
) -> None:
    tile = panels.tile
    plan.launch(
        contract_shallow,
        tile,
        epilogue,
        same_in_all_rows(extras),
        out.shape[1] % tile.columns != 0,
        tasks=share.parts * ceil_div(panels.shape[0], share.panels),
        ns=ns,
        out=out,
        left=left,
        panels=panels,
        extras=extras,
        shape=left.shape,
        columns=out.shape[1],
        parts=share.parts,
        wide=share.panels,
    )


def contract_shallow(
    tile: Tile,
    epilogue: Formula,
    fixed: Sequence[bool],
    is_ragged: bool,
    *,
    out: Ref,
    left: Ref,
    panels: Ref,
    extras: list[Source],
    shape: list[Value],
    columns: Value,
    parts: Value,
    wide: Value,
) -> None:
    """`fixed` says which extras are the same in every row.

    A task has one of so many `parts` of the rows, and `wide` panels.
    """
    panel_count = ceil_div(columns, tile.columns)
    part, strip = loops.unravel(lang.task(), [0, ceil_div(panel_count, wide)])
    grid = [*shape[:2], ceil_div(shape[2], tile.rows)]
    first, stop = (loops.product(grid) * (part + i) // parts for i in (0, 1))
    for (*outer, top), _, length in loops.runs(grid, first, stop, _BAND):
        for panel in loop(strip * wide, at_most((strip + 1) * wide, panel_count)):
            strips: list[tuple[Value, int, Value | None]] = []
            for at, lanes in tile.strips:
                x = panel * tile.columns + at
                strips.append((x, lanes, lang.clamp(columns - x, 0, lanes) if is_ragged else None))
            known = [
                [
                    extra.at(0).load(*strip) if is_fixed else None
                    for extra, is_fixed in zip(extras, fixed)
                ]
                for strip in strips
            ]
            for i in loop(top, top + length):
                row = at_most(i * tile.rows, shape[2] - tile.rows)  # The last overlaps.
                sums = _multiply(
                    tile, left.at(*outer, row), left.strides[2], panels.at(panel), shape[4:]
                )
                y = (outer[0] * shape[1] + outer[1]) * shape[2] + row
                for r, totals in enumerate(sums):
                    for (x, lanes, count), total, ready in zip(strips, totals, known):
                        given = (
                            extra.at(y + r).load(x, lanes, count) if value is None else value
                            for extra, value in zip(extras, ready)
                        )
                        result = lang.splat(epilogue(total.value, *given), lanes)
                        out.at(y + r).store(x, result, count)


def _multiply(
    tile: Tile, left: Ref, pitch: Any, panel: Ref, depth: Sequence[Value]
) -> list[list[Variable]]:
    sums = Sums(tile, tile.rows)
    for run in loop(depth[0]):
        rows = [Ref(left.at(0, run).pointer + r * pitch, [1]) for r in range(tile.rows)]
        sums.add(rows, panel.pointer + run * depth[1] * tile.columns, tile.columns, depth[1])
    return sums.totals()
