"""How much a model may ask for. A small file could otherwise take all memory, or hours.

Each limit is checked before the work that it bounds, and lies well above what real models need.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from lanewise.core.errors import Error
from lanewise.core.extents import Extent

MOST_AXES = 16
MOST_NODES = 100_000
"""Once functions and composite operators are spelt out; and in all rounds of a trace's loops."""
MOST_DEPTH = 24
"""Of subgraphs and functions inside each other."""
MOST_SUBGRAPHS = 2000
MOST_SEGMENTS = 1000
MOST_ROUNDS = 4096
"""Of a Loop, a Scan, or an operator that is unrolled as they are."""
MOST_TENSOR_BYTES = 64 << 30
"""Of one tensor, whether the file declares it or an operator makes it."""
MOST_NUMBERS = 1 << 24
"""In one value that is worked out while tracing, such as a shape or a table of places."""
MOST_TAPS = 1 << 24
"""Of a window. Each takes time, even in the padding of a tiny image."""
SPARE_BYTES = 1 << 30
"""For all such values of a trace; and for what reading makes beyond `GROWTH` times the files."""
GROWTH = 4


class LimitError(Error):
    """A model is past a limit."""


def require_at_most(count: int, most: int, what: str) -> None:
    if count > most:
        raise LimitError(f"it takes over {most:,} {what}, which is Lanewise's limit")


def require_few_nodes(count: int) -> None:
    require_at_most(count, MOST_NODES, "nodes")


def require_few_rounds(count: int) -> None:
    require_at_most(example(count), MOST_ROUNDS, "rounds to unroll")


def require_shallow(depth: int) -> None:
    require_at_most(depth, MOST_DEPTH, "levels of nesting")


def require_few_numbers(*shape: Any) -> None:
    require_at_most(elements(shape), MOST_NUMBERS, "numbers in a value made while tracing")


def require_few_taps(size: Sequence[int]) -> None:
    require_at_most(elements(size), MOST_TAPS, "taps in a window")


def require_modest(shape: Sequence[Any], itemsize: int) -> None:
    require_at_most(len(shape), MOST_AXES, "axes in a tensor")
    require_at_most(elements(shape) * itemsize, MOST_TENSOR_BYTES, "bytes in a tensor")


def elements(shape: Sequence[Any]) -> int:
    """An empty or free axis counts as 1, so that it hides no other."""
    return math.prod(abs(int(example(n) or 1)) or 1 for n in shape)


def example(number: Any) -> Any:
    """An extent's value in this trace, without tying the trace to it."""
    return number.example if isinstance(number, Extent) else number


@dataclass
class Tally:
    """What one reading of a file, or one trace, has taken so far."""

    nodes: int = 0
    nbytes: int = 0

    def add_nodes(self, count: int) -> None:
        self.nodes += count
        require_few_nodes(self.nodes)

    def add_bytes(self, count: int) -> None:
        self.nbytes += max(count, 0)
        require_at_most(self.nbytes, SPARE_BYTES, "bytes beyond what its files hold")

    def allow_for_file(self, nbytes: int) -> None:
        self.nbytes -= GROWTH * nbytes


_tally: ContextVar[Tally] = ContextVar("tally")


def tally() -> Tally:
    """That of the `tallying` around the caller. Passes replay an operator's body outside any."""
    return _tally.get()


@contextmanager
def tallying() -> Iterator[None]:
    """An inner use adds to the outer one's tally."""
    token = _tally.set(_tally.get(Tally()))
    try:
        yield
    finally:
        _tally.reset(token)
