"""How long a launch takes, roughly, and so how to cut it into tasks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.schedules.axes import ceil_div, round_up
from lanewise.schedules.operands import Operand
from lanewise.schedules.plan import Plan

# One Zen 5 core, with its data in the second-level cache.
_BYTES_PER_NS = 100
_OPERATIONS_PER_NS = 150
PRODUCTS_PER_NS = 100  # Of terms, in a contraction.
_FAR_BYTES_PER_NS = 16  # From another core or the last level, on Emerald Rapids.
_CACHE_BYTES = 36 << 20  # A little over its last level.
# Claiming and starting a task takes about 20 ns. Beyond this many, more even out nothing.
_SHORTEST_TASK_NS, _MOST_TASKS = 1000, 256


def estimate(elements: int, operands: Sequence[Operand], operations: int = 0) -> float:
    """Nanoseconds to move the operands and do `operations` on each element."""
    moved = sum(operand.nbytes for operand in operands)
    return moved / _BYTES_PER_NS + elements * operations / _OPERATIONS_PER_NS


def in_context(plan: Plan, ns: float) -> float:
    """The time of a launch that moves data, which is longer if that lies with other cores."""
    if not plan.is_spread:
        return ns
    return max(
        ns, min(ns * _BYTES_PER_NS / _FAR_BYTES_PER_NS, 1.5 * plan.threads * _SHORTEST_TASK_NS)
    )


def outgrows_cache(operands: Sequence[Operand]) -> bool:
    """Whether the first operand, an output, is better written past the cache."""
    return operands[0].nbytes > _CACHE_BYTES / 4 and sum(x.nbytes for x in operands) > _CACHE_BYTES


def task_count(ns: float) -> int:
    """A power of two, which the usual numbers of threads share evenly."""
    return min(1 << int(ns / _SHORTEST_TASK_NS / 2).bit_length(), _MOST_TASKS)


def split_rows(shape: Sequence[int], ns: float, step: int = 64) -> tuple[int, tuple[int, int]]:
    """The number of CPU tasks for a shape, and the rows and columns (by `step`) of each."""
    rows, parts = math.prod(shape[:-1]), task_count(ns)
    height = ceil_div(rows, parts)
    width = round_up(ceil_div(shape[-1], ceil_div(parts, rows)), step)
    return ceil_div(rows, height) * ceil_div(shape[-1], width), (height, width)


class Costs(NamedTuple):
    """Of a product, for the least part of its rows that a thread can have."""

    ns: float
    """To multiply that by one panel."""
    row_bytes: float
    panel_bytes: float


def cell(threads: int, rows: int, panels: int, costs: Costs) -> tuple[int, int]:
    """The rows and the panels of a product that each thread gets, for all to be done soonest.

    Threads with the same rows each fetch them from another core, and threads with the same panel
    each fetch that. So many threads get cells that are neither flat nor narrow.
    """

    def time(size: tuple[int, int]) -> float:
        tall, wide = size
        # A thread that has all the panels has mostly written those rows itself.
        fetched = tall * costs.row_bytes * (1 - wide / panels) + wide * costs.panel_bytes
        return tall * wide * costs.ns + fetched / _FAR_BYTES_PER_NS

    heights = (ceil_div(rows, parts) for parts in range(min(threads, rows), 0, -1))
    return min(((n, ceil_div(panels, threads // ceil_div(rows, n))) for n in heights), key=time)
