"""The CPU's forms of a warp. They give equal results, and differ in how they fetch their taps.

Each first locates the taps of a tile's row and notes them down, and then fetches and blends. That
keeps the loads from waiting for the arithmetic.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import boolean, f32, i32, i64, u8, u16, u32, u64, unsigned
from lanewise.lang import Pointer, Value, Variable, at_least, at_most, bitcast, convert, loop, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, ceil_power_of_two
from lanewise.schedules.patterns import constants
from lanewise.schedules.warp.kernels import Taps, Warp, any_lane, write_pixel

TILE_ROWS, TILE_COLUMNS = 64, 512
# A tile's rows are too short for the processor to foresee. Lines prefetch this many rows ahead,
# and runs for the next narrow tile.
_AHEAD = 2
_WORDS = {1: u8, 2: u16, 4: u32, 8: u64}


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


def _narrow(warp: Warp) -> int:
    """The columns of a tile whose source stays in the first cache at any angle."""
    return 128 if warp.how.pixel_bytes <= 4 else 32


def _noted(slot: Value, x: Value) -> Pointer:
    """An array on the stack, to which the loop over a tile's vectors stores each one's `x`."""
    notes = lang.private(x.dtype, TILE_COLUMNS)
    (notes + slot).store(x)
    return notes


def _recalled(notes: Pointer, slot: Value) -> Value:
    return (notes + slot).load(_lanes())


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
            with when(any_lane(warp.locate(tile.top, column, _lanes())[0].cover > 0)):
                left.value, right.value = at_most(left.value, column), column + _lanes()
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
            _prefetch_result(warp, row, column + _narrow(warp))
            for lane in _samples(warp, 2):
                (ahead + convert(offsets[slot + lane], i64)).prefetch()
            shares = _recalled(fractions, slot), _recalled(covers, slot)
            warp.write(warp.target(row, column), partial(fetch, slot), *shares)
    return fits


def _by_lines(warp: Warp, tile: Tile) -> None:
    """For scaling and shifting, where all rows have the same columns.

    A row of the image is blended across just once, into one of two lines that take turns.
    """
    how, lanes = warp.how, _lanes()
    highest = Variable(lang.constant(0, i32), lanes)
    for slot, column in tile.vectors():
        x, _ = warp.locate(tile.top, column, lanes)
        highest.value = at_least(highest.value, x.first * how.channels)
        fields = x.first * how.channels, how.weight(x.fraction), x.cover
        offsets, weights, covers = (_noted(slot, field) for field in fields)
    windows = _Windows(warp, tile, offsets) if _Windows.suit(warp) else None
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
            for k, blend in enumerate(warp.across(taps, _recalled(weights, slot))):
                part(source, slot, k).store(blend)

        if windows:
            with when(has_windows):
                for slot in slots():
                    fill(slot, partial(windows.taps, first, slot))
        has_runs = ~has_windows
        if _run_length(warp) > how.side * how.channels:  # A run may end beyond the image.
            has_runs &= _runs_fit(warp, highest.value, upper)
            with when(~has_windows & ~has_runs):
                for slot, _ in tile.vectors():
                    fill(slot, _singles(warp, offsets, first, slot))
        with when(has_runs):
            for slot in slots():
                fits = windows.fit(slot) if windows else has_windows
                if windows:
                    with when(fits):
                        fill(slot, partial(windows.taps, first, slot))
                with when(~fits):
                    fill(slot, _runs(warp, offsets, first, slot))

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
            shares = y.fraction, how.cover(_recalled(covers, slot), y.cover)
            warp.write(warp.target(row, column), partial(fetch, upper, slot), *shares)


def _run_length(warp: Warp) -> int:
    """A run is a pixel's taps in one row, with all their channels, up to a power of two."""
    return ceil_power_of_two(warp.how.side * warp.how.channels)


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


def _singles(warp: Warp, offsets: Pointer, first: Pointer, slot: Value) -> Taps:
    """Load each tap on its own."""

    def taps(part: int, sides: Sequence[int]) -> Value:
        found = lang.private(warp.how.dtype, _lanes() * len(sides))
        for lane in loop(_lanes()):
            element = part * _lanes() + lane
            pixel = element // warp.how.channels
            left = convert(offsets[slot + pixel], i64) + (element - pixel * warp.how.channels)
            for i, side in enumerate(sides):
                found[lane * len(sides) + i] = first[left + side * warp.how.channels]
        return found.load(_lanes() * len(sides))

    return taps


class _Windows:
    """Picks a part's taps from one or two registers, for the vectors whose taps lie so close."""

    @staticmethod
    def suit(warp: Warp) -> bool:
        """Pixels of 8 or 16 bytes are loaded whole, which takes no tables."""
        return "pick_bytes" in lang.current_target().instructions and warp.how.pixel_bytes % 8 != 0

    def __init__(self, warp: Warp, tile: Tile, offsets: Pointer) -> None:
        self.how = how = warp.how
        self.registers = min(how.dtype.itemsize, 2)
        width = self.registers * lang.current_target().lanes(how.dtype)
        last = convert(warp.extents[1] * how.channels - width, i32)
        all_fit, self.origins, self.orders = Variable(last >= 0), [], []
        for slot, _ in tile.vectors():
            reach = lang.constant(0, i32)
            for k in range(how.channels):
                own = constants([channel for _, channel in warp.elements(k, _lanes())], i32)
                offset = warp.spread(_recalled(offsets, slot), k) + own
                (least,) = lang.fold_lanes(lambda a, b: [at_most(a[0], b[0])], [offset])
                origin = at_most(least, last)
                reach = at_least(reach, offset - origin)
                order = bitcast(offset - origin, u32) * (0x01010101 * how.dtype.itemsize)
                self.origins.append(_noted(slot, origin))
                self.orders.append(_noted(slot, order))
            fits = (last >= 0) & ~any_lane(reach >= width - (how.side - 1) * how.channels)
            self.fits = _noted(slot, convert(fits, u8))
            all_fit.value &= fits
        self.all_fit = all_fit.value

    def fit(self, slot: Value) -> Value:
        return self.fits[slot] != 0

    def taps(self, first: Pointer, slot: Value, part: int, sides: Sequence[int]) -> Value:
        dtype, size, lanes = self.how.dtype, self.how.dtype.itemsize, _lanes()
        window = (first + convert(self.origins[part][slot], i64)).to(u32)
        order = _recalled(self.orders[part], slot)  # Each byte of a lane names its tap's first one.
        for half, side in enumerate(sides):
            order += sum(side * self.how.pixel_bytes + i << 8 * (2 * half + i) for i in range(size))
        low, high = window.load(lanes), (window + (self.registers - 1) * lanes).load(lanes)
        picked = lang.pick_bytes(low, high, order)
        picked = lang.split(picked, u16) if len(sides) == 2 else picked
        return bitcast(convert(picked, unsigned(dtype)), dtype)


def _samples(warp: Warp, each: int) -> range:
    """The lanes of a vector whose taps are prefetched: `each` for a cache line of their pixels."""
    size = _lanes() * warp.how.pixel_bytes
    return range(0, _lanes(), ceil_div(_lanes(), ceil_div(each * size, loops.LINE_BYTES)))


def _prefetch_result(warp: Warp, row: Value, column: Value) -> None:
    warp.geometry.prefetch(row, column)
    for lane in _samples(warp, 1):
        warp.target(row, column + lane).prefetch()
