"""The thread pool, as generated code.

The caller gives each thread a range of tasks, and works on the first itself. A thread that runs
out takes tasks from the far end of the others' ranges, so a slow or sleeping worker delays nobody.
Equal jobs get equal ranges, which keeps each thread's data in its own cache.
"""

import sys
import time

from lanewise.backends.cpu.threads import MOST_THREADS
from lanewise.core.dtypes import i32, i64
from lanewise.lang import (
    Index,
    Pointer,
    Value,
    Variable,
    constant,
    convert,
    forever,
    leave,
    loop,
    parameter,
    private,
    select,
    when,
)
from lanewise.lang.ir import GLOBAL, VOID
from lanewise.lang.system import atomic_add, atomic_load, atomic_swap, call, pause, symbol

# The shared state, in int64 words. What different threads write lies on different cache lines.
LINE = 16
THREADS, BUSY, SPARE_ARENA = 0, 1, 2
_UNFINISHED = LINE
SEATS = 2 * LINE
STATE_WORDS = SEATS + MOST_THREADS * LINE
# A thread's seat. Its range is one word, (end << 32) | next, so that one atomic claims a task.
# The job is written beside it, and so arrives in the same cache miss.
_RANGE, _COMMAND, _BASES, _TEAM, _ASLEEP, LOCK, SCRATCH, _WAKER_CPU = range(8)

# A command: these words, then the kernel's arguments.
CODE, TASKS, IS_PARALLEL, LENGTH, ARGUMENTS = range(5)

# Waking a thread costs about as much as a whole small job, so workers outwait the gaps between
# calls from Python. Sixteen of them spend 8 ms of processor time before they sleep.
_SPIN_NANOSECONDS = 500_000
_SPINS_BETWEEN_YIELDS = 64
_CAN_MOVE, _MASK_WORDS = sys.platform == "linux", 16


def state() -> Pointer:
    return symbol("lanewise_state", i64)


def _seat(thread: Index) -> Pointer:
    return state() + (SEATS + thread * LINE)


def _has_tasks(word: Value, more_than: Index = 0) -> Value:
    return (word & 0xFFFFFFFF) + more_than < (word >> 32)


def run_task(command: Pointer, bases: Value, task: Value, me: Index = 0) -> None:
    """Only `bands` takes the last argument: a worker's own scratch memory, or null."""
    scratch = _seat(me).to(GLOBAL)[SCRATCH]
    call(command.to(GLOBAL)[CODE], VOID, command + ARGUMENTS, bases, task, scratch)


def _work(me: Index, spared: int = 1) -> None:
    """Run tasks until none is left. A job cannot end, or change, while one of them is claimed.

    The last `spared` tasks of another thread are left to it: it is about to take them, and their
    data is in its cache.
    """
    team = atomic_load(_seat(me) + _TEAM)
    for turn in loop(team):
        seat, done = _seat(select(me + turn < team, me + turn, me + turn - team)), Variable(0)
        with forever():
            leave(~_has_tasks(atomic_load(seat + _RANGE), select(turn == 0, 0, spared)))
            claimed = atomic_add(seat + _RANGE, select(turn == 0, 1, -1 << 32))
            leave(~_has_tasks(claimed))
            task = select(turn == 0, claimed & 0xFFFFFFFF, (claimed >> 32) - 1)
            run_task(Pointer(seat.to(GLOBAL)[_COMMAND], i64), seat.to(GLOBAL)[_BASES], task, me)
            done.value += 1
        with when(done.value > 0):
            leave(atomic_add(state() + _UNFINISHED, -done.value) == done.value)


def _now() -> Value:
    moment = private(i64, 2)
    call("clock_gettime", i32, constant(time.CLOCK_MONOTONIC, i32), moment)
    return moment[0] * 1_000_000_000 + moment[1]


def _relax(spins: Variable) -> Value:
    """Wait a moment, and now and then let other threads run. Says whether it did so."""
    pause()
    spins.value += 1
    yielded: Value = spins.value % _SPINS_BETWEEN_YIELDS == 0
    with when(yielded):
        call("sched_yield", i32)
    return yielded


def _cpu() -> Value:
    return convert(call("sched_getcpu", i32), i64)


def _move_off(cpu: Value) -> None:
    """Leave this processor if it is `cpu`, with the thread's affinity as it was.

    Linux now and then wakes a thread beside its waker, and takes 10 ms or more to part them.
    """
    mask, me, size = private(i64, _MASK_WORDS), constant(0, i32), 8 * _MASK_WORDS
    with when((_cpu() == cpu) & (cpu >= 0) & (cpu < 8 * size)):
        with when(call("sched_getaffinity", i32, me, size, mask) == 0):
            word = mask[cpu >> 6]
            for allowed in word & ~(constant(1, i64) << (cpu & 63)), word:
                mask[cpu >> 6] = allowed
                call("sched_setaffinity", i32, me, size, mask)


def worker() -> None:
    """The life of worker `me`: work, spin for a while, sleep on its lock."""
    me = parameter(i64)
    seat = _seat(me)
    with forever():
        _work(me)
        spins, deadline = Variable(0), _now() + _SPIN_NANOSECONDS
        with forever():
            leave(_has_tasks(atomic_load(seat + _RANGE)))
            with when(_relax(spins)), when(_now() > deadline):
                atomic_swap(seat + _ASLEEP, 1)
                # Whoever clears the flag decides: a caller that does so also releases the lock.
                with when(_has_tasks(atomic_load(seat + _RANGE))):
                    leave(atomic_swap(seat + _ASLEEP, 0) == 1)
                call("PyThread_acquire_lock", i32, seat.to(GLOBAL)[LOCK], constant(1, i32))
                if _CAN_MOVE:
                    _move_off(seat[_WAKER_CPU])
                leave()


def run_command(command: Pointer, bases: Value) -> None:
    """Run a command's tasks: on the pool if they are worth it and it is free, else right here."""
    tasks, threads, alone = command[TASKS], atomic_load(state() + THREADS), Variable(1)
    with when((command[IS_PARALLEL] != 0) & (threads > 1)):
        alone.value = atomic_swap(state() + BUSY, 1)
        with when(alone.value == 0):
            _share(command, bases, tasks, select(tasks < threads, tasks, threads))
            atomic_swap(state() + BUSY, 0)
    with when(alone.value != 0):
        for task in loop(tasks):
            run_task(command, bases, task)


def _share(command: Pointer, bases: Value, tasks: Value, team: Value) -> None:
    state()[_UNFINISHED] = tasks
    for back in loop(team):  # The caller's own seat comes last.
        thread = team - 1 - back
        seat = _seat(thread)
        seat.to(GLOBAL)[_COMMAND], seat.to(GLOBAL)[_BASES], seat[_TEAM] = (
            command.address,
            bases,
            team,
        )
        atomic_swap(seat + _RANGE, (tasks * (thread + 1) // team) << 32 | tasks * thread // team)
        with when(atomic_load(seat + _ASLEEP) == 1), when(atomic_swap(seat + _ASLEEP, 0) == 1):
            if _CAN_MOVE:
                seat[_WAKER_CPU] = _cpu()
            call("PyThread_release_lock", VOID, seat.to(GLOBAL)[LOCK])
            call("sched_yield", i32)  # If it has woken on this processor, let it move at once.
    _work(0)
    spins = Variable(0)
    with forever():
        leave(atomic_load(state() + _UNFINISHED) == 0)
        with when(_relax(spins)):
            _work(0, spared=0)
