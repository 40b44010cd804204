"""The loops that kernels share: over a flat range of a shape, and over a row by vectors."""

from collections.abc import Iterator, Sequence
from typing import Any

from lanewise.lang import (
    Index,
    Value,
    Variable,
    as_value,
    at_most,
    forever,
    leave,
    loop,
    select,
    when,
)


def product(extents: Sequence[Index]) -> Any:
    total = as_value(1)
    for extent in extents:
        total *= extent
    return total


def unravel(flat: Value, shape: Sequence[Index]) -> list[Value]:
    """The index of element `flat`. Merged shapes mostly start with 1s, which cost no division."""
    index: list[Value] = []
    for extent in reversed(shape[1:]):
        outer = Variable(0)
        with when(flat >= extent):
            outer.value = flat // extent
        index.insert(0, flat - outer.value * extent)
        flat = outer.value
    return [flat, *index]


def runs(
    shape: Sequence[Index], start: Index, stop: Index, longest: Index | None = None
) -> Iterator[tuple[list[Value], Value, Value]]:
    """Loop over elements `start` to `stop` of a shape, in runs along its last axis.

    Yields the index of each run's first element, its flat position, and the run's length.
    """
    position = Variable(start)
    with when(position.value < stop):
        counters = [Variable(i) for i in unravel(position.value, shape)]
        with forever():
            index, flat = [counter.value for counter in counters], position.value
            length = at_most(shape[-1] - index[-1], stop - flat)
            if longest is not None:
                length = at_most(length, longest)
            yield index, flat, length
            position.value = flat + length
            leave(position.value == stop)
            step: Value = length
            for counter, i, extent in reversed(list(zip(counters, index, shape))):
                wraps = i + step == extent
                counter.value, step = select(wraps, 0, i + step), select(wraps, 1, 0)


def vectors(length: Value, lanes: int, start: Index = 0) -> Iterator[tuple[Value, Value | None]]:
    """Loop from `start` to `length` by vectors, whose lanes are a power of two.

    Python runs the body twice: for whole vectors, with no count, and for the tail, with its count.
    """
    whole = length - ((length - start) & (lanes - 1))
    for at in loop(start, whole, lanes):
        yield at, None
    if lanes > 1:
        with when(whole < length):
            yield whole, length - whole
