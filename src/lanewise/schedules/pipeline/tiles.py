"""A pipeline's kernel on a GPU. A group has a tile of the output, and a work-item one pixel of it.

A stage that is read at several offsets is first computed into local memory, over the tile and a
halo. Any other is computed where it is read.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.shapes import Shape
from lanewise.lang import Index, Target, Value, at_least, at_most, loop, select, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, round_up
from lanewise.schedules.operands import Ref, View
from lanewise.schedules.pipeline.order import Axis, Loop, Order, Span
from lanewise.schedules.pipeline.pixels import Origin, Pixels, Place, Tile
from lanewise.schedules.pipeline.stages import COLUMNS, MOST_MIXED, ROWS, Stage
from lanewise.schedules.plan import Plan

_MOST_BYTES = 32 << 10  # Of local memory. With more, too few groups run together.
_TILE_WIDTH = 32

Rectangle = Sequence[Span]


def tile_shape(target: Target, channels: int) -> tuple[int, int, int]:
    """The rows, columns and channels of a tile. An item takes all of a pixel's, if they are few."""
    width = min(_TILE_WIDTH, target.group_size)
    if channels > MOST_MIXED:
        return 1, target.group_size // width, width
    return target.group_size // width, width, channels


def halos(order: Order) -> dict[Loop, tuple[int, ...]]:
    """For each loop that keeps pace with the output, how far its region exceeds the tile."""
    reaches: dict[Loop, list[tuple[int, int]]] = {}
    for own in reversed(order.loops):
        found = [[(0, 0), (0, 0)]] if any(x in order.outputs for x in own.stages) else []
        readers = [pair for stage in own.stages for pair in order.readers[stage]]
        outside = [(order.loop[x], read) for x, read in readers if order.loop[x] is not own]
        if all(
            x in reaches and read.keeps_pace(ROWS) and read.keeps_pace(COLUMNS)
            for x, read in outside
        ):
            for x, read in outside:
                pairs = zip(reaches[x], (read.hull(ROWS), read.hull(COLUMNS)))
                found.append([(a + low, b + high) for (a, b), (low, high) in pairs])
            reaches[own] = [(min(a for a, _ in x), max(b for _, b in x)) for x in zip(*found)]
    return {x: tuple(high - low for low, high in reach) for x, reach in reversed(reaches.items())}


def staged(order: Order, target: Target) -> dict[Stage, tuple[int, int]]:
    """The stages that go to local memory, with the rows and columns of each."""
    rows, columns, _ = tile_shape(target, order.outputs[0].channels)
    extra = halos(order)
    return {
        stage: (rows + extra[own][0], columns + extra[own][1])
        for stage in order.kept
        if any(extra.get(own := order.loop[stage], ()))
    }


def fits(order: Order, target: Target) -> bool:
    """Whether there is enough local memory. Each stage starts at a multiple of 16 bytes."""
    sizes = (h * w * x.channels * x.dtype.itemsize for x, (h, w) in staged(order, target).items())
    needed: int = sum(round_up(n, 16) for n in sizes)
    return needed <= min(target.local_bytes, _MOST_BYTES)


def counts_in(region: Rectangle, size: Sequence[int]) -> list[Any]:
    """How many pieces of a size cover it, down and across."""
    return [ceil_div(end - first, n) for (first, end), n in zip(region, size)]


def pieces_in(regions: Sequence[Rectangle], size: Sequence[int]) -> Any:
    return sum(down * across for down, across in (counts_in(x, size) for x in regions))


def nth_piece(
    regions: Sequence[Rectangle], size: Sequence[int], nth: Value
) -> tuple[Value, Rectangle]:
    """An image, and one of the pieces that cover some regions of each image."""
    image, rest = loops.unravel(nth, [0, pieces_in(regions, size)])
    own = [rest, *regions[0][ROWS], *regions[0][COLUMNS]]
    for before, (rows, columns) in itertools.pairwise(regions):
        rest -= pieces_in([before], size)
        own = [select(rest >= 0, new, old) for new, old in zip([rest, *rows, *columns], own)]
    region = (own[1], own[2]), (own[3], own[4])
    index = loops.unravel(own[0], counts_in(region, size))
    return image, [
        (first + i * n, at_most(first + (i + 1) * n, end))
        for (first, end), i, n in zip(region, index, size)
    ]


def launch(
    plan: Plan,
    order: Order,
    outs: Sequence[View],
    operands: Sequence[Any],
    extents: Sequence[Shape],
    regions: Sequence[Rectangle],
) -> None:
    """Compute some regions of each image."""
    batch, _, _, channels = outs[0].shape
    *size, depth = tile_shape(plan.target, channels)
    tasks = batch * pieces_in(regions, size) * ceil_div(channels, depth)
    given: dict[str, Any] = {"outs": outs, "operands": operands, "extents": extents}
    plan.launch(by_tiles, order, tasks=tasks, ns=0, regions=regions, **given)


def by_tiles(
    order: Order,
    *,
    regions: list[Rectangle],
    outs: list[Ref],
    operands: list[Any],
    extents: list[list[Value]],
) -> None:
    target, last = lang.current_target(), order.outputs[0]
    height, width, depth = tile_shape(target, last.channels)
    depths = ceil_div(last.channels, depth)
    image, wanted = nth_piece(regions, (height, width), lang.task() // depths)
    paced = list(halos(order))
    spans = [
        order.spans(paced, Axis(axis, [x[axis] for x in extents], at_most, at_least), wanted[axis])
        for axis in (ROWS, COLUMNS)
    ]
    pixels, sizes = Pixels(operands, extents, image, {}), staged(order, target)
    for own in paced:
        if stages := [x for x in own.stages if x in sizes]:
            _fill(pixels, stages, sizes[stages[0]], *(span[own] for span in spans))

    ((top, bottom), (left, right)), item = wanted, lang.item()
    is_deep, channel = last.channels > MOST_MIXED, lang.task() % depths * depth + item % depth
    y, x = (top, left + item // depth) if is_deep else (top + item // width, left + item % width)
    is_inside = (y < bottom) & (x < right)
    with when(is_inside & (channel < last.channels) if is_deep else is_inside):
        write_pixel(pixels, order, outs, y, x, [channel] if is_deep else ())


def write_pixel(
    pixels: Pixels,
    order: Order,
    outs: Sequence[Ref],
    y: Value,
    x: Value,
    channels: Sequence[Index] = (),
) -> None:
    """All its channels, unless some are given."""
    place = Place(Origin(y)), [Place(Origin(x))]
    results = [
        (out.at(pixels.image, y, x, c), pixels.row(stage, *place, c))
        for stage, out in zip(order.outputs, outs)
        for c in channels or range(stage.channels)
    ]
    for element, [value] in results:
        element.pointer.store(value)


def _fill(
    pixels: Pixels, stages: Sequence[Stage], size: tuple[int, int], rows: Span, columns: Span
) -> None:
    """Compute a region of some stages into local memory."""
    (height, width), channels = size, stages[0].channels
    tiles = {
        x: Tile(
            lang.local(x.dtype, height * width * channels), rows[0], columns[0], width, channels
        )
        for x in stages
    }
    for i in loop(lang.item(), height * width, lang.current_target().group_size):
        y, x = rows[0] + i // width, columns[0] + i % width
        with when((y < rows[1]) & (x < columns[1])):
            place = Place(Origin(y)), [Place(Origin(x))]
            for c in range(channels) if channels <= MOST_MIXED else loop(channels):
                for stage, tile in tiles.items():
                    tile.at(y, x, c).store(*pixels.row(stage, *place, c))
    lang.barrier()
    pixels.tiles.update(tiles)
