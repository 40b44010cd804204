"""A device's buffers. Making and freeing one costs as much as 15 launches, so they are pooled.

The queue runs in order, so a buffer can serve the next result as soon as no tensor refers to it.
"""

import gc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from lanewise.backends import backend_for
from lanewise.backends.cpu.native import Library
from lanewise.backends.cpu.targets import host_target
from lanewise.backends.opencl import entry
from lanewise.backends.opencl.queue import Queue
from lanewise.backends.opencl.transfers import Transfers
from lanewise.core.errors import OutOfMemoryError
from lanewise.core.tensor import Tensor

_SMALLEST_BYTES, _NEGLIGIBLE_BYTES = 256, 64 << 10
_IDLE_SHARE = 8  # Idle buffers take at most this part of the device's memory.


def rounded(size: int) -> int:
    """There are eight sizes between one power of two and the next."""
    step = max(1 << size.bit_length() >> 4, _SMALLEST_BYTES)
    return max(-(-size // step), 1) * step


class Block(NamedTuple):
    """`entry` reads the first three fields."""

    handle: int
    size: int
    idle: list["Block"]
    """Where it waits for its next use."""
    buffer: Any
    pool: "Pool"


class Memory(entry.Lease):
    """What all views of a tensor share. Only `Pool.source` makes these."""

    __slots__ = ()
    device = "opencl"
    block: Block

    @property
    def another(self) -> Callable[[], "Memory"]:
        return self.block.pool.source(self.block.size)

    @staticmethod
    def uploaded(array: NDArray[Any]) -> Tensor:
        return backend_for("opencl").upload(array)

    def head(self, size: int) -> "Memory":
        if self.block.size <= _NEGLIGIBLE_BYTES:
            return self
        shorter = self.block.pool.source(size)()
        self.block.pool.transfers.copy(shorter.block.buffer, self.block.buffer, size)
        return shorter

    def read(self, start: int, stop: int) -> NDArray[np.uint8]:
        return self.block.pool.transfers.read(self.block.buffer, start, stop)


class Pool:
    def __init__(self, queue: Queue) -> None:
        self._queue, self._state = queue, queue.state
        self._largest: int = queue.device.max_mem_alloc_size
        self.transfers = Transfers(queue)
        self.library = Library(
            host_target(),
            (entry.enqueue, entry.take, entry.give_back, entry.discard),
            {"lanewise_memory": Memory, "lanewise_none": None, "lanewise_words": self._state},
            {"lanewise_device": self._state.ctypes.data},
        )
        self._state[entry.GIVE_BACK] = self.library.address("give_back")
        self._state[entry.MOST_IDLE_BYTES] = queue.device.global_mem_size // _IDLE_SHARE
        self._discard = self.library.builtin("discard")
        self._sources: dict[int, Callable[[], Memory]] = {}
        self._idle: dict[int, list[Block]] = {}
        """By size. Those of which one more was needed most recently come last."""
        queue.make_room = self._empty

    @property
    def idle_bytes(self) -> int:
        return int(self._state[entry.IDLE_BYTES])

    def source(self, size: int) -> Callable[[], Memory]:
        """A builtin that returns memory of at least `size` bytes each time that it is called."""
        if size > self._largest:
            raise OutOfMemoryError(
                f"an array or the scratch memory of a call needs {size} bytes, and the largest "
                f"buffer of {self._queue.device.name} has {self._largest}; work on smaller parts, "
                "or use the cpu device"
            )
        size = min(rounded(size), self._largest)
        if size not in self._sources:
            idle: list[Block] = []
            take = self.library.builtin("take", (idle, partial(self._new_block, size, idle)))
            self._sources.setdefault(size, take)
        return self._sources[size]

    def _new_block(self, size: int, idle: list[Block]) -> Block:
        self._idle.pop(size, None)
        self._idle[size] = idle
        if (room := self._state[entry.MOST_IDLE_BYTES] - size) >= 0:
            self._shrink(room)  # So that the new block can come back.
        flags = cl.mem_flags.READ_WRITE
        buffer = self._queue.persistently(
            f"allocating {size} bytes", lambda _: cl.Buffer(self._queue.context, flags, size)
        )
        return Block(buffer.int_ptr, size, idle, buffer, self)

    def _shrink(self, most_bytes: int) -> None:
        for idle in list(self._idle.values()):
            while idle and self.idle_bytes > most_bytes:
                self._discard(idle)

    def _empty(self) -> bool:
        gc.collect()
        had_some = self.idle_bytes > 0
        self._shrink(0)
        return had_some
