"""What a pipeline computes. All of it is compiled in; sizes and addresses are not part of it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, Protocol
from weakref import WeakValueDictionary

from numpy.typing import NDArray

from lanewise.core.dtypes import DType
from lanewise.lang import Formula, Index, Value
from lanewise.schedules.operands import View

ROWS, COLUMNS = 0, 1
MOST_MIXED = 8
"""The most channels for which each may have code of its own."""
FARTHEST_STEP = 16  # Elements from pixel to pixel, of which a vector can still pick its own.


class Near(NamedTuple):
    """Along one axis, pixel `i` reads from `floor(i * step) + low` to `floor(i * step) + high`."""

    low: int = 0
    high: int = 0
    step: Fraction | int = 1

    def centre(self, i: Any) -> Any:
        scaled = i if self.step.numerator == 1 else i * self.step.numerator
        return scaled if self.step.denominator == 1 else scaled // self.step.denominator


class Sampling(NamedTuple):
    """Along one axis, pixel `i` reads neighbours from `starts[i]` on, all inside the image."""

    starts: NDArray[Any]
    """They never decrease."""
    weights: NDArray[Any]
    """A row for each neighbour, then one for a constant border's value; a column for each pixel."""
    is_unrolled: bool
    """Whether the stage's body has code for each neighbour, rather than a loop."""

    @property
    def taps(self) -> int:
        return len(self.weights) - 1


SAMPLED = None
"""The reach of a stage that has a `Sampling`."""


class Read(NamedTuple):
    """Which pixels of a source a stage reads, and what lies beyond the source's edge."""

    rows: Near | None = Near()
    columns: Near | None = Near()
    border: str = "valid"
    fill: int = 0
    """For a constant border, which of the stage's sources is its value."""

    def along(self, axis: int) -> Near | None:
        return self.columns if axis == COLUMNS else self.rows

    def near(self, axis: int) -> Near:
        """The reach along an axis that is not sampled."""
        reach = self.along(axis)
        assert reach is not SAMPLED
        return reach

    def keeps_pace(self, axis: int) -> bool:
        """Whether the source advances by a pixel when the stage does."""
        reach = self.along(axis)
        return reach is not SAMPLED and reach.step == 1

    def hull(self, axis: int) -> tuple[int, int]:
        """The lowest and the highest offset, counting those to which a border may fold back."""
        reach = self.near(axis)
        farthest = max(-reach.low, reach.high)
        return (reach.low, reach.high) if self.border == "valid" else (-farthest, farthest)

    def leaves(self, axis: int) -> bool:
        """Whether it may reach beyond the source along `axis`."""
        return self.border != "valid" and self.along(axis) not in (SAMPLED, Near())

    @property
    def is_pointwise(self) -> bool:
        return self.rows == self.columns == Near()


class Taps(Protocol):
    """What a stage's body sees, at `lanes` of its elements. Sources go by their position."""

    lanes: int
    channel: Any
    """In a stage that mixes channels, the one to compute."""

    def __call__(
        self, source: int, dy: Index = 0, dx: Index = 0, channel: int | None = None
    ) -> Value:
        """A scalar, a table, or a pixel: by default its element in the same channel.

        Along a sampled axis, the offset counts from the first neighbour.
        """

    def number(self, source: int, i: Index) -> Value:
        """An element of a list of numbers."""

    def weight(self, tap: Index) -> Value:
        """A row of the stage's `Sampling.weights`."""

    @property
    def count(self) -> Value:
        """The stage's `Sampling.taps`."""


class Body(Hashable, Protocol):
    """Generates a stage's value. Equal bodies generate equal code."""

    @property
    def dtypes(self) -> Iterable[DType]:
        """The types that it computes in, which say how many lanes suit it."""

    @property
    def operations(self) -> int: ...

    def __call__(self, taps: Taps) -> Value: ...


@dataclass(frozen=True)
class Formulas:
    """A body without loops: one formula for all channels, or one for each."""

    inputs: tuple[tuple[Any, ...], ...]
    """The arguments for `Taps` that give each input, or a source and a place for `Taps.number`."""
    formulas: tuple[Formula, ...]

    @staticmethod
    def pointwise(formula: Formula) -> Formulas:
        return Formulas(tuple((i,) for i in range(len(formula.inputs))), (formula,))

    @property
    def dtypes(self) -> Iterator[DType]:
        for formula in self.formulas:
            varies = formula.varying([len(place) != 2 for place in self.inputs])
            yield from (dtype for dtype, v in zip(formula.dtypes, varies) if v)

    @property
    def operations(self) -> int:
        return len(self.inputs) + sum(step[0] != "constant" for step in self.formulas[0].steps)

    def __call__(self, taps: Taps) -> Value:
        formula = self.formulas[taps.channel if len(self.formulas) > 1 else 0]
        return formula(*(taps.number(*x) if len(x) == 2 else taps(*x) for x in self.inputs))


class Steps(NamedTuple):
    """The strides within a row. A channel's is None if the channels lie in planes."""

    pixel: int
    channel: int | None

    @staticmethod
    def packed(channels: int) -> Steps:
        return Steps(channels, int(channels > 1))


def steps_of(view: View) -> Steps | None:
    """The strides in a row of NHWC images, if vectors can follow them."""
    width, channels = view.shape[2:]
    pixel, channel = view.strides[2] if width > 1 else channels, view.strides[3] * (channels > 1)
    if (pixel, channel) in (Steps.packed(channels), (0, 0)):
        return Steps(pixel, channel)
    if channels > MOST_MIXED or abs(pixel) > FARTHEST_STEP or width == 1:
        return None
    return Steps(pixel, channel if abs(channel) <= 1 else None)


@dataclass(frozen=True)
class Operand:
    """A scalar, a table, a `Sampling`'s tables, or a list of `count` numbers."""

    position: int
    count: int = 0


@dataclass(frozen=True)
class Image:
    """An image in memory. Those with one `grid` have one height and width."""

    position: int
    dtype: DType
    grid: int
    channels: int
    steps: Steps


@dataclass(frozen=True, eq=False, repr=False)
class Stage:
    """An image that is computed. There is one instance of each, so equal work is done once."""

    body: Body
    sources: tuple[Source, ...]
    """Those of a sampled stage end with its tables."""
    reads: tuple[Read, ...]
    dtype: DType
    grid: int
    channels: int
    mixes: bool
    """Whether its body names channels."""
    pace: Hashable
    """Stages of one pace go down their images together."""

    @property
    def steps(self) -> Steps:
        return Steps.packed(self.channels)

    @property
    def tables(self) -> int:
        """The position of a sampled stage's tables among the operands."""
        last = self.sources[-1]
        assert isinstance(last, Operand)
        return last.position

    def images(self) -> Iterator[tuple[Image | Stage, Read]]:
        return (
            (x, read) for x, read in zip(self.sources, self.reads) if not isinstance(x, Operand)
        )

    def is_sampled(self, axis: int) -> bool:
        return any(read.along(axis) is SAMPLED for read in self.reads)

    def border(self, read: Read) -> tuple[str, Source | None]:
        return read.border, self.sources[read.fill] if read.border == "constant" else None


Source = Operand | Image | Stage

_stages: WeakValueDictionary[Hashable, Stage] = WeakValueDictionary()


def unique_stage(*fields: Any) -> Stage:
    return _stages.setdefault(fields, Stage(*fields))


def copied(
    source: Image | Stage, pace: Hashable, mixes: bool = False, mark: Hashable = None
) -> Stage:
    """A stage that repeats `source`. Those with another `mark` are other stages."""
    body = Formulas.pointwise(Formula.identity(source.dtype))
    fields = body, (source,), (Read(),), source.dtype, source.grid, source.channels, mixes, pace
    return _stages.setdefault((fields, mark), Stage(*fields))
