"""A kernel object, made by the driver directly. For its own, pyopencl reads a pickle from disk."""

import ctypes
import weakref
from ctypes import byref, c_int32, c_size_t, c_uint32, c_void_p
from typing import Any

import numpy as np
import pyopencl as cl

from lanewise.backends.opencl.queue import Queue, driver_function

_create, _release = driver_function("clCreateKernel"), driver_function("clReleaseKernel")
_create.restype = c_void_p
_set_argument = driver_function("clSetKernelArg")
_set_argument.argtypes = c_void_p, c_uint32, c_size_t, ctypes.c_char_p
_enqueue = driver_function("clEnqueueNDRangeKernel")
_PREPARING = "preparing kernels"


class Kernel:
    def __init__(self, queue: Queue, program: Any, name: str) -> None:
        self._queue, status = queue, c_int32()
        while not (handle := _create(c_void_p(program.int_ptr), name.encode(), byref(status))):
            queue.recover(_PREPARING, status.value)
        self.handle: int = handle
        weakref.finalize(self, _release, c_void_p(handle)).atexit = False

    def set_buffer(self, position: int, buffer: Any) -> None:
        self._set(position, bytes(c_void_p(buffer.int_ptr)))

    def set_numbers(self, position: int, numbers: list[int]) -> None:
        self._set(position, np.array(numbers or [0], np.int64).tobytes())

    def _set(self, position: int, value: bytes) -> None:
        while status := _set_argument(self.handle, position, len(value), value):
            self._queue.recover(_PREPARING, status)

    def timed(self, items: int, group_size: int) -> Any:
        """Launch it on the queue that keeps times, and return the event."""
        queue, event = c_void_p(self._queue.timing.int_ptr), c_void_p()
        grid = 1, None, byref(c_size_t(items)), byref(c_size_t(group_size))
        while status := _enqueue(queue, c_void_p(self.handle), *grid, 0, None, byref(event)):
            self._queue.recover("timing kernels", status)
        return cl.Event.from_int_ptr(event.value or 0, retain=False)
