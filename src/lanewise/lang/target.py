"""What a processor can do. Schedules ask this, never what the processor is called."""

from dataclasses import dataclass

from lanewise.core.dtypes import DType


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    instructions: frozenset[str]
    """The operations of `lang.portable` that the back end lowers itself, and some abilities.

    "mask8" to "mask64": loads and stores of the first lanes alone. "by_lane": a product may take
    one factor from any lane of a register. "widening": products of int16 are added to int32 in one
    instruction. "interleaved": loads and stores can take up to four channels apart or together.
    """
    vector_bytes: int = 0
    registers: int = 0
    group_size: int = 1
    """Work-items in a group: a power of two, and 1 on a CPU, where a group is a task."""
    local_bytes: int = 0
    """What a GPU's group may have."""
    units: int = 1
    """A GPU's compute units, each of which runs several groups."""

    @property
    def is_gpu(self) -> bool:
        return self.vector_bytes == 0

    @property
    def group_sizes(self) -> list[int]:
        """Those that are worth trying, the largest first."""
        return [self.group_size >> n for n in range(3) if self.group_size >> n >= 32 or not n]

    def can_mask(self, dtype: DType) -> bool:
        return f"mask{dtype.bits}" in self.instructions

    def lanes(self, dtype: DType) -> int:
        return max(self.vector_bytes // dtype.itemsize, 1)
