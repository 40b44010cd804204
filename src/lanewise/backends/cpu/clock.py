"""Times each launch of a command list, by a kernel between them that reads the clock."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.backends.interface import Address, Backend, Generator, Launch, Timed
from lanewise.core.dtypes import i32
from lanewise.lang import building, constant, parameter
from lanewise.lang.ir import GLOBAL
from lanewise.lang.system import call


def timed(backend: Backend, launches: Sequence[Launch], arena_bytes: int) -> Timed:
    with building("read_clock", backend.target) as kernel:
        call("clock_gettime", i32, constant(time.CLOCK_MONOTONIC, i32), parameter(GLOBAL))
    code = backend.compile(Generator(kernel.name, lambda: kernel))
    moments = np.zeros((len(launches) + 1, 2), np.int64)  # Seconds and nanoseconds.
    first, *readings = (Launch(code, [Address(row, 0)], 1, 0) for row in moments)
    commands = [first, *(x for pair in zip(launches, readings) for x in pair)]
    executable = backend.link(commands, arena_bytes, True)

    def run(memories: Sequence[Any]) -> list[float]:
        executable(memories)
        return list(np.diff(moments, axis=0) @ [1, 1e-9])

    return run
