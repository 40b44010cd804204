"""Sums each window of a correlation directly: on a GPU, and where spectra cannot serve."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from lanewise import lang
from lanewise.core.dtypes import f32
from lanewise.lang import Index, Value, at_most, convert, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.gpu.places import LARGE
from lanewise.schedules.lanes import lane
from lanewise.schedules.operands import Ref, View
from lanewise.schedules.pipeline.stages import Taps
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.vision.correlation.body import PIXELS, Correlation

_GPU_ROWS, _MOST_UNROLLED = 16, 63  # Of a work-item in a large image, and of its taps.


def launch(
    plan: Plan, body: Correlation, out: View, sources: list[Any], channels: int, ns: float
) -> None:
    """For a GPU. The rows of `out` and of the pixels count elements."""
    batch, height, length = out.shape
    is_large = out.size >= LARGE and height >= _GPU_ROWS and len(body.rows) <= _MOST_UNROLLED
    lanes = _GPU_ROWS if is_large else 1
    given = shared_out(plan, batch * ceil_div(height, lanes) * length, ns)
    given.update(out=out, sources=sources, channels=channels, size=(height, length))
    plan.launch(_directly, body, lanes, **given)


@dataclass(frozen=True, eq=False)
class Windows:
    """As much of `Taps` as a correlation uses, for some neighbouring elements."""

    sources: Sequence[Any]
    channels: Value
    corner: tuple[Value, Value, Value]
    lanes: int

    def __call__(self, source: int, dy: Index = 0, dx: Index = 0) -> Value:
        if source != PIXELS:
            return cast(Value, self.sources[source].element())
        n, y, x = self.corner
        row = self.sources[PIXELS].at(n, y + dy)
        return convert(row.load(x + dx * self.channels, self.lanes), f32)

    def number(self, source: int, i: Index) -> Value:
        return cast(Value, self.sources[source].element(i))

    def write(self, body: Correlation, out: Ref) -> None:
        out.at(*self.corner).pointer.store(body(cast(Taps, self)))


@dataclass(frozen=True, eq=False)
class _Stacked(Windows):
    """Transposed, for elements below one another. Their windows share each column's loads."""

    loaded: dict[tuple[int, ...], Value] = field(default_factory=dict)

    def __call__(self, source: int, dy: Index = 0, dx: Index = 0) -> Value:
        if source != PIXELS:
            return super().__call__(source)
        (n, y, x), pixels = self.corner, []
        for i in range(self.lanes):
            down = (dx.number, i) if isinstance(dx, Value) else (dx + i,)
            if (key := (lang.as_value(dy).number, *down)) not in self.loaded:
                pixel = self.sources[PIXELS].element(n, y + (dx + i), x + dy * self.channels)
                self.loaded[key] = convert(pixel, f32)
            pixels.append(self.loaded[key])
        return lang.vector(pixels)


def _directly(
    body: Correlation,
    lanes: int,
    *,
    share: list[Value],
    out: Ref,
    sources: list[Any],
    channels: Value,
    size: list[Value],
) -> None:
    body = replace(body, rows=body.columns, columns=body.rows, is_transposed=True)
    for unit in units(share):
        n, band, x = loops.unravel(unit, [0, ceil_div(size[0], lanes), size[1]])
        top = at_most(band * lanes, size[0] - lanes)
        results = body(cast(Taps, _Stacked(sources, channels, (n, top, x), lanes)))
        for i in range(lanes):
            with when(top + i >= band * lanes):
                out.at(n, top + i, x).pointer.store(lane(results, i))
