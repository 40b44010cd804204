"""FAST's test of a pixel against the ring around it, as a stage."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.lang import Value, Variable, maximum, minimum
from lanewise.schedules.pipeline.stages import Taps

RADIUS = 3
_QUARTER = ((-3, 0), (-3, 1), (-2, 2), (-1, 3))
_HALF = (*_QUARTER, *((dx, -dy) for dy, dx in _QUARTER))
_RING = (*_HALF, *((-dy, -dx) for dy, dx in _HALF))

Choice = Callable[[Value, Value], Value]


@dataclass(frozen=True)
class Contrast:
    """By how much the best arc of nine pixels stands out from the centre, or 0 up to a threshold.

    Its sources are an image, which is RADIUS pixels larger on each side, and that threshold.
    """

    dtype: DType
    operations = 60  # About half of a photograph's vectors are rejected early.

    @property
    def dtypes(self) -> tuple[DType]:
        return (self.dtype,)

    def __call__(self, taps: Taps) -> Value:
        def pixels(places: Sequence[tuple[int, int]]) -> list[Value]:
            return [taps(0, RADIUS + dy, RADIUS + dx) for dy, dx in places]

        centre, threshold = taps(0, RADIUS, RADIUS), taps(1)
        compass = pixels(_RING[::4])
        may_pass = _contrast(centre, functools.partial(_arc_bound, compass)) > threshold
        result = Variable(lang.constant(0, self.dtype), may_pass.lanes)
        with lang.when(lang.first_true(may_pass) < may_pass.lanes):
            contrast = _contrast(centre, functools.partial(_best_arc, pixels(_RING)))
            result.value = lang.select(contrast > threshold, contrast, 0)
        return result.value


def _contrast(centre: Value, arc: Callable[[Choice, Choice], Value]) -> Value:
    bright, dark = arc(minimum, maximum), arc(maximum, minimum)
    if centre.dtype.is_float:
        return maximum(bright - centre, centre - dark)
    return maximum(lang.saturating_sub(bright, centre), lang.saturating_sub(centre, dark))


def _arc_bound(compass: Sequence[Value], worse: Choice, better: Choice) -> Value:
    """No arc is better than this, since each holds one of any two opposite pixels."""
    north, east, south, west = compass
    return worse(better(north, south), better(east, west))


def _best_arc(ring: Sequence[Value], worse: Choice, better: Choice) -> Value:
    """The worst pixel of the best arc. Two arcs share each run of eight from an even place."""
    runs = list(map(worse, ring[::2], ring[1::2]))
    for step in (1, 2):
        runs = list(map(worse, runs, runs[step:] + runs[:step]))
    arcs = (worse(run, better(ring[2 * i - 1], ring[2 * i - 8])) for i, run in enumerate(runs))
    return functools.reduce(better, arcs)
