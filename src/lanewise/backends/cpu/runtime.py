"""Loads the generated runtime into the process, and starts its threads."""

import ctypes
import os
import sys
import threading
from typing import Any

import numpy as np

from lanewise.backends import stacks
from lanewise.backends.cpu import bands, entry, interrupts, objects, pool, threads
from lanewise.backends.cpu.memory import aligned_bytes
from lanewise.backends.cpu.native import Library, python_api
from lanewise.backends.cpu.targets import CpuTarget
from lanewise.core import dtypes
from lanewise.core.border import BorderSize
from lanewise.core.errors import Error
from lanewise.core.quantization import Quantization
from lanewise.core.tensor import Tensor
from lanewise.core.window import Window

# Types whose equal instances mean the same to every operator, and cannot change.
_VALUE_TYPES = frozenset(
    [int, str, type, type(...), dtypes.DType, Quantization, BorderSize, Window]
    + [type(dtype.dtype) for dtype in dtypes.ALL if dtype is not dtypes.bf16]
    + [dtype.dtype.type for dtype in dtypes.ALL if dtype.is_integer]
)


class Runtime:
    def __init__(self, target: CpuTarget) -> None:
        if "t" in sys.abiflags:  # The generated builtins read objects under the GIL's protection.
            raise Error("this Python is a free-threaded build; Lanewise needs the usual one")
        self._state = aligned_bytes(8 * pool.STATE_WORDS).view(np.int64)
        self._reset(threading.main_thread().ident or 0)
        # A key of thread-local storage, which is set in the threads that may take shortcuts.
        self._deep = python_api("PyThread_tss_alloc", ctypes.c_void_p)()
        python_api("PyThread_tss_create", None, ctypes.c_void_p)(self._deep)
        self._set_key = python_api("PyThread_tss_set", None, ctypes.c_void_p, ctypes.c_void_p)
        known = {
            "lanewise_arena": aligned_bytes,
            "lanewise_ndarray": np.ndarray,
            "lanewise_none": None,
            "lanewise_start": self._start_workers,
            "lanewise_tensor": Tensor,
            "lanewise_values": _VALUE_TYPES,
        }
        addresses = {
            "PyArray_NewFromDescr": objects.numpy_function(94),
            "lanewise_deep": self._deep,
            "lanewise_state": self._state.ctypes.data,
        }
        kernels = bands.run_band, interrupts.run_watched
        generators = entry.run, entry.describe, entry.enter, pool.worker, *kernels
        self.library = Library(target, generators, known, addresses)
        self.run, self.describe = self.library.builtin("run"), self.library.builtin("describe")
        self.run_band, self.run_watched = (self.library.address(x.__name__) for x in kernels)
        threads.on_change.append(self._recount)
        os.register_at_fork(after_in_child=lambda: self._reset(threading.get_ident()))

    def admit_thread(self) -> None:
        """Let this thread take shortcuts, if kernels can run on its own stack."""
        self._set_key(self._deep, int(stacks.own.is_deep))

    def _reset(self, main_thread: int) -> None:
        """Begin with no workers, as a forked child must too."""
        self._state[:] = 0
        self._state[pool.MAIN_THREAD] = main_thread
        self._threads = 1
        self._scratch: dict[int, Any] = {}
        self._starting = threading.Lock()

    def _recount(self) -> None:
        with self._starting:
            self._state[pool.THREADS] = 0

    def _start_workers(self) -> None:
        """Called by the first job that wants the pool, and again after its size is changed."""
        work = ctypes.CFUNCTYPE(None, ctypes.c_int64)(self.library.address("worker"))
        with self._starting:
            wanted = threads.get_num_threads()
            for me in range(self._threads, wanted):
                lock = python_api("PyThread_allocate_lock", ctypes.c_void_p)()
                python_api("PyThread_acquire_lock", None, ctypes.c_void_p, ctypes.c_int)(lock, 0)
                self._scratch[me] = aligned_bytes(bands.SCRATCH_BYTES)
                seat = self._state[pool.seat_offset(me) :]
                seat[pool.LOCK], seat[pool.SCRATCH] = lock, self._scratch[me].ctypes.data
                self._threads = me + 1  # First, lest Ctrl-C lead to two workers in one seat.
                try:
                    stacks.start_thread(f"lanewise-{me}", work, me)
                except Error:  # The system allows no more, and fewer give the same results.
                    self._threads = me
                    break
            self._state[pool.IS_CROWDED] = wanted > threads.processors()
            self._state[pool.THREADS] = min(wanted, self._threads)
