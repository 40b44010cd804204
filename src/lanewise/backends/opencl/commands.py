"""Launches as the words of a command list, which `entry` enqueues in one native call."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lanewise.backends.interface import ARENA, Address, Launch
from lanewise.backends.opencl import entry
from lanewise.backends.opencl.kernel import Kernel
from lanewise.backends.opencl.memory import Memory, Pool
from lanewise.backends.opencl.queue import Queue


class Code(NamedTuple):
    program: Any
    name: str
    group_size: int


class _Command(NamedTuple):
    """A launch with a kernel of its own, which keeps its numbers and its constants."""

    kernel: Kernel
    items: int
    group_size: int
    open_arguments: list[tuple[int, int]]
    """The position and the base of each buffer that belongs to a call."""

    @staticmethod
    def of(queue: Queue, launch: Launch) -> "_Command":
        code, open_arguments = launch.code, []
        kernel = Kernel(queue, code.program, code.name)
        bases = [x.base for x in launch.arguments if isinstance(x, Address)]
        for position, base in enumerate(bases):
            if isinstance(base, Memory):
                kernel.set_buffer(position, base.block.buffer)
            else:
                own = entry.ARENA_BASE if base == ARENA else entry.FIRST_BASE + base
                open_arguments.append((position, own))
        numbers = [x.offset if isinstance(x, Address) else x for x in launch.arguments]
        kernel.set_numbers(len(bases), numbers)
        return _Command(kernel, launch.tasks * code.group_size, code.group_size, open_arguments)

    def words(self) -> list[int]:
        pairs = [word for pair in self.open_arguments for word in pair]
        return [self.kernel.handle, self.items, self.group_size, len(self.open_arguments), *pairs]


class CommandList:
    def __init__(
        self, queue: Queue, pool: Pool, launches: Sequence[Launch], arena_bytes: int
    ) -> None:
        self._queue, self._new_arena = queue, pool.source(arena_bytes)
        with queue.using("preparing kernels"):
            self._commands = [_Command.of(queue, launch) for launch in launches]
        record = np.array([word for x in self._commands for word in x.words()], np.int64)
        has_arena = any(b == entry.ARENA_BASE for x in self._commands for _, b in x.open_arguments)
        own = (
            record,
            self._new_arena if has_arena else None,
            partial(queue.recover, "running kernels"),
            (self._commands, launches),  # These keep the kernels and the constants alive.
        )
        self.native = pool.library.builtin("enqueue", own)

    def __call__(self, memories: Sequence[Any]) -> None:
        self.native(*memories)

    def timed(self, memories: Sequence[Any]) -> list[float]:
        bases, events = [self._new_arena(), *memories], []
        with self._queue.using("timing kernels") as usual:
            usual.finish()
            for kernel, items, group_size, open_arguments in self._commands:
                for position, base in open_arguments:
                    kernel.set_buffer(position, bases[base].block.buffer)
                events.append(kernel.timed(items, group_size))
            self._queue.timing.finish()
            return [(event.profile.end - event.profile.start) * 1e-9 for event in events]
