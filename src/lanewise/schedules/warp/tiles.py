"""The CPU's forms of a warp. They give equal results, and differ in how they fetch their taps.

Each first locates the taps of a tile's row and notes them down, and then fetches and blends. That
keeps the loads from waiting for the arithmetic.
"""

from collections.abc import Iterator
from functools import partial

from lanewise import lang
from lanewise.core.dtypes import boolean, f32, i32, i64
from lanewise.lang import Pointer, Value, Variable, at_least, at_most, convert, loop, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.lanes import any_lane
from lanewise.schedules.warp.kernels import Taps, Warp, write_pixel
from lanewise.schedules.warp.notes import TILE_COLUMNS, Tile, noted, recalled, vector_lanes
from lanewise.schedules.warp.taps import Windows, run_length, runs, runs_fit, singles

# A tile's rows are too short for the processor to foresee. Lines prefetch this many rows ahead,
# and runs for the next narrow tile.
_AHEAD = 2


def _narrow(warp: Warp) -> int:
    """The columns of a tile whose source stays in the first cache at any angle."""
    return 128 if warp.how.pixel_bytes <= 4 else 32


def write_tile(warp: Warp, tile: Tile, suits_vectors: Value) -> None:
    """Use the quickest form that can serve."""
    if warp.geometry.is_upright is not None and warp.how.border == "constant":
        edges = [Variable(edge) for edge in tile]
        with when(suits_vectors & warp.geometry.is_upright):
            shown = _shown(warp, tile)
            _fill_around(warp, tile, shown)
            for edge, own in zip(edges, shown):
                edge.value = own
        tile = Tile(*(edge.value for edge in edges))
    top = Variable(tile.top)
    if warp.geometry.is_upright is not None:
        with when(suits_vectors & warp.geometry.is_upright & (tile.top < tile.bottom)):
            _by_lines(warp, tile)
            top.value = tile.bottom
    for left in loop(tile.left, tile.right, _narrow(warp)):
        narrow = tile._replace(left=left, right=at_most(left + _narrow(warp), tile.right))
        for row in loop(top.value, tile.bottom):
            _write_row(warp, narrow, row, suits_vectors)


def _shown(warp: Warp, tile: Tile) -> Tile:
    """The part of an upright tile that shows the image. If there is none, it has no rows."""
    top, bottom, left, right = map(Variable, (tile.bottom, tile.top, tile.right, tile.left))
    for row in loop(tile.top, tile.bottom):
        with when(warp.locate(row, tile.left, 1)[1].cover > 0):
            top.value, bottom.value = at_most(top.value, row), row + 1
    with when(top.value < bottom.value):
        for _, column in tile.vectors():
            with when(any_lane(warp.locate(tile.top, column, vector_lanes())[0].cover > 0)):
                left.value, right.value = at_most(left.value, column), column + vector_lanes()
    end = lang.select(left.value < right.value, bottom.value, top.value)
    return Tile(top.value, end, left.value, right.value)


def _fill_around(warp: Warp, tile: Tile, shown: Tile) -> None:
    lanes = lang.current_target().lanes(warp.how.dtype)
    values = lang.splat(warp.value, lanes)
    for row in loop(tile.top, tile.bottom):
        is_shown = (row >= shown.top) & (row < shown.bottom)
        left, right = (lang.select(is_shown, x, tile.right) for x in (shown.left, shown.right))
        # A vector sticks out of a tile that is narrower.
        for first, end in (tile.left, at_least(left, tile.left)), (right, tile.right):
            span = first * warp.how.channels, end * warp.how.channels
            loops.fill(warp.out.at(row), *span, lanes, lambda *_: values, warp.streams)


def _write_row(warp: Warp, tile: Tile, row: Value, suits_vectors: Value) -> None:
    is_done = Variable(suits_vectors)
    with when(suits_vectors):
        is_done.value = _by_runs(warp, tile, row)
    with when(~is_done.value):
        for column in loop(tile.left, tile.right):
            write_pixel(warp, row, column)


def _by_runs(warp: Warp, tile: Tile, row: Value) -> Value:
    """For any geometry: two loads for each pixel, or one for the nearest. Tells if it could."""
    how, lanes, stride = warp.how, vector_lanes(), lang.as_value(warp.image.strides[0])
    highest = Variable(lang.constant(0, i32), lanes)
    for slot, column in tile.vectors():
        x, y = warp.locate(row, column, lanes)
        offset = y.first * convert(stride, i32) + x.first * how.channels
        highest.value = at_least(highest.value, offset)
        fields = offset, how.weight(x.fraction), y.fraction, how.cover(x.cover, y.cover)
        offsets, weights, fractions, covers = (noted(slot, field) for field in fields)

    def fetch(slot: Value, lower: int) -> list[Value]:
        first = warp.image.at(lower * warp.next_row).pointer
        return warp.across(runs(warp, offsets, first, slot), recalled(weights, slot))

    fits = runs_fit(warp, highest.value, lang.as_value(0))
    with when(fits):
        ahead = warp.image.pointer + convert(offsets[tile.right - tile.left - 1] - offsets[0], i64)
        for slot, column in tile.vectors():
            _prefetch_result(warp, row, column + _narrow(warp))
            for lane in _samples(warp, 2):
                (ahead + convert(offsets[slot + lane], i64)).prefetch()
            shares = recalled(fractions, slot), recalled(covers, slot)
            warp.write(warp.target(row, column), partial(fetch, slot), *shares)
    return fits


def _by_lines(warp: Warp, tile: Tile) -> None:
    """For scaling and shifting, where all rows have the same columns.

    A row of the image is blended across just once, into one of two lines that take turns.
    """
    how, lanes = warp.how, vector_lanes()
    highest = Variable(lang.constant(0, i32), lanes)
    for slot, column in tile.vectors():
        x, _ = warp.locate(tile.top, column, lanes)
        highest.value = at_least(highest.value, x.first * how.channels)
        fields = x.first * how.channels, how.weight(x.fraction), x.cover
        offsets, weights, covers = (noted(slot, field) for field in fields)
    windows = Windows(warp, tile, offsets) if Windows.suit(warp) else None
    has_windows = windows.all_fit if windows else lang.constant(False, boolean)
    length = TILE_COLUMNS * how.channels
    lines = lang.private(f32 if how.is_bilinear else how.dtype, 2 * length)
    held = lang.private(i64, 2)
    held[0] = held[1] = -1

    def part(source: Value, slot: Value, k: int) -> Pointer:
        return lines + ((source & 1) * length + slot * how.channels + k * lanes)

    def fill_line(source: Value, later: Value, upper: Value) -> None:
        first = warp.image.at(source).pointer

        def slots() -> Iterator[Value]:
            for slot, _ in tile.vectors():
                with when(warp.is_large):
                    for lane in _samples(warp, 2):
                        warp.image.at(later, convert(offsets[slot + lane], i64)).pointer.prefetch()
                yield slot

        def fill(slot: Value, taps: Taps) -> None:
            for k, blend in enumerate(warp.across(taps, recalled(weights, slot))):
                part(source, slot, k).store(blend)

        if windows:
            with when(has_windows):
                for slot in slots():
                    fill(slot, partial(windows.taps, first, slot))
        has_runs = ~has_windows
        if run_length(warp) > how.side * how.channels:  # A run may end beyond the image.
            has_runs &= runs_fit(warp, highest.value, upper)
            with when(~has_windows & ~has_runs):
                for slot, _ in tile.vectors():
                    fill(slot, singles(warp, offsets, first, slot))
        with when(has_runs):
            for slot in slots():
                fits = windows.fit(slot) if windows else has_windows
                if windows:
                    with when(fits):
                        fill(slot, partial(windows.taps, first, slot))
                with when(~fits):
                    fill(slot, runs(warp, offsets, first, slot))

    def fetch(upper: Value, slot: Value, lower: int) -> list[Value]:
        source = upper + lower * warp.next_row
        return [part(source, slot, k).load(lanes) for k in range(how.channels)]

    for row in loop(tile.top, tile.bottom):
        _, y = warp.locate(row, tile.left, 1)
        upper = convert(y.first, i64)
        # Shrinking skips rows, so prefetching asks which will be read.
        gap = convert(warp.locate(row + _AHEAD, tile.left, 1)[1].first, i64) - upper
        for source in loop(upper, upper + warp.next_row + 1):
            with when(held[source & 1] != source):
                held[source & 1] = source
                fill_line(source, source + gap, upper)
        for slot, column in tile.vectors():
            with when(warp.is_large):
                _prefetch_result(warp, row + _AHEAD, column)
            shares = y.fraction, how.cover(recalled(covers, slot), y.cover)
            warp.write(warp.target(row, column), partial(fetch, upper, slot), *shares)


def _samples(warp: Warp, each: int) -> range:
    """The lanes of a vector whose taps are prefetched: `each` for a cache line of their pixels."""
    size = vector_lanes() * warp.how.pixel_bytes
    return range(
        0, vector_lanes(), ceil_div(vector_lanes(), ceil_div(each * size, loops.LINE_BYTES))
    )


def _prefetch_result(warp: Warp, row: Value, column: Value) -> None:
    warp.geometry.prefetch(row, column)
    for lane in _samples(warp, 1):
        warp.target(row, column + lane).prefetch()
