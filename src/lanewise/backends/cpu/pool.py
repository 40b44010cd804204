"""The thread pool, as generated code.

The caller posts a job on one cache line, which all workers watch. Each thread has an even range of
its tasks, the caller too, so equal jobs keep each thread's data in its own cache. A thread that has
waited a little for the next job takes from the others' ranges, so a slow or sleeping worker delays
nobody. Until then no line has two writers, which keeps a job's cost level as threads are added.

Tasks are numbered on from job to job. A thread that still holds an old job finds all of its
numbers taken, so nothing has to be reset or waited for.
"""

import sys
import time
from typing import Any

from lanewise.backends.cpu.threads import MOST_THREADS
from lanewise.core.dtypes import i32, i64
from lanewise.lang import (
    Index,
    Pointer,
    Value,
    Variable,
    at_least,
    at_most,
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
from lanewise.lang.system import (
    atomic_add,
    atomic_load,
    atomic_replace,
    atomic_store,
    atomic_swap,
    call,
    pause,
    symbol,
)

# The shared state, in int64 words. What different threads write lies on different cache lines.
LINE = 16
THREADS, BUSY, SPARE_ARENA = 0, 1, 2
# For `interrupts`. They seldom change.
MAIN_THREAD, NEXT_LOOK, _INTERRUPTED = range(LINE // 2, LINE // 2 + 3)
IS_CROWDED = LINE // 2 + 3  # Whether there are more threads than processors.
# The job. Its opening is one word: the number of its first task, and below that, its team's size.
_END, _OPENING, _COMMAND, _BASES = range(LINE, LINE + 4)
_TEAM_BITS = MOST_THREADS.bit_length()
# A thread's seat: the next task of its range; how many it has ever done; and what seldom changes.
_NEXT, _DONE = 0, LINE
_ASLEEP, LOCK, SCRATCH, _WAKER_CPU = range(2 * LINE, 2 * LINE + 4)
_SEATS, _SEAT_WORDS = 2 * LINE, 3 * LINE
STATE_WORDS = _SEATS + MOST_THREADS * _SEAT_WORDS

# A command: these words, then the kernel's arguments.
CODE, TASKS, IS_PARALLEL, LENGTH, ARGUMENTS = range(5)

# Waking a thread costs about as much as a whole small job, so workers outwait the gaps between
# calls from Python. Sixteen of them spend 8 ms of processor time before they sleep.
_SPIN_NANOSECONDS = 500_000
_SPINS_BETWEEN_LOOKS, _SPINS_BEFORE_YIELDING = 256, 1 << 18
# For each thread of the team. Helping moves data to the wrong core for the next job too, and among
# many threads one is always a little late.
_SPINS_BEFORE_HELPING, _SPINS_BEFORE_TAKING_ALL = 12, 64
_CAN_MOVE, _MASK_WORDS = sys.platform == "linux", 16


def state() -> Pointer:
    return symbol("lanewise_state", i64)


def interrupted() -> Pointer:
    """Holds the bases of the call in which a signal handler has raised, or 0."""
    return state() + _INTERRUPTED


def seat_offset(thread: Any) -> Any:
    return _SEATS + thread * _SEAT_WORDS


def _seat(thread: Index) -> Pointer:
    offset: Index = seat_offset(thread)
    return state() + offset


def run_task(command: Pointer, bases: Value, task: Value, me: Index = 0) -> None:
    """Only `bands` takes the last argument: a worker's own scratch memory, or null."""
    scratch = _seat(me).to(GLOBAL)[SCRATCH]
    call(command.to(GLOBAL)[CODE], VOID, command + ARGUMENTS, bases, task, scratch)


class _Job:
    """The posted job, as thread `me` sees it. If another is being posted, it has no tasks."""

    def __init__(self, me: Index) -> None:
        self.me, self.end = me, atomic_load(state() + _END)
        opening = atomic_load(state() + _OPENING)
        self._first, self.team = opening >> _TEAM_BITS, opening & (1 << _TEAM_BITS) - 1
        self.includes_me = (self.team > me) & (self.end > self._first)

    def start(self) -> None:
        """Wake two more of the team, as each of them will, and work on the thread's own range."""
        for other in loop(2 * self.me + 1, at_most(2 * self.me + 3, self.team)):
            _wake(_seat(other))
        self._take_from(self.me, 0)

    def help(self, spins: Value) -> None:
        """Take the others' tasks, if so many spins mean that it is time to.

        At first each keeps its last one: it is about to take it, and has the data in its cache.
        """
        is_early = spins == self.team * _SPINS_BEFORE_HELPING
        with when(self.includes_me & (is_early | (spins == self.team * _SPINS_BEFORE_TAKING_ALL))):
            for turn in loop(self.me + 1, self.me + self.team):
                other = select(turn < self.team, turn, turn - self.team)
                self._take_from(other, select(is_early, 1, 0))

    def _take_from(self, thread: Index, spared: Index) -> None:
        """The job cannot end, or change, until the tasks that are claimed here count as done."""
        tasks, seat, done = self.end - self._first, _seat(thread), Variable(0)
        start, stop = (self._first + tasks * (thread + i) // self.team for i in (0, 1))
        with forever():
            seen = atomic_load(seat + _NEXT)
            task = at_least(seen, start)
            leave(task + spared >= stop)
            with when(atomic_replace(seat + _NEXT, seen, task + 1)):
                command, bases = (state().to(GLOBAL)[word] for word in (_COMMAND, _BASES))
                run_task(Pointer(command, i64), bases, task - self._first, self.me)
                done.value += 1
        with when(done.value > 0):
            atomic_add(_seat(self.me) + _DONE, done.value)


def now() -> Value:
    moment = private(i64, 2)
    call("clock_gettime", i32, constant(time.CLOCK_MONOTONIC, i32), moment)
    return moment[0] * 1_000_000_000 + moment[1]


def _relax(spins: Variable, job: _Job) -> Value:
    """Wait a moment. Now and then it says that it is time to look at the clock.

    Yielding hands a whole time slice to any busy process, which doubles the slowdown beside one.
    So a thread yields only if the pool outnumbers the processors, or it has waited very long.
    """
    pause()
    spins.value += 1
    job.help(spins.value)
    is_due: Value = spins.value % _SPINS_BETWEEN_LOOKS == 0
    with when(is_due):
        with when((state()[IS_CROWDED] != 0) | (spins.value > _SPINS_BEFORE_YIELDING)):
            call("sched_yield", i32)
    return is_due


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


def _sleep(seat: Pointer, last: _Job) -> None:
    """Wait on the seat's lock, unless a job has come since the `last`."""
    atomic_swap(seat + _ASLEEP, 1)
    # Whoever clears the flag decides: a waker that does so also releases the lock.
    is_woken = Variable(0)
    with when(atomic_load(state() + _END) != last.end):
        is_woken.value = atomic_swap(seat + _ASLEEP, 0)
    with when(is_woken.value == 0):
        call("PyThread_acquire_lock", i32, seat.to(GLOBAL)[LOCK], constant(1, i32))
        if _CAN_MOVE:
            _move_off(seat[_WAKER_CPU])


def _wake(seat: Pointer) -> None:
    with when(atomic_load(seat + _ASLEEP) == 1), when(atomic_swap(seat + _ASLEEP, 0) == 1):
        if _CAN_MOVE:
            seat[_WAKER_CPU] = _cpu()
        call("PyThread_release_lock", VOID, seat.to(GLOBAL)[LOCK])
        call("sched_yield", i32)  # If it has woken on this processor, let it move at once.


def worker() -> None:
    """The life of worker `me`: work, spin for a while, sleep on its lock."""
    me = parameter(i64)
    spins, deadline = Variable(0), Variable(0)
    with forever():
        job = _Job(me)
        with when(job.includes_me):  # Jobs that are not its own do not keep it awake.
            job.start()
            spins.value = 0
        with forever():
            leave(atomic_load(state() + _END) != job.end)
            with when(_relax(spins, job)):
                moment = now()
                with when(spins.value == _SPINS_BETWEEN_LOOKS):
                    deadline.value = moment + _SPIN_NANOSECONDS
                with when(moment > deadline.value):
                    _sleep(_seat(me), job)
                    spins.value = 0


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
    first, all_done = state()[_END], _done_by(team) + tasks
    state().to(GLOBAL)[_COMMAND], state().to(GLOBAL)[_BASES] = command.address, bases
    atomic_store(state() + _OPENING, first << _TEAM_BITS | team)
    atomic_swap(state() + _END, first + tasks)
    job, spins = _Job(0), Variable(0)
    job.start()
    with forever():
        leave(_done_by(team) == all_done)
        _relax(spins, job)


def _done_by(team: Value) -> Value:
    total = Variable(0)
    for thread in loop(team):
        total.value += atomic_load(_seat(thread) + _DONE)
    return total.value
