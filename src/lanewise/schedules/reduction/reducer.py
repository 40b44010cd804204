"""What a reduction computes, as the reduce schedule needs to know it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lanewise.core.dtypes import DType, i64
from lanewise.lang import Formula, Value, Variable, building, constant

State = Sequence[Value]


class Accumulator:
    """A state of several variables."""

    def __init__(self, initial: State, lanes: int = 1) -> None:
        self._parts = [Variable(part, lanes) for part in initial]

    @property
    def state(self) -> State:
        return [part.value for part in self._parts]

    @state.setter
    def state(self, new: State) -> None:
        for part, value in zip(self._parts, new):
            part.value = value


@dataclass(frozen=True)
class Reducer:
    """Reduces in two levels: blocks of elements into a quick *partial*, and those into a *total*.

    A partial may be narrow or round, since a block is short. By default it is one element, and
    a total is the same.
    """

    dtype: DType
    """Of the elements."""

    @property
    def neutral(self) -> Any:
        """An element that changes nothing."""
        raise NotImplementedError

    @property
    def steps(self) -> int:
        """How many steps a lane of a partial may take. Up to 256 such lanes are then merged.

        It is at least 8, and binds no reducer that `locates`.
        """
        return 64

    @property
    def group(self) -> int:
        """How many neighbouring elements `step` can take into each lane of a partial."""
        return 1

    @property
    def locates(self) -> bool:
        """Whether a partial is one of its block's elements, and a total is it and its position."""
        return False

    def empty(self) -> State:
        return [constant(self.neutral, self.dtype)]

    def step(self, partial: State, elements: State) -> State:
        return self.merge(partial, elements)

    def merge(self, a: State, b: State) -> State:
        """Join two partials."""
        raise NotImplementedError

    def widen(self, partial: State, position: Value) -> State:
        """Make a total of the partial whose first element is at `position`."""
        return partial

    def combine(self, a: State, b: State) -> State:
        """Join two totals, in either order."""
        return self.merge(a, b)

    def nothing(self) -> State:
        """The total of no elements."""
        return self.widen(self.empty(), constant(2**63 - 1, i64))

    def total_types(self) -> list[DType]:
        with building("total", target=None):
            return [part.dtype for part in self.nothing()]


@dataclass(frozen=True)
class Totals(Reducer):
    """Reduces the totals that the tasks of another reduction have left."""

    first: Reducer

    def empty(self) -> State:
        return self.first.nothing()

    def merge(self, a: State, b: State) -> State:
        return self.first.combine(a, b)


@dataclass(frozen=True)
class Reduction:
    """`finish(*total, *extras)`, where the total is over `element(*inputs)`."""

    element: Formula | None
    """None passes the inputs on as they are."""
    reducer: Reducer
    finish: Formula


class Stage(NamedTuple):
    """A map or a reduction in a chain over rows: `formula(*total, *arguments)`.

    Values have numbers: first the inputs, then those with one element for each row, then stages.
    """

    formula: Formula
    arguments: tuple[int, ...]
    is_per_row: bool
    reducer: Reducer | None = None
    element: Formula | None = None
    sources: tuple[int, ...] = ()
    """What `element` takes."""
