"""Lets Python's signal handlers run during a long command list, so that Ctrl-C ends it.

Each task of such a list goes through `run_watched`. Shorter lists pay nothing.
"""

from collections.abc import Sequence

from lanewise.backends.cpu import pool
from lanewise.backends.cpu.commands import Code
from lanewise.backends.interface import Launch
from lanewise.core.dtypes import i32, i64
from lanewise.lang import Pointer, parameter, when
from lanewise.lang.ir import GLOBAL, VOID
from lanewise.lang.system import atomic_load, atomic_swap, call

_LONG_NANOSECONDS = 50_000_000
# Looking needs the GIL, for which a busy Python thread makes us wait 5 ms.
_NANOSECONDS_BETWEEN_LOOKS = 200_000_000


def watched(launches: Sequence[Launch], watcher: int) -> Sequence[Launch]:
    """The launches, made interruptible if they are long. `watcher` is `run_watched`'s address."""
    if sum(x.nanoseconds for x in launches) < _LONG_NANOSECONDS:
        return launches
    return [
        x._replace(code=Code(watcher, x.code), arguments=[x.code.address, *x.arguments])
        for x in launches
    ]


def run_watched() -> None:
    """A kernel whose words are another's address and arguments.

    Once a handler has raised, it skips the rest of that call's tasks, on all threads.
    """
    words, bases = (Pointer(parameter(GLOBAL), GLOBAL) for _ in range(2))
    task, scratch, state = parameter(i64), parameter(GLOBAL), pool.state()
    with when(atomic_load(pool.interrupted()) != bases.number()):
        call(words[0], VOID, words + 1, bases, task, scratch)
        with when(call("PyThread_get_thread_ident", i64) == state[pool.MAIN_THREAD]):
            with when(pool.now() > state[pool.NEXT_LOOK]):
                held = call("PyGILState_Ensure", i32)
                with when(call("PyErr_CheckSignals", i32) != 0):
                    atomic_swap(pool.interrupted(), bases.number())
                call("PyGILState_Release", VOID, held)
                state[pool.NEXT_LOOK] = pool.now() + _NANOSECONDS_BETWEEN_LOOKS
