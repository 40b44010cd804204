"""Times two bindings in turns, so that a busy spell of the machine falls on both."""

import math
import time
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from lanewise.backends.interface import Backend
from lanewise.graph.nodes import Node
from lanewise.schedules.plan import Plan
from lanewise.tuning.workload import Binding

Times = NDArray[np.float64]

_TURN_SECONDS = 2e-3  # A shorter workload is run several times in each turn.
_MOST_RUNS = 7  # In a turn that times each launch.
_LONG_SECONDS = 0.05  # A longer run leaves nothing in the caches for the next.
_EMPTY_LAUNCHES = 32
_Z_99 = 2.33  # The normal distribution's 99th percentile.


class Stopwatch:
    """Times bindings of one workload, whole or by groups of nodes."""

    def __init__(self, backend: Backend, usual: Binding, groups: Mapping[Node, int]) -> None:
        self._groups, self._count = groups, len(set(groups.values()))
        usual.seconds(1)  # Some drivers finish compiling at the first launch.
        self._seconds = max(usual.seconds(2), 1e-7)
        self._runs = math.ceil(_TURN_SECONDS / self._seconds)
        self._warms = self._seconds < _LONG_SECONDS
        self._launch_seconds = _launch_seconds(backend)

    @property
    def turn_seconds(self) -> float:
        return (self._runs + self._warms) * self._seconds

    def by_group(self, binding: Binding) -> Times:
        """Each launch also pays what an empty one costs, which events leave out."""
        runs = min(self._runs, _MOST_RUNS) + self._warms
        samples = np.array([binding.launch_seconds() for _ in range(runs)][self._warms :])
        seconds = np.median(samples, axis=0) + self._launch_seconds
        groups = [self._groups.get(node, self._count) for node in binding.nodes]
        return np.bincount(groups, seconds, self._count + 1)[:-1].astype(np.float64)

    def whole(self, binding: Binding) -> Times:
        if self._warms:
            binding.seconds(1)
        return np.array([binding.seconds(self._runs)])


def race(
    measure: Callable[[Binding], Times], old: Binding, new: Binding, turns: int
) -> Iterator[tuple[Times, Times]]:
    """The times of both in each turn. They go first alternately."""
    for turn in range(turns):
        times = {x: measure(x) for x in ((new, old) if turn % 2 else (old, new))}
        yield times[old], times[new]


def wins(old: Times, new: Times, margin: float) -> NDArray[np.bool_]:
    """For each column, whether the median turn is quicker by `margin`, with 99% confidence.

    This is the sign test. The margin is for what turns cannot even out, such as where memory lies.
    """
    turns = len(old)
    quicker = np.count_nonzero(new < (1 - margin) * old, axis=0)
    return np.asarray(quicker >= (turns + 1) / 2 + _Z_99 * math.sqrt(turns) / 2)


def _launch_seconds(backend: Backend) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        run(())
        backend.synchronize()
        return time.perf_counter() - start

    plan = Plan(backend)
    for _ in range(_EMPTY_LAUNCHES):
        plan.launch(_nothing, tasks=1, ns=0)
    run = plan.link()
    return min(seconds() for _ in range(5)) / _EMPTY_LAUNCHES


def _nothing() -> None:
    pass
