"""Lets native work end before the process takes away the libraries that it runs in."""

import atexit
from collections.abc import Callable

PATIENCE_SECONDS = 10
"""How long an exit waits for a daemon thread."""


def after_exit_handlers(action: Callable[[], object]) -> None:
    """Run `action` after every `atexit` handler, since those may still use us or wait for threads.

    Python drops the handlers once it has called them all, and then stops daemon threads.
    """
    atexit.register(_Last(action).arm)


class _Last:
    def __init__(self, action: Callable[[], object]) -> None:
        self._action, self._is_exiting = action, False

    def arm(self) -> None:
        self._is_exiting = True

    def __del__(self) -> None:
        if self._is_exiting:  # multiprocessing drops the handlers in a new child too.
            self._action()
