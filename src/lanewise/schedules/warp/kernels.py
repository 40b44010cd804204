"""What every form of a warp shares, and the simplest form: one pixel at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from lanewise import lang
from lanewise.core.dtypes import i64
from lanewise.lang import Pointer, Value, Variable, at_most, convert, when
from lanewise.schedules.lanes import any_lane, lane
from lanewise.schedules.operands import Ref
from lanewise.schedules.warp.geometry import Geometry
from lanewise.schedules.warp.sampling import Sampling, Spot

Taps = Callable[[int, Sequence[int]], Value]
"""Given a part, what `Sampling.across` reads. A vector's pixels fill a part for each channel."""


@dataclass(frozen=True, eq=False)
class Warp:
    """One image and its result, inside a kernel. Their rows count elements, not pixels."""

    how: Sampling
    geometry: Geometry
    out: Ref
    image: Ref
    extents: Sequence[Value]
    value: Value
    is_large: Value
    """Whether whole rows come from so far away that they are worth prefetching."""
    streams: Value
    """Whether a constant border is better written past the cache."""

    @property
    def next_row(self) -> Value:
        """From the upper taps to the lower: 1, or 0 if there are none."""
        return at_most(self.extents[0] - 1, self.how.side - 1)

    def target(self, row: Value, column: Value) -> Pointer:
        return self.out.at(row, column * self.how.channels).pointer

    def locate(self, row: Value, column: Value, lanes: int) -> list[Spot]:
        """The spots along x and y of some neighbours in a row of the output."""
        positions = self.geometry.positions(row, column, lanes)
        return [self.how.locate(*pair) for pair in zip(positions, self.extents[::-1])]

    def elements(self, part: int, lanes: int) -> list[tuple[int, int]]:
        """The pixel and the channel of each lane of a part."""
        return [divmod(part * lanes + i, self.how.channels) for i in range(lanes)]

    def spread(self, x: Value, part: int) -> Value:
        """From a lane for each pixel, to one for each element of a part."""
        return x if x.lanes == 1 else lang.take(x, (p for p, _ in self.elements(part, x.lanes)))

    def across(self, taps: Taps, weight: Value) -> list[Value]:
        """The parts of one row of the image, blended across."""
        parts = range(self.how.channels)
        return [self.how.across(partial(taps, k), self.spread(weight, k)) for k in parts]

    def write(
        self, out: Pointer, fetch: Callable[[int], list[Value]], fraction: Value, cover: Value
    ) -> None:
        """Store a pixel for each lane. `fetch` gives `across` of the upper (0) or lower row."""
        how, lanes = self.how, cover.lanes

        def blends() -> list[Value]:
            parts = enumerate(zip(*map(fetch, range(how.side))))
            return [how.down(rows, self.spread(fraction, k)) for k, rows in parts]

        def store(parts: Sequence[Value]) -> None:
            for k, part in enumerate(parts):
                place = out + k * lanes
                (place.store_aligned if lang.current_target().is_gpu else place.store)(part)

        if how.border != "constant":
            store([how.rounded(blend) for blend in blends()])
            return
        shows_image = any_lane(cover > 0)
        with when(shows_image):
            parts = [Variable(blend) for blend in blends()]
            with when(any_lane(cover < 1)):
                for k, part in enumerate(parts):
                    part.value = how.faded(part.value, self.spread(cover, k), self.value)
            store([how.rounded(part.value) for part in parts])
        with when(~shows_image):
            store([lang.splat(self.value, lanes)] * how.channels)


def write_pixel(warp: Warp, row: Value, column: Value, lanes: int = 1) -> None:
    """Read each tap on its own, and nothing else. Several `lanes` are neighbours in the row."""
    (x, y), channels = warp.locate(row, column, lanes), warp.how.channels
    step = at_most(warp.extents[1] - 1, 1) * channels

    def fetch(lower: int) -> list[Value]:
        own = convert(y.first, i64) + lower * warp.next_row
        left = convert(x.first, i64) * channels
        firsts = [warp.image.at(lane(own, i), lane(left, i)).pointer for i in range(lanes)]

        def taps(part: int, sides: Sequence[int]) -> Value:
            elements = warp.elements(part, lanes)
            return lang.vector([firsts[i][side * step + c] for i, c in elements for side in sides])

        return warp.across(taps, warp.how.weight(x.fraction))

    warp.write(warp.target(row, column), fetch, y.fraction, warp.how.cover(x.cover, y.cover))
