"""Lets calls that have been made once, on any device, run again without Python."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.backends.cpu import memory
from lanewise.backends.cpu.native import METH_VARARGS_AND_KEYWORDS
from lanewise.backends.cpu.runtime import Runtime
from lanewise.core.tensor import Tensor

_MOST_SHORTCUTS = 512


class Shortcuts:
    """The calls that one function has seen. `entry.enter` says what is kept of each."""

    def __init__(self, runtime: Runtime, fallback: Callable[..., Any]) -> None:
        self._runtime = runtime
        self._known: dict[Any, Any] = {}
        own = self._known, fallback
        self.entry = runtime.library.builtin("enter", own, METH_VARARGS_AND_KEYWORDS)

    def remember(
        self,
        call: tuple[tuple[Any, ...], dict[str, Any]],
        executable: Any,
        given: Sequence[Any],
        outputs: Sequence[Any] | None,
        arrange: Callable[[tuple[Any, ...]], Any] | None,
    ) -> None:
        """`given` are the arrays and Tensors that `executable` takes from `call`.

        `outputs` are what the call made, or None if the last of `given` is its output. Unless a
        single one is the result, `arrange` makes that from them.
        """
        self._runtime.admit_thread()
        description = self._runtime.describe(*call)
        if description is None:
            return
        key, *found = description
        identities = list(map(id, found))
        if set(identities) == set(map(id, given)):  # Else one was converted, or is an option.
            order = np.array([identities.index(id(item)) for item in given], np.int64)
            if key not in self._known and len(self._known) >= _MOST_SHORTCUTS:
                del self._known[next(iter(self._known))]
            recipes = None if outputs is None else tuple(map(_recipe, outputs))
            self._known[key] = executable.native, order, recipes, arrange, (executable, *call[1])


def _recipe(output: Any) -> tuple[Any, ...]:
    """How `entry` makes another output like this one."""
    like = None
    if isinstance(output, Tensor):
        like = Tensor(output)
        like.memory = None
    if output.device == "cpu":
        allocate = memory.recycler(output.shape, output.dtype)
    else:
        allocate = output.memory.another
    return allocate, output.dtype, np.array(output.shape, np.int64), like
