"""From the kernel language to running code. Each back end is imported when it is first used."""

import os
import threading

from lanewise.backends.exiting import PATIENCE_SECONDS, after_exit_handlers
from lanewise.backends.interface import Backend
from lanewise.core.errors import require_choice
from lanewise.core.extras import needs_extra

DEVICES = ("cpu", "opencl")

_opened: dict[str, Backend] = {}

compiler_lock = threading.RLock()
"""Held while anything is traced, compiled or bound. llvmlite lets one thread into LLVM anyway."""


def backend_for(device: str) -> Backend:
    require_choice("device", device, DEVICES)
    if device not in _opened:
        with compiler_lock:
            if device not in _opened:
                _opened[device] = _open(device)
    return _opened[device]


def _open(device: str) -> Backend:
    if device == "cpu":
        from lanewise.backends.cpu.backend import Cpu

        return Cpu()
    with needs_extra("opencl", "the opencl device"):
        from lanewise.backends.opencl.backend import OpenCl
    return OpenCl()


def synchronize(device: str = "cpu") -> None:
    """Wait for everything that has been enqueued on `device`."""
    backend_for(device).synchronize()


# A child must not inherit the lock, or LLVM's, from a thread that it does not have.
os.register_at_fork(
    before=compiler_lock.acquire,
    after_in_parent=compiler_lock.release,
    after_in_child=compiler_lock.release,
)
# A daemon thread must not be inside a compiler when that is destroyed.
after_exit_handlers(lambda: compiler_lock.acquire(timeout=PATIENCE_SECONDS))
