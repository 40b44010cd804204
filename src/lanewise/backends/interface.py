"""What a back end offers. It runs generated code, and knows no operator."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from lanewise.core.dtypes import DType
from lanewise.core.shapes import Shape
from lanewise.core.tensor import Tensor
from lanewise.lang import Function, Target

ARENA = -1
"""The base of a run's scratch memory."""
WEIGHTS = -2
"""The base of an export's constants."""
MOST_RESULTS = 64
"""Calls with more outputs than this take no native shortcut."""


class Generator(NamedTuple):
    """A kernel that is yet to be generated, which a back end may not need to do."""

    name: str
    generate: Callable[[], Function]
    structure: Any = None
    """All that `generate` depends on beside the target, if that is known."""


class Address(NamedTuple):
    base: Any
    """The position of a memory among a run's arguments, `ARENA`, `WEIGHTS`, or a memory."""
    offset: int
    """In bytes."""


class Launch(NamedTuple):
    code: Any
    """What `Backend.compile` returned."""
    arguments: Sequence[Address | int]
    tasks: int
    nanoseconds: float
    """A rough time on one CPU core, which says whether threads would pay."""
    name: str = ""
    label: Any = None
    """What it works for. Only profiles read this and the name."""


class Repeat(NamedTuple):
    """Launches that run one after the other, for each index of a grid."""

    launches: Sequence[Launch]
    arena_bytes: int
    grid: Sequence[int]
    arrays: Sequence[tuple[Address, Sequence[int]]]
    """Their arguments, each with its steps in bytes along the grid."""


Executable = Callable[[Sequence[Any]], None]
"""Runs a list of launches on the memories of some tensors."""
Timed = Callable[[Sequence[Any]], list[float]]
"""The same, and returns the seconds that each launch took."""


class Backend(Protocol):
    name: str
    target: Target

    @property
    def identity(self) -> str:
        """What identical machines have in common, and tuning files are keyed by."""

    @property
    def threads(self) -> int:
        """How many of a CPU's threads share a launch."""

    def compile(self, kernel: Generator) -> Any:
        """Compile a kernel whose parameters are addresses and int64 words, now or when needed."""

    def finish_compiling(self) -> None:
        """Compile all that `compile` has put off. Together they can use several cores."""

    def link(self, launches: Sequence[Launch], arena_bytes: int, threaded: bool) -> Executable:
        """Unless `threaded`, a CPU runs the launches on the calling thread alone."""

    def timed(self, launches: Sequence[Launch], arena_bytes: int) -> Timed: ...

    def repeated(self, parts: Sequence[Repeat], arena: Address) -> Launch | None:
        """One launch with a task for each index of each part's grid, or None if it cannot.

        `arena` is that of the tasks on the calling thread.
        """

    def for_constants(self) -> "Backend":
        """What computes its constants: itself, unless it only records launches."""

    def empty(self, shape: Shape, dtype: DType) -> Tensor: ...

    def upload(self, array: NDArray[Any]) -> Tensor: ...

    def synchronize(self) -> None: ...


def show(code: str) -> None:
    """Print generated code, if the user has asked to see it."""
    if os.environ.get("LANEWISE_DEBUG", "0") not in ("", "0"):
        sys.stderr.write(f"{code}\n")
