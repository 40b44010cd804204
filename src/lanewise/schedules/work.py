"""How long a launch takes, roughly, and so how to cut it into tasks."""

import math
from collections.abc import Sequence

from lanewise.schedules.axes import ceil_div
from lanewise.schedules.operands import Operand

# One Zen 5 core, with its data in the second-level cache.
_BYTES_PER_NS = 100
_OPERATIONS_PER_NS = 150
_CACHE_BYTES = 36 << 20  # A little over its last level.
# Claiming and starting a task takes about 20 ns. Beyond this many, more even out nothing.
_SHORTEST_TASK_NS, _MOST_TASKS = 1000, 256


def estimate(elements: int, operands: Sequence[Operand], operations: int = 0) -> float:
    """Nanoseconds to move the operands and do `operations` on each element."""
    moved = sum(operand.nbytes for operand in operands)
    return moved / _BYTES_PER_NS + elements * operations / _OPERATIONS_PER_NS


def outgrows_cache(operands: Sequence[Operand]) -> bool:
    """Whether the first operand, an output, is better written past the cache."""
    return operands[0].nbytes > _CACHE_BYTES / 4 and sum(x.nbytes for x in operands) > _CACHE_BYTES


def task_count(ns: float) -> int:
    """A power of two, which the usual numbers of threads share evenly."""
    return min(1 << int(ns / _SHORTEST_TASK_NS / 2).bit_length(), _MOST_TASKS)


def split_rows(shape: Sequence[int], ns: float, step: int = 64) -> tuple[int, tuple[int, int]]:
    """The number of CPU tasks for a shape, and the rows and columns (by `step`) of each."""
    rows, parts = math.prod(shape[:-1]), task_count(ns)
    height, width = (
        ceil_div(rows, parts),
        ceil_div(ceil_div(shape[-1], ceil_div(parts, rows)), step) * step,
    )
    return ceil_div(rows, height) * ceil_div(shape[-1], width), (height, width)
