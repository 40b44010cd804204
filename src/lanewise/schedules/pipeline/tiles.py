"""A pipeline's kernel on a GPU. A group has a tile of the output, and a work-item one pixel of it.

A stage that is read at several offsets is first computed into local memory, over the tile and a
halo. Any other is computed where it is read.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import i64
from lanewise.lang import Index, Pointer, Target, Value, at_least, at_most, loop, when
from lanewise.schedules import loops
from lanewise.schedules.operands import Ref
from lanewise.schedules.pad import fold
from lanewise.schedules.pipeline.order import Axis, Loop, Order
from lanewise.schedules.pipeline.stages import (
    COLUMNS,
    MOST_MIXED,
    ROWS,
    SAMPLED,
    Image,
    Operand,
    Stage,
)

LOCAL_BYTES = 16 << 10  # What phone GPUs have.
_TILE_WIDTH = 32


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


def local_bytes(order: Order, target: Target) -> int:
    sizes = staged(order, target).items()
    return sum(h * w * stage.channels * stage.dtype.itemsize for stage, (h, w) in sizes)


class _Tile(NamedTuple):
    pointer: Pointer
    top: Value
    left: Value
    width: int
    channels: int

    def at(self, y: Value, x: Value, channel: Index) -> Pointer:
        place = (y - self.top) * self.width + (x - self.left)
        return self.pointer + (place * self.channels + channel)


@dataclass
class _Reader:
    """The `Taps` of one element."""

    operands: Sequence[Any]
    extents: Sequence[Sequence[Value]]
    image: Value
    tiles: dict[Stage, _Tile]
    stage: Any = None
    place: Any = None
    channel: Any = None
    known: dict[Any, Value] = field(default_factory=dict)
    """The stages that are already computed at this pixel."""
    lanes = 1

    def value(self, source: Image | Stage, place: Sequence[Value], channel: Index) -> Value:
        channel = channel if source.channels > 1 else 0
        if isinstance(source, Image):
            found: Value = self.operands[source.position].element(self.image, *place, channel)
            return found
        if source in self.tiles:
            return self.tiles[source].at(*place, channel).load()  # type: ignore[call-arg]
        known = self.known if place is self.place else {}
        key = source, channel if isinstance(channel, int) else None
        if key not in known:
            inner = replace(self, stage=source, place=place, channel=channel, known=known)
            # What others may use again must not first be computed in a branch of this body.
            for x, read in source.images():
                if read.is_pointwise and isinstance(x, Stage):
                    for c in range(x.channels) if source.mixes else [channel]:
                        inner.value(x, place, c)
            known[key] = source.body(inner)
        return known[key]

    def __call__(
        self, source: int, dy: Index = 0, dx: Index = 0, channel: int | None = None
    ) -> Value:
        x, read = self.stage.sources[source], self.stage.reads[source]
        channel = self.channel if channel is None else channel
        if isinstance(x, Operand):
            scalar: Value = self.operands[x.position].element(0)
            return scalar
        if read.is_pointwise:
            return self.value(x, self.place, channel)
        wanted = [self._centre(axis, read.along(axis)) + d for axis, d in enumerate((dy, dx))]
        inside = [
            fold(i, self.extents[x.grid][axis], read.border) if read.leaves(axis) else i
            for axis, i in enumerate(wanted)
        ]
        value = self.value(x, inside, channel)
        if read.border != "constant":
            return value
        is_inside = (inside[0] == wanted[0]) & (inside[1] == wanted[1])
        return lang.select(is_inside, value, self(read.fill))

    def _centre(self, axis: int, reach: Any) -> Value:
        i = self.place[axis]
        found: Value = (
            lang.convert(self._tables.starts.element(i), i64)
            if reach is SAMPLED
            else reach.centre(i)
        )
        return found

    @property
    def _tables(self) -> Any:
        return self.operands[self.stage.tables]

    def number(self, source: int, i: Index) -> Value:
        found: Value = self.operands[self.stage.sources[source].position].element(i)
        return found

    def weight(self, tap: Index) -> Value:
        found: Value = self._tables.weights.element(tap, self.place[self.stage.is_sampled(COLUMNS)])
        return found

    @property
    def count(self) -> Value:
        found: Value = self._tables.taps
        return found


def by_tiles(
    order: Order,
    *,
    outs: list[Ref],
    operands: list[Any],
    extents: list[list[Value]],
    rows: list[Value],
    counts: list[Value],
) -> None:
    """`rows` are the first and the end, and `counts` the tiles down, across and in depth."""
    target, last = lang.current_target(), order.outputs[0]
    height, width, depth = tile_shape(target, last.channels)
    image, down, across, deep = loops.unravel(lang.task(), [0, *counts])
    top, left = rows[0] + down * height, across * width
    wanted = [
        (top, at_most(top + height, rows[1])),
        (left, at_most(left + width, extents[last.grid][1])),
    ]
    paced = list(halos(order))
    spans = [
        order.spans(paced, Axis(axis, [x[axis] for x in extents], at_most, at_least), wanted[axis])
        for axis in (ROWS, COLUMNS)
    ]
    reader, sizes = _Reader(operands, extents, image, {}), staged(order, target)
    for own in paced:
        if stages := [x for x in own.stages if x in sizes]:
            _fill(reader, stages, sizes[stages[0]], *(span[own] for span in spans))

    item, is_deep = lang.item(), last.channels > MOST_MIXED
    place = [top, left + item // depth] if is_deep else [top + item // width, left + item % width]
    is_inside, channel = (
        (place[0] < wanted[0][1]) & (place[1] < wanted[1][1]),
        deep * depth + item % depth,
    )
    with when(is_inside & (channel < last.channels) if is_deep else is_inside):
        reader.place, reader.known = place, {}
        for stage, out in zip(order.outputs, outs):
            for c in [channel] if is_deep else range(stage.channels):
                out.at(image, *place, c).pointer.store(reader.value(stage, place, c))


def _fill(
    reader: _Reader, stages: Sequence[Stage], size: tuple[int, int], rows: Any, columns: Any
) -> None:
    """Compute a region of some stages into local memory."""
    (height, width), channels = size, stages[0].channels
    tiles = {
        x: _Tile(
            lang.local(x.dtype, height * width * channels), rows[0], columns[0], width, channels
        )
        for x in stages
    }
    for i in loop(lang.item(), height * width, lang.current_target().group_size):
        reader.place = place = [rows[0] + i // width, columns[0] + i % width]
        with when((place[0] < rows[1]) & (place[1] < columns[1])):
            for c in range(channels) if channels <= MOST_MIXED else loop(channels):
                reader.known = {}
                for stage, tile in tiles.items():
                    tile.at(*place, c).store(reader.value(stage, place, c))  # type: ignore[call-arg]
    lang.barrier()
    reader.tiles.update(tiles)
