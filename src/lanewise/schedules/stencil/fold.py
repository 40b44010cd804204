"""What a stencil computes, as its schedule needs to know it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.lang import Formula, Value, building
from lanewise.schedules.choices import spelled
from lanewise.schedules.operands import View
from lanewise.schedules.reduction.reducer import State


class Span(NamedTuple):
    """How windows lie along one axis."""

    size: int
    stride: int = 1
    dilation: int = 1

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def read(self, windows: range, before: int) -> range:
        """The places that some windows cover, if the first of all starts `before` the image."""
        first, last = (i * self.stride - before for i in (windows.start, windows.stop - 1))
        return range(first, last + self.reach)


class Tap(NamedTuple):
    """One element of a window."""

    value: Value
    """As stored."""
    fill: Value
    """The stored value that padding holds."""
    weights: Sequence[Value]
    position: Value
    """For a fold that `locates`, the nearest pixel's flat int32 index over the spatial axes."""


@dataclass(frozen=True)
class Fold:
    """Takes the taps of a window into a state, in row-major order.

    A tap in the padding must change nothing, since a kernel may skip it.
    """

    dtype: DType
    """The type that it computes in."""

    @property
    def locates(self) -> bool:
        return False

    def empty(self) -> State:
        raise NotImplementedError

    def step(self, state: State, tap: Tap) -> State:
        raise NotImplementedError

    def state_types(self) -> list[DType]:
        with building("state", target=None):
            return [part.dtype for part in self.empty()]


@dataclass(frozen=True)
class WeightedSum(Fold):
    """Integers count from the padding's value, their zero point."""

    byte_parts: int = 0
    """For bytes, how many int8 it takes to add up to any weight; or 0 if it is more than 2."""

    def empty(self) -> State:
        return [lang.constant(0, self.dtype)]

    def step(self, state: State, tap: Tap) -> State:
        value = lang.convert(tap.value, self.dtype)
        if tap.value.dtype.is_integer:
            value -= lang.convert(tap.fill, self.dtype)
        if self.dtype.is_float:
            return [lang.multiply_add(value, tap.weights[0], state[0])]
        return [value * tap.weights[0] + state[0]]


class Stencil(NamedTuple):
    """`epilogue(*state, *extras)` for the state that `fold` makes of each window."""

    fold: Fold
    spans: tuple[Span, ...]
    epilogue: Formula

    @property
    def may_read_padding(self) -> bool:
        """An unrolled tap there has the nearest pixel's position, which must be in its window."""
        return not self.fold.locates or all(span.dilation == 1 for span in self.spans)

    def name(self, out: View) -> str:
        """As a problem has it."""
        size, stride, dilation = (spelled(x) for x in zip(*self.spans))
        kind = "weighted" if isinstance(self.fold, WeightedSum) else "pooled"
        window = f"{size} windows, stride {stride}, dilation {dilation}"
        return f"{out.dtype.name} {spelled(out.shape)} from {kind} {window}"
