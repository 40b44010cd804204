"""The CPU's forms of a warp. They give equal results, and differ in how they fetch their taps.

Each first locates the taps of a tile's row and notes them down, and then fetches and blends. That
keeps the loads from waiting for the arithmetic.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import boolean, f32, i32, i64, u8, u16, u32, u64, unsigned
from lanewise.lang import Pointer, Value, Variable, at_least, at_most, bitcast, convert, loop, when
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.patterns import constants
from lanewise.schedules.warp_kernels import Taps, Warp, any_lane, write_pixel

TILE_ROWS, TILE_COLUMNS = 32, 512
_NARROW = 128  # The columns of a tile whose source stays in the first cache at any angle.
# A tile's rows are too short for the processor to foresee. Lines prefetch this many rows ahead,
# and runs for the next narrow tile.
_AHEAD = 2
_LINE_BYTES = 64
_WORDS = {1: u8, 2: u16, 4: u32, 8: u64}

_Reader = Callable[[Pointer, Value], Taps]
"""Given a row of the image and a slot: the taps of that vector."""


class Tile(NamedTuple):
    top: Value
    bottom: Value
    left: Value
    right: Value

    def vectors(self) -> Iterator[tuple[Value, Value]]:
        """Each vector's slot in the notes, and its first column. The last one may overlap."""
        for slot in loop(0, self.right - self.left, _lanes()):
            yield slot, at_most(self.left + slot, self.right - _lanes())


def _lanes() -> int:
    return lang.current_target().lanes(f32)


def _noted(slot: Value, x: Value) -> Pointer:
    """An array on the stack, to which the loop over a tile's vectors stores each one's `x`."""
    notes = lang.private(x.dtype, TILE_COLUMNS)
    (notes + slot).store(x)
    return notes


def _recalled(notes: Pointer, slot: Value) -> Value:
    return (notes + slot).load(_lanes())


def write_tile(warp: Warp, tile: Tile, suits_vectors: Value) -> None:
    """Use the quickest form that can serve."""
    top = Variable(tile.top)
    if warp.geometry.is_upright is not None:
        with when(suits_vectors & warp.geometry.is_upright):
            top.value = _by_lines(warp, tile)
    for left in loop(tile.left, tile.right, _NARROW):
        narrow = tile._replace(left=left, right=at_most(left + _NARROW, tile.right))
        for row in loop(top.value, tile.bottom):
            _write_row(warp, narrow, row, suits_vectors)


def _write_row(warp: Warp, tile: Tile, row: Value, suits_vectors: Value) -> None:
    is_done = Variable(suits_vectors)
    with when(suits_vectors):
        is_done.value = _by_runs(warp, tile, row)
    with when(~is_done.value):
        for column in loop(tile.left, tile.right):
            write_pixel(warp, row, column)


def _by_runs(warp: Warp, tile: Tile, row: Value) -> Value:
    """For any geometry: two loads for each pixel, or one for the nearest. Tells if it could."""
    how, lanes, stride = warp.how, _lanes(), lang.as_value(warp.image.strides[0])
    highest = Variable(lang.constant(0, i32), lanes)
    for slot, column in tile.vectors():
        x, y = warp.locate(row, column, lanes)
        offset = y.first * convert(stride, i32) + x.first * how.channels
        highest.value = at_least(highest.value, offset)
        fields = offset, how.weight(x.fraction), y.fraction, how.cover(x.cover, y.cover)
        offsets, weights, fractions, covers = (_noted(slot, field) for field in fields)

    def fetch(slot: Value, lower: int) -> list[Value]:
        first = warp.image.at(lower * warp.next_row).pointer
        return warp.across(_runs(warp, offsets, first, slot), _recalled(weights, slot))

    fits = _runs_fit(warp, highest.value, lang.as_value(0))
    with when(fits):
        ahead = warp.image.pointer + convert(offsets[tile.right - tile.left - 1] - offsets[0], i64)
        for slot, column in tile.vectors():
            _prefetch_result(warp, row, column + _NARROW)
            for lane in _samples(warp, 2):
                (ahead + convert(offsets[slot + lane], i64)).prefetch()
            shares = _recalled(fractions, slot), _recalled(covers, slot)
            warp.write(warp.target(row, column), partial(fetch, slot), *shares)
    return fits


def _by_lines(warp: Warp, tile: Tile) -> Value:
    """For scaling and shifting, where all rows have the same columns. Returns how far it got.

    A row of the image is blended across just once, into one of two lines that take turns.
    """
    how, lanes = warp.how, _lanes()
    highest = Variable(lang.constant(0, i32), lanes)
    for slot, column in tile.vectors():
        x, _ = warp.locate(tile.top, column, lanes)
        highest.value = at_least(highest.value, x.first * how.channels)
        fields = x.first * how.channels, how.weight(x.fraction), x.cover
        offsets, weights, covers = (_noted(slot, field) for field in fields)
    readers: list[tuple[_Reader, Value]] = []
    has_windows = lang.constant(False, boolean)
    if "pick_bytes" in lang.current_target().instructions:
        read, has_windows = _window_reader(warp, tile, offsets)
        readers.append((read, has_windows))
    readers.append((partial(_runs, warp, offsets), ~has_windows))
    length = TILE_COLUMNS * how.channels
    lines = lang.private(f32 if how.is_bilinear else how.dtype, 2 * length)
    held, reached = lang.private(i64, 2), Variable(tile.top)
    held[0] = held[1] = -1

    def part(source: Value, slot: Value, k: int) -> Pointer:
        return lines + ((source & 1) * length + slot * how.channels + k * lanes)

    def fill_line(source: Value, read: _Reader) -> None:
        first, ahead = (warp.image.at(source + i).pointer for i in (0, 2 * _AHEAD))
        for slot, _ in tile.vectors():
            for lane in _samples(warp, 1):
                (ahead + convert(offsets[slot + lane], i64)).prefetch()
            for k, blend in enumerate(warp.across(read(first, slot), _recalled(weights, slot))):
                part(source, slot, k).store(blend)

    def fetch(upper: Value, slot: Value, lower: int) -> list[Value]:
        source = upper + lower * warp.next_row
        return [part(source, slot, k).load(lanes) for k in range(how.channels)]

    for row in loop(tile.top, tile.bottom):
        _, y = warp.locate(row, tile.left, 1)
        upper = convert(y.first, i64)
        lang.leave(~has_windows & ~_runs_fit(warp, highest.value, upper))
        for source in loop(upper, upper + warp.next_row + 1):
            with when(held[source & 1] != source):
                held[source & 1] = source
                for read, serves in readers:
                    with when(serves):
                        fill_line(source, read)
        for slot, column in tile.vectors():
            _prefetch_result(warp, row + _AHEAD, column)
            shares = y.fraction, how.cover(_recalled(covers, slot), y.cover)
            warp.write(warp.target(row, column), partial(fetch, upper, slot), *shares)
        reached.value = row + 1
    return reached.value


def _run_length(warp: Warp) -> int:
    """A run is a pixel's taps in one row, with all their channels, up to a power of two."""
    return 1 << (warp.how.side * warp.how.channels - 1).bit_length()


def _runs_fit(warp: Warp, offsets: Value, row: Value) -> Value:
    """Whether the runs at these offsets from `row` and the next one end inside the image."""
    stride = warp.image.strides[0]
    end = at_least((warp.extents[0] - 1) * stride, 0) + warp.extents[1] * warp.how.channels
    start = at_least(row * stride, (row + warp.next_row) * stride)
    return ~any_lane(offsets > convert(end - start - _run_length(warp), i32))


def _runs(warp: Warp, offsets: Pointer, first: Pointer, slot: Value) -> Taps:
    """Load each pixel's run whole. Fixed shuffles then sort these into the order of the output."""
    dtype, channels, lanes, run = warp.how.dtype, warp.how.channels, _lanes(), _run_length(warp)
    places = [first + convert(offsets[slot + lane], i64) for lane in range(lanes)]
    if word := _WORDS.get(run * dtype.itemsize):
        words = lang.vector([place.to(word).load() for place in places])
        runs = bitcast(lang.split(words, unsigned(dtype)), dtype)
    else:
        runs = lang.join([place.load(run) for place in places])
    return lambda part, sides: lang.take(
        runs, (p * run + s * channels + c for p, c in warp.elements(part, lanes) for s in sides)
    )


def _window_reader(warp: Warp, tile: Tile, offsets: Pointer) -> tuple[_Reader, Value]:
    """A reader that picks a part's taps from one or two registers, and whether they lie there."""
    dtype, channels, lanes = warp.how.dtype, warp.how.channels, _lanes()
    size = dtype.itemsize
    registers = min(size, 2)
    width = registers * lang.current_target().lanes(dtype)
    last = convert(warp.extents[1] * channels - width, i32)
    reach, origins, orders = Variable(lang.constant(0, i32), lanes), [], []
    for slot, _ in tile.vectors():
        for k in range(channels):
            own = constants([channel for _, channel in warp.elements(k, lanes)], i32)
            offset = warp.spread(_recalled(offsets, slot), k) + own
            (least,) = lang.fold_lanes(lambda a, b: [at_most(a[0], b[0])], [offset])
            origin = at_most(least, last)
            reach.value = at_least(reach.value, offset - origin)
            origins.append(_noted(slot, origin))
            orders.append(_noted(slot, bitcast(offset - origin, u32) * (0x01010101 * size)))

    def taps(first: Pointer, slot: Value, part: int, sides: Sequence[int]) -> Value:
        window = (first + convert(origins[part][slot], i64)).to(u32)
        order = _recalled(orders[part], slot)  # Each byte of a lane names its tap's first byte.
        for half, side in enumerate(sides):
            order += sum(side * channels * size + i << 8 * (2 * half + i) for i in range(size))
        low, high = window.load(lanes), (window + (registers - 1) * lanes).load(lanes)
        picked = lang.pick_bytes(low, high, order)
        picked = lang.split(picked, u16) if len(sides) == 2 else picked
        return bitcast(convert(picked, unsigned(dtype)), dtype)

    fits = (last >= 0) & ~any_lane(reach.value >= width - (warp.how.side - 1) * channels)
    return lambda first, slot: partial(taps, first, slot), fits


def _samples(warp: Warp, each: int) -> range:
    """The lanes of a vector whose taps are prefetched: `each` for a cache line of their pixels."""
    size = _lanes() * warp.how.channels * warp.how.dtype.itemsize
    return range(0, _lanes(), ceil_div(_lanes(), ceil_div(each * size, _LINE_BYTES)))


def _prefetch_result(warp: Warp, row: Value, column: Value) -> None:
    warp.geometry.prefetch(row, column)
    for lane in _samples(warp, 1):
        warp.target(row, column + lane).prefetch()
