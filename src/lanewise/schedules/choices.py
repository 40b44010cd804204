"""Where a schedule has a choice, it names its problem and offers small records to choose from.

Only a record that is on offer can be chosen, so no tuning file can make a schedule invalid. If a
choice sets the order of a sum, its problem names the whole shape and nothing else: a window and
any number of threads then give the same bits.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

Record = TypeVar("Record", bound=NamedTuple)

Chooser = Callable[[Any, str, Any, Iterable[Any]], Any]
"""Picks a record, given what it works for, the problem, the default and the others."""


def by_default(label: Any, problem: str, default: Record, others: Iterable[Record]) -> Record:
    return default


def by_table(table: Mapping[str, str]) -> Chooser:
    """`table` has a written record for some problems."""

    def choose(label: Any, problem: str, default: Record, others: Iterable[Record]) -> Record:
        if (wanted := table.get(problem)) is None:
            return default
        return next((x for x in others if written(x) == wanted), default)

    return choose


def written(record: NamedTuple) -> str:
    """As tuning files have it, such as "rows=6 columns=64"."""
    return " ".join(f"{name}={spelled(x)}" for name, x in zip(record._fields, record))


def spelled(x: Any) -> str:
    """A shape is "2x3", and a flag is "yes" or "no"."""
    if isinstance(x, bool):
        return "yes" if x else "no"
    return "x".join(map(str, x)) if isinstance(x, tuple | list) else str(x)


def nearest_first(default: Record, others: Iterable[Record]) -> Iterator[Record]:
    """Those that differ from the default in the fewest fields come first."""
    yield from sorted(others, key=lambda x: sum(a != b for a, b in zip(x, default)))
