"""Launches as the words of a command list. `entry`, `pool` and `bands` read them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.backends.cpu import bands, entry, pool
from lanewise.backends.interface import ARENA, WEIGHTS, Address, Launch, Repeat

# Handing tasks to a spinning worker and hearing back takes under 1 µs.
_PARALLEL_NANOSECONDS = 3000
# Beside such launches, a shorter one finds its data in all the cores' caches, and is shared too.
_SHARED_NANOSECONDS = 1000
# Other Python threads gain nothing from a shorter release than this.
_GIL_NANOSECONDS = 2000

_OWN_BASES = {ARENA: entry.ARENA_BASE, WEIGHTS: entry.ABSOLUTE_BASE}


class Code(NamedTuple):
    address: int
    """In an export, the kernel's number."""
    owner: Any
    """What keeps the code loaded."""


def words(launches: Sequence[Launch], arena_bytes: int, threaded: bool) -> list[int]:
    return [getattr(x, "address", x) for x in _record(launches, arena_bytes, threaded)]


def _record(launches: Sequence[Launch], arena_bytes: int, threaded: bool) -> list[Any]:
    """With each kernel's code in place of its address, which it may not have yet."""
    times = [x.nanoseconds if threaded and x.tasks > 1 else 0 for x in launches]
    is_busy = max(times, default=0) > _PARALLEL_NANOSECONDS
    parallel = [is_busy and time > _SHARED_NANOSECONDS for time in times]
    releases_gil = sum(launch.nanoseconds for launch in launches) > _GIL_NANOSECONDS
    record = [len(launches), arena_bytes, any(parallel), releases_gil]
    for launch, is_parallel in zip(launches, parallel):
        arguments = [word for argument in launch.arguments for word in _words(argument)]
        length = pool.ARGUMENTS + len(arguments)
        record += [launch.code, launch.tasks, is_parallel, length, *arguments]
    return record


def _words(argument: Address | int) -> tuple[int, ...]:
    if not isinstance(argument, Address):
        return (argument,)
    base, offset = argument
    if isinstance(base, np.ndarray):
        return entry.ABSOLUTE_BASE, base.ctypes.data + offset
    return _OWN_BASES.get(base, entry.FIRST_BASE + base), offset


def fit_bands(parts: Sequence[Repeat]) -> bool:
    return all(
        x.arena_bytes <= bands.SCRATCH_BYTES and len(x.arrays) <= bands.MOST_ARRAYS for x in parts
    )


def of_bands(code: Code, parts: Sequence[Repeat], arena: Address) -> Launch:
    """The launch of `code`, which is the kernel of `bands`, that runs `parts`."""
    counts = [math.prod(x.grid) for x in parts]
    arguments: list[Any] = [arena]
    for (launches, arena_bytes, grid, arrays), count in zip(parts, counts):
        moving = [word for address, steps in arrays for word in (address, *steps)]
        own = [len(grid), *grid, len(arrays), *moving, *_record(launches, arena_bytes, False)]
        arguments += count, 2 + len(own) + len(arrays), *own  # An address takes two words.
    nanoseconds = sum(n * x.nanoseconds for n, part in zip(counts, parts) for x in part.launches)
    return Launch(code, arguments, sum(counts), nanoseconds)
