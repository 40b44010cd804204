"""Compilers and kernels need a deep stack. A thread that lacks one hands such work to another."""

import ctypes
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from lanewise.core.errors import Error

T = TypeVar("T")

_NEEDED_BYTES, _AMPLE_BYTES = 1 << 20, 8 << 20
_libc = ctypes.CDLL(None)
_libc.pthread_self.restype = ctypes.c_void_p


class _Stack(threading.local):
    def __init__(self) -> None:
        self.is_deep = _own_size() >= _NEEDED_BYTES


def _own_size() -> int:
    me = ctypes.c_void_p(_libc.pthread_self())
    if sys.platform == "darwin":
        _libc.pthread_get_stacksize_np.restype = ctypes.c_size_t
        return int(_libc.pthread_get_stacksize_np(me))
    attributes, size = (ctypes.c_int64 * 16)(), ctypes.c_size_t()
    if _libc.pthread_getattr_np(me, attributes) != 0:
        return _AMPLE_BYTES  # Only the main thread has no answer, where there is no /proc.
    _libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
    _libc.pthread_attr_destroy(attributes)
    return size.value


own = _Stack()


def start_thread(name: str, work: Callable[..., Any], *args: Any) -> None:
    """Start a daemon thread with a deep stack, whatever size the program has set for its own."""
    usual = threading.stack_size(_AMPLE_BYTES)
    try:
        threading.Thread(target=work, args=args, name=name, daemon=True).start()
    except RuntimeError as error:
        raise Error(f"a thread with a stack of {_AMPLE_BYTES} bytes is needed: {error}") from error
    finally:
        if usual != _AMPLE_BYTES:  # Else another thread is here too, and will restore it.
            threading.stack_size(usual)


def on_deep_stack(work: Callable[..., T], *args: Any) -> T:
    return work(*args) if own.is_deep else in_background(work, *args)()


def in_background(work: Callable[..., T], *args: Any) -> Callable[[], T]:
    """Start `work` on a thread with a deep stack, and return what waits for its result."""
    from concurrent.futures import Future  # It is slow to import, and seldom needed.

    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work(*args))
        except BaseException as error:
            outcome.set_exception(error)

    start_thread("lanewise-deep", attempt)
    return outcome.result
