"""Resampling filters: along one axis, which source pixels an output takes, and their weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from lanewise import lang
from lanewise.core.dtypes import DType, f32, i32
from lanewise.lang import Value, convert, select
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.operands import Scalar

GRIDS = ("centers", "corners", "top_left")
LONGEST = 2**22
"""The longest axis on which float32 finds a position to within a pixel."""

Weight = Callable[[Value], Value]


@dataclass(frozen=True)
class Filter:
    """An output takes neighbouring source pixels, its taps. Their weights add up to 1."""

    fixed_taps: ClassVar[int | None] = None
    """The number of taps, if it does not depend on the sizes."""

    def taps(self, extent: int, length: int) -> int:
        assert self.fixed_taps is not None
        return self.fixed_taps

    def numbers(self, extent: int, length: int, grid: str) -> list[Scalar]:
        """What `sample` needs to turn `extent` pixels into `length`."""
        raise NotImplementedError

    def sample(self, at: Value, numbers: Sequence[Value], dtype: DType) -> tuple[Value, Weight]:
        """The first tap of output `at`, and a function from a tap's number to its weight."""
        raise NotImplementedError


class Nearest(Filter):
    """Finds the pixel in float32, as ACL and PyTorch do, so that ties fall the same way."""

    fixed_taps = 1

    def numbers(self, extent: int, length: int, grid: str) -> list[Scalar]:
        step, _, divisor = _line(extent, length, grid)
        shifts = 0.5 * (grid == "centers"), 0.5 * (grid == "corners")
        return [Scalar.of(number, f32) for number in (step / divisor, *shifts, extent - 1)]

    def sample(self, at: Value, numbers: Sequence[Value], dtype: DType) -> tuple[Value, Weight]:
        ratio, before, after, last = numbers
        position = lang.at_most((convert(at, f32) + before) * ratio + after, last)
        return convert(position, i32), lambda _: lang.constant(1, dtype)


class Linear(Filter):
    fixed_taps = 2

    def numbers(self, extent: int, length: int, grid: str) -> list[Scalar]:
        return [Scalar.of(number, i32) for number in _line(extent, length, grid)]

    def sample(self, at: Value, numbers: Sequence[Value], dtype: DType) -> tuple[Value, Weight]:
        (first, rest), divisor = _divided(at, *numbers), numbers[-1]
        fraction = convert(rest, dtype) / convert(divisor, dtype)
        return first, lambda tap: select(tap == 0, 1 - fraction, fraction)


class Area(Filter):
    """Each source pixel counts for the share of the output pixel that it covers."""

    def taps(self, extent: int, length: int) -> int:
        return int(ceil_div(extent, length) + (extent % length > 0))

    def numbers(self, extent: int, length: int, grid: str) -> list[Scalar]:
        return [Scalar.of(number, i32) for number in (extent, 0, length)]

    def sample(self, at: Value, numbers: Sequence[Value], dtype: DType) -> tuple[Value, Weight]:
        # In these units a source pixel is `length` wide, and an output pixel `extent`.
        (first, start), (extent, _, length) = _divided(at, *numbers), numbers

        def weight(tap: Value) -> Value:
            low = lang.at_least(tap * length, start)
            high = lang.at_most((tap + 1) * length, start + extent)
            return convert(lang.at_least(high - low, 0), dtype) / convert(extent, dtype)

        return first, weight


def _line(extent: int, length: int, grid: str) -> tuple[int, int, int]:
    """Output `d` lies at `(d * step + offset) / divisor` in the source."""
    if grid == "centers":
        return 2 * extent, extent - length, 2 * length
    return (extent - 1, 0, max(length - 1, 1)) if grid == "corners" else (extent, 0, length)


def _divided(at: Value, step: Value, offset: Value, divisor: Value) -> tuple[Value, Value]:
    """`divmod(at * step + offset, divisor)`, exactly, though that product may overflow."""
    real = (convert(at, f32) * convert(step, f32) + convert(offset, f32)) / convert(divisor, f32)
    guess = convert(lang.floor(real), i32)
    rest = at * step + offset - guess * divisor
    error = convert(rest >= divisor, i32) - convert(rest < 0, i32)
    return guess + error, rest - error * divisor
