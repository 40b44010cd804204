"""Takes an image to another size, one axis after the other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, f32
from lanewise.graph.array import Array
from lanewise.graph.primitives import literal
from lanewise.graph.stages import Tap, looped, stage
from lanewise.lang import Formula, Value, Variable, convert, select
from lanewise.ops.vision.geometry import samplings
from lanewise.ops.vision.images import extents, shape_like
from lanewise.ops.vision.sums import as_pixel, divided, holding, weighted
from lanewise.schedules.pipeline.stages import COLUMNS, ROWS, SAMPLED, Near, Read, Taps


@dataclass(frozen=True)
class _Sum:
    """A stage's body: the weighted sum of a pixel's neighbours, and of any constant border."""

    axis: int
    count: int | None
    has_fill: bool
    may_be_infinite: bool
    source: DType
    finish: Formula

    @property
    def dtypes(self) -> Iterable[DType]:
        return self.source, *self.finish.dtypes

    @property
    def operations(self) -> int:
        return 3 * (self.count or 4) + len(self.finish.steps)

    def __call__(self, taps: Taps) -> Value:
        dtype = self.finish.inputs[0]

        def neighbour(k: lang.Index) -> Value:
            return taps(0, 0, k) if self.axis == COLUMNS else taps(0, k, 0)

        if self.count == 1:
            if self.has_fill:
                value = select(taps.weight(1) != 0, taps(1), neighbour(0))
            else:
                value = neighbour(0)
            return self.finish(convert(value, dtype))

        def added(total: Value | None, value: Value, weight: Value) -> Value:
            value = convert(value, dtype)
            with lang.always_fused(not self.may_be_infinite):  # That is, for integers.
                more = value * weight if total is None else lang.multiply_add(value, weight, total)
            if self.may_be_infinite:  # It must not spread through a weight of 0.
                return select(weight == 0, 0 if total is None else total, more)
            return more

        total = Variable(added(None, neighbour(0), taps.weight(0)), taps.lanes)
        for k in range(1, self.count) if self.count else lang.loop(1, taps.count):
            total.value = added(total.value, neighbour(k), taps.weight(k))
        if self.has_fill:
            total.value = added(total.value, taps(1), taps.weight(self.count or taps.count))
        return self.finish(total.value)


@dataclass(frozen=True)
class Resampling:
    taps: Callable[..., samplings.Taps]
    """Takes an axis, the old size and the new."""
    count: int | None
    """The neighbours along each axis, if their number is fixed."""
    border: str = "replicate"
    fill: Any = None
    """The stored value of a constant border, or of the pixels that have no weights."""
    rounding: str = "nearest"
    may_overshoot: bool = False
    goes_down_first: bool = False
    rounds_twice: bool = False
    """Whether the first pass gives pixels, as Pillow's does."""

    def __call__(self, image: Array, size: tuple[int, int], dtype: DType) -> Array:
        old, work = extents(image)[1:3], image.dtype.arithmetic if image.dtype.is_float else f32
        keeps_type = self.count == 1 or self.rounds_twice
        x, now = image, list(old)
        axes = (ROWS, COLUMNS) if self.goes_down_first else (COLUMNS, ROWS)
        for axis, result in zip(axes, (image.dtype if keeps_type else work, dtype)):
            count = self.count if self.count and old[axis] >= self.count else None
            finish = Formula.identity(result)
            if self.count != 1:
                finish = Formula.trace(
                    lambda v, to=result: as_pixel(v, to, self.rounding, self.may_overshoot),
                    [work],
                )
            fills = [] if self.fill is None else [literal(self.fill, x.dtype)]
            body = _Sum(axis, count, bool(fills), image.dtype.is_float, x.dtype, finish)
            read = Read(Near(), SAMPLED) if axis == COLUMNS else Read(SAMPLED, Near())
            now[axis] = size[axis]
            how = samplings.sampling, self.taps, self.border, work, bool(count), axis, old, size
            x = looped(body, result, shape_like(image, *now), [(x, read)], fills, sampling=how)
        return x


def halved(image: Array, rounding: str) -> Array:
    """The mean of each 2x2 pixels of integers. It needs no tables and no floats."""
    (_, height, width, _), wide = extents(image), holding(image.dtype, 4)

    def down(pixel: Tap) -> Value:
        return weighted([pixel(0, 0), pixel(1, 0)], [1, 1], wide)

    def across(pair: Tap) -> Value:
        return divided(pair(0, 0) + pair(0, 1), 4, image.dtype, rounding)

    pairs = stage(down, [image], shape_like(image, height // 2, width), steps=[(2, 1)])
    return stage(across, [pairs], shape_like(image, height // 2, width // 2), steps=[(1, 2)])
