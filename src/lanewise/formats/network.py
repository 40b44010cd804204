"""A model as every format's reader gives it: steps that pass values on by name."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lanewise.core.dtypes import DType, i64
from lanewise.core.errors import Error
from lanewise.core.info import TensorInfo

ABSENT = ""
"""The name of an optional input or output that is left out."""


@dataclass(frozen=True, eq=False)
class Step:
    """One operator of the file."""

    title: str
    """What errors call it."""
    inputs: Sequence[str]
    outputs: Sequence[str]
    convert: Callable[..., Any]
    """Calls Lanewise's operators on the traced inputs, and returns the output or a list of them."""
    by_value: frozenset[int] = frozenset()
    """The inputs that it needs as NumPy arrays, such as a shape. Extents in them stay symbolic."""
    on_host: Callable[..., Any] | None = None
    """The same in NumPy, for arithmetic on shapes."""
    reads_shape: bool = False
    """Whether it needs no more than its input's shape, and gives a NumPy array."""
    picks: bool = False
    """Whether it only picks elements of its first input, which leaves extents as they are."""
    varies: bool = False
    """Whether the size of an output depends on data."""


@dataclass
class Network:
    inputs: dict[str, TensorInfo]
    outputs: dict[str, TensorInfo | None]
    """As far as the file describes them."""
    constants: dict[str, Any]
    """Arrays, or quantized tensors."""
    steps: list[Step]
    """Each after those that make its inputs."""
    unsupported: list[str] = field(default_factory=list)
    """Everything that keeps it from running, each named once."""
    defaults: dict[str, TensorInfo] = field(default_factory=dict)
    """The constants that a caller may replace."""
    index_type: DType = i64
    """The type of its shapes."""

    def needed_steps(self, wanted: Iterable[str], is_given: Callable[[str], bool]) -> list[Step]:
        """The steps that lead from given values to the `wanted` ones."""
        names, found = set(wanted), []
        for step in reversed(self.steps):
            if any(x in names and x != ABSENT and not is_given(x) for x in step.outputs):
                found.append(step)
                names.update(step.inputs)
        return found[::-1]

    def check_order(self) -> None:
        known = {ABSENT, *self.inputs, *self.constants}
        for step in self.steps:
            if missing := [x for x in step.inputs if x not in known]:
                raise Error(f"{step.title} reads {missing[0]!r}, which nothing before it makes")
            if again := [x for x in step.outputs if x in known and x != ABSENT]:
                raise Error(f"{step.title} makes {again[0]!r}, which exists already")
            known.update(step.outputs)
        if missing := [x for x in self.outputs if x not in known or x == ABSENT]:
            raise Error(f"nothing makes the output {missing[0]!r}")
