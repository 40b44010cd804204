"""The ways in which a CPU fetches the taps of a vector of pixels, once their offsets are noted."""

from collections.abc import Sequence

from lanewise import lang
from lanewise.core.dtypes import i32, i64, integer, u8, u16, u32, unsigned
from lanewise.lang import Pointer, Value, Variable, at_least, at_most, bitcast, convert, loop
from lanewise.schedules.axes import ceil_power_of_two
from lanewise.schedules.lanes import any_lane, constants, folded
from lanewise.schedules.warp.kernels import Taps, Warp
from lanewise.schedules.warp.notes import Tile, noted, recalled, vector_lanes


def run_length(warp: Warp) -> int:
    """A run is a pixel's taps in one row, with all their channels, up to a power of two."""
    return ceil_power_of_two(warp.how.side * warp.how.channels)


def runs_fit(warp: Warp, offsets: Value, row: Value) -> Value:
    """Whether the runs at these offsets from `row` and the next one end inside the image."""
    stride = warp.image.strides[0]
    end = at_least((warp.extents[0] - 1) * stride, 0) + warp.extents[1] * warp.how.channels
    start = at_least(row * stride, (row + warp.next_row) * stride)
    return ~any_lane(offsets > convert(end - start - run_length(warp), i32))


def runs(warp: Warp, offsets: Pointer, first: Pointer, slot: Value) -> Taps:
    """Load each pixel's run whole. Fixed shuffles then sort these into the order of the output."""
    dtype = warp.how.dtype
    channels = warp.how.channels
    lanes = vector_lanes()
    run = run_length(warp)
    places = [first + convert(offsets[slot + lane], i64) for lane in range(lanes)]
    if (size := run * dtype.itemsize) <= 8:
        word = integer(size, signed=False)
        words = lang.vector([place.to(word).load() for place in places])
        loaded = bitcast(lang.split(words, unsigned(dtype)), dtype)
    else:
        loaded = lang.join([place.load(run) for place in places])
    return lambda part, sides: lang.take(
        loaded, (p * run + s * channels + c for p, c in warp.elements(part, lanes) for s in sides)
    )


def singles(warp: Warp, offsets: Pointer, first: Pointer, slot: Value) -> Taps:
    """Load each tap on its own."""

    def taps(part: int, sides: Sequence[int]) -> Value:
        found = lang.private(warp.how.dtype, vector_lanes() * len(sides))
        for lane in loop(vector_lanes()):
            element = part * vector_lanes() + lane
            pixel = element // warp.how.channels
            left = convert(offsets[slot + pixel], i64) + (element - pixel * warp.how.channels)
            for i, side in enumerate(sides):
                found[lane * len(sides) + i] = first[left + side * warp.how.channels]
        return found.load(vector_lanes() * len(sides))

    return taps


class Windows:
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
                own = constants([channel for _, channel in warp.elements(k, vector_lanes())], i32)
                offset = warp.spread(recalled(offsets, slot), k) + own
                origin = at_most(folded(at_most, offset), last)
                reach = at_least(reach, offset - origin)
                order = bitcast(offset - origin, u32) * (0x01010101 * how.dtype.itemsize)
                self.origins.append(noted(slot, origin))
                self.orders.append(noted(slot, order))
            fits = (last >= 0) & ~any_lane(reach >= width - (how.side - 1) * how.channels)
            self.fits = noted(slot, convert(fits, u8))
            all_fit.value &= fits
        self.all_fit = all_fit.value

    def fit(self, slot: Value) -> Value:
        return self.fits[slot] != 0

    def taps(self, first: Pointer, slot: Value, part: int, sides: Sequence[int]) -> Value:
        dtype, size, lanes = self.how.dtype, self.how.dtype.itemsize, vector_lanes()
        window = (first + convert(self.origins[part][slot], i64)).to(u32)
        order = recalled(self.orders[part], slot)  # Each byte of a lane names its tap's first one.
        for half, side in enumerate(sides):
            order += sum(side * self.how.pixel_bytes + i << 8 * (2 * half + i) for i in range(size))
        low, high = window.load(lanes), (window + (self.registers - 1) * lanes).load(lanes)
        picked = lang.pick_bytes(low, high, order)
        picked = lang.split(picked, u16) if len(sides) == 2 else picked
        return bitcast(convert(picked, unsigned(dtype)), dtype)
