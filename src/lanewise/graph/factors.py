"""What is true of symbolic extents in every call, found without adding a condition to the trace."""

import operator
from collections import Counter
from collections.abc import Sequence
from typing import Any

from lanewise.core.extents import Extent
from lanewise.core.shapes import Shape

Factors = tuple[int, Counter[int]]
"""A number, times powers of the extents that have these slots."""


def factors(*extents: Any) -> Factors:
    """Those of the product of `extents`."""
    number, powers = 1, Counter[int]()
    for extent in extents:
        own = _factors(extent) if isinstance(extent, Extent) else (extent, Counter())
        number, powers = number * own[0], powers + own[1]
    return number, powers


def _factors(extent: Extent) -> Factors:
    if extent.symbols.is_pinned(extent):
        return extent.example, Counter()
    if (origin := extent.symbols.origin(extent)) is not None:
        operation, a, b = origin
        if operation is operator.mul:
            return factors(a, b)
        if operation is operator.floordiv and _divides(below := factors(b), above := factors(a)):
            return above[0] // below[0], above[1] - below[1]
    return 1, Counter([extent.slot])


def _divides(a: Factors, b: Factors) -> bool:
    return a[0] != 0 and b[0] % a[0] == 0 and a[1] <= b[1]


def is_one(extent: Any) -> bool:
    return isinstance(extent, int) and extent == 1


def is_same(a: Sequence[Any], b: Sequence[Any]) -> bool:
    """Whether two shapes are equal whatever the sizes."""
    return len(a) == len(b) and all(m is n or factors(m) == factors(n) for m, n in zip(a, b))


def regrouping(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The runs of old axes that a reshape turns into runs of new ones. Axes of 1 are left out."""
    olds, news = ([i for i, n in enumerate(shape) if not is_one(n)] for shape in (old, new))
    runs = []
    while olds and news:
        i = j = 1
        while (a := factors(*(old[k] for k in olds[:i]))) != (
            b := factors(*(new[k] for k in news[:j]))
        ):
            if (i, j) == (len(olds), len(news)):
                break
            if j == len(news) or (i < len(olds) and _divides(a, b)):
                i += 1
            else:
                j += 1
        runs.append((olds[:i], news[:j]))
        olds, news = olds[i:], news[j:]
    return [*runs, (olds, news)] if olds or news else runs
