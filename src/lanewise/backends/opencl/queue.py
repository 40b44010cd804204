"""A device's one in-order queue, and what becomes of the driver's errors."""

import ctypes
import importlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl

from lanewise.backends.cpu.native import python_api
from lanewise.backends.exiting import PATIENCE_SECONDS, after_exit_handlers
from lanewise.backends.opencl import entry
from lanewise.core.errors import Error, OutOfMemoryError

T = TypeVar("T")

_STATUS = cl.status_code
_SHORTAGES = (
    _STATUS.MEM_OBJECT_ALLOCATION_FAILURE,
    _STATUS.OUT_OF_RESOURCES,
    _STATUS.OUT_OF_HOST_MEMORY,
)


def driver_function(name: str) -> Any:
    """Searching from pyopencl's own module finds the loader that it is linked to."""
    return ctypes.CDLL(importlib.import_module("pyopencl._cl").__file__)[name]


def _address(name: str) -> int:
    return ctypes.cast(driver_function(name), ctypes.c_void_p).value or 0


class Queue:
    def __init__(self, device: Any) -> None:
        self.device = device
        try:
            self.context = cl.Context([device])
            self._queue = cl.CommandQueue(self.context)
        except cl.Error as error:
            raise Error(
                f"{device.name} cannot be opened ({error}); check that its driver works, and that "
                "other programs have left it some memory"
            ) from error
        self.make_room: Callable[[], bool] = lambda: False
        """Frees what memory it can, and says whether there was any."""
        self.state = state = np.zeros(entry.STATE_WORDS, np.int64)
        state[entry.QUEUE] = self._queue.int_ptr
        state[entry.LOCK] = python_api("PyThread_allocate_lock", ctypes.c_void_p)()
        state[entry.SET_ARGUMENT] = _address("clSetKernelArg")
        state[entry.ENQUEUE] = _address("clEnqueueNDRangeKernel")
        os.register_at_fork(after_in_child=lambda: state.put(entry.QUEUE, 0))
        self._is_exiting = False
        self._activities: list[str] = []
        """What threads are doing in pyopencl now. They need no lock to change a list."""
        after_exit_handlers(self._close)

    def _close(self) -> None:
        """Let all work end before Python does.

        A driver's threads crash if its libraries are destroyed under them, and pyopencl aborts if
        Python stops a daemon thread inside it.
        """
        if not self.state[entry.QUEUE]:
            return
        self._is_exiting, self.state[entry.QUEUE] = True, 0
        lock = ctypes.c_void_p(int(self.state[entry.LOCK]))
        without_gil = ctypes.CDLL(None)
        without_gil.PyThread_acquire_lock(lock, 1)  # Waits for a list that is being enqueued.
        without_gil.PyThread_release_lock(lock)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._activities and time.monotonic() < deadline:
            time.sleep(0.001)
        with suppress(cl.Error):
            self._queue.finish()

    @cached_property
    def timing(self) -> Any:
        """A second queue, since one that keeps times is slower."""
        properties = cl.command_queue_properties.PROFILING_ENABLE
        return cl.CommandQueue(self.context, properties=properties)

    @contextmanager
    def using(self, activity: str) -> Iterator[Any]:
        """Lend pyopencl's queue, and say what was going on if the driver fails."""
        self._activities.append(activity)
        try:
            self._require_open()
            yield self._queue
        except cl.Error as error:
            if error.code in _SHORTAGES:
                self.make_room()
            raise self._explained(activity, error.code, str(error)) from error
        finally:
            self._activities.remove(activity)

    def persistently(self, activity: str, action: Callable[[Any], T]) -> T:
        """Like `using`, for an action on the queue that may be repeated once there is room.

        Waiting is no such action: it may be reporting work that has been lost.
        """
        with self.using(activity) as queue:
            while True:
                try:
                    return action(queue)
                except cl.Error as error:
                    self.recover(activity, error.code)

    def recover(self, activity: str, status: int) -> None:
        """Raise the error for a status, unless it is a lack of memory and some could be freed."""
        self._require_open()
        if status not in _SHORTAGES or not self.make_room():
            raise self._explained(activity, status, _STATUS.to_string(status, "status %d"))
        self.finish()  # A buffer is only freed after the work that uses it.

    def finish(self) -> None:
        with self.using("finishing its work") as queue:
            queue.finish()

    def _require_open(self) -> None:
        if self._is_exiting:
            raise SystemExit  # This ends a daemon thread quietly.
        if not self.state[entry.QUEUE]:
            raise Error("OpenCL does not survive a fork; start the process with 'spawn'")

    def _explained(self, activity: str, status: int, detail: str) -> Error:
        name = self.device.name
        if status in _SHORTAGES:
            return OutOfMemoryError(
                f"{name} ran out of memory while {activity} ({detail}); delete tensors that you no "
                "longer need, work on smaller parts, or use the cpu device"
            )
        if status == _STATUS.INVALID_WORK_GROUP_SIZE:
            detail += "; a kernel has more work-items than its registers allow; use the cpu device"
        return Error(f"{name} failed while {activity}: {detail}")
