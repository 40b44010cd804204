"""Copies between arrays and a device's buffers.

Small ones go by way of pinned memory, which the device reads and writes by itself. For large ones
the copy to or from there takes longer than the driver's own staging does.
"""

import threading
from ctypes import c_size_t, c_uint32, c_void_p
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from lanewise.backends.cpu.memory import new_result
from lanewise.backends.opencl.queue import Queue, driver_function

_MOST_STAGED_BYTES, _OUTBOX_BYTES = 1 << 20, 8 << 20
_WRITING = "copying an array to it"
_EVENTS = c_uint32, c_void_p, c_void_p
_WRITE_PARAMETERS = c_void_p, c_void_p, c_uint32, c_size_t, c_size_t, c_void_p, *_EVENTS


class Transfers:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._writing, self._reading = threading.Lock(), threading.Lock()
        self._used = 0
        """The bytes of the outbox that the device may not have read yet."""
        self._writes = 0
        """How many have been enqueued from there."""
        # pyopencl's own would make an event, and wait for that when it is dropped.
        self._start_write = driver_function("clEnqueueWriteBuffer")
        self._start_write.argtypes = _WRITE_PARAMETERS

    @cached_property
    def _outbox(self) -> NDArray[np.uint8]:
        return self._pinned(_OUTBOX_BYTES)

    @cached_property
    def _inbox(self) -> NDArray[np.uint8]:
        return self._pinned(_MOST_STAGED_BYTES)

    def _pinned(self, size: int) -> NDArray[np.uint8]:
        def mapped(queue: Any) -> Any:
            buffer = cl.Buffer(self._queue.context, cl.mem_flags.ALLOC_HOST_PTR, size)
            access = cl.map_flags.READ | cl.map_flags.WRITE
            return cl.enqueue_map_buffer(queue, buffer, access, 0, (size,), np.uint8)[0]

        return np.asarray(self._queue.persistently("pinning memory", mapped))

    def write(self, buffer: Any, array: NDArray[Any]) -> None:
        """The caller may change `array` as soon as this returns. A small one waits for nothing."""
        size = array.nbytes
        if size > _MOST_STAGED_BYTES:
            content = array.ravel().view(np.uint8)
            self._queue.persistently(_WRITING, lambda q: cl.enqueue_copy(q, buffer, content))
            return
        with self._queue.using(_WRITING) as queue, self._writing:
            if self._used + size > _OUTBOX_BYTES:
                queue.finish()
                self._used = 0
            staged = np.ndarray(array.shape, array.dtype, self._outbox, self._used)
            staged[...] = array
            self._used += size + -size % 64
            arguments = queue.int_ptr, buffer.int_ptr, False, 0, size, staged.ctypes.data
            while status := self._start_write(*arguments, 0, None, None):
                self._queue.recover(_WRITING, status)
            self._writes += 1

    def copy(self, to: Any, source: Any, size: int) -> None:
        if size:
            self._queue.persistently(
                "copying a result", lambda q: cl.enqueue_copy(q, to, source, byte_count=size)
            )

    def read(self, buffer: Any, start: int, stop: int) -> NDArray[np.uint8]:
        size, earlier_writes = stop - start, self._writes
        with self._queue.using("reading a result") as queue:
            if size > _MOST_STAGED_BYTES:
                content = new_result((size,), np.dtype(np.uint8))
                cl.enqueue_copy(queue, content, buffer, src_offset=start)
            else:
                with self._reading:
                    staged = self._inbox[:size]
                    cl.enqueue_copy(queue, staged, buffer, src_offset=start)
                    content = staged.copy()
        with self._writing:
            if self._writes == earlier_writes:  # All are done, so the next can use warm memory.
                self._used = 0
        return content
