"""What is tuned: configured kernels and their inputs, bound in any way that choices allow."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.backends import backend_for, compiler_lock
from lanewise.core.dtypes import as_dtype
from lanewise.core.errors import Error
from lanewise.core.tensor import Tensor
from lanewise.graph.binding import Arrangement, Watch, planned
from lanewise.graph.kernel import Kernel
from lanewise.graph.nodes import Node
from lanewise.schedules import tuning_file
from lanewise.schedules.choices import by_table, written
from lanewise.schedules.plan import Plan

Picks = Mapping[str, str]
"""A written record for some problems."""


class Question(NamedTuple):
    """A choice that a schedule has made."""

    answer: str
    default: str
    options: list[str]
    """The likeliest come first."""


class Unbuildable(Exception):
    """The device refuses the kernels of one node."""

    def __init__(self, node: Node) -> None:
        self.node = node


class OutOfTime(Exception):
    pass


class Workload:
    def __init__(self, calls: Sequence[tuple[Kernel, Sequence[Tensor]]]) -> None:
        self.calls, self.backend = calls, backend_for(calls[0][0].device)
        self.stored = dict(tuning_file.entries(self.backend))
        self.memories = [
            [x.memory for x in (*inputs, *self._outputs(kernel))] for kernel, inputs in calls
        ]
        self._options: dict[tuple[Node, str], list[str]] = {}
        known = [x.known.get(self.backend) for kernel, _ in calls for x in kernel.program.nodes]
        derived = [x.buffer.derived for x in known if x is not None]
        self._packed = [(forms, set(forms)) for forms in derived]

    def _outputs(self, kernel: Kernel) -> list[Tensor]:
        infos = kernel.program.infos(kernel.sizes)
        return [self.backend.empty(x.shape, as_dtype(x.dtype)) for x in infos]

    def plans(
        self, picks: Mapping[Node, Picks], deadline: float, watch: Watch
    ) -> tuple[list[Plan], dict[Node, dict[str, Question]]]:
        """A plan for each call, in which `picks` override the tuning file, and what was asked."""
        asked: dict[Node, dict[str, Question]] = defaultdict(dict)

        def choose(node: Node, problem: str, default: Any, others: Iterable[Any]) -> Any:
            if time.monotonic() > deadline:
                raise OutOfTime
            if (node, problem) not in self._options:
                others = list(others)
                self._options[node, problem] = [*dict.fromkeys(map(written, [default, *others]))]
            table = picks[node] if problem in picks.get(node, ()) else self.stored
            record = by_table(table)(node, problem, default, others)
            options = self._options[node, problem]
            asked[node][problem] = Question(written(record), options[0], options)
            return record

        with compiler_lock:
            plans = [Plan(self.backend, choose) for _ in self.calls]
            for plan, (kernel, inputs) in zip(plans, self.calls):
                where = Arrangement(tuple(x.layout for x in inputs))
                try:
                    planned(kernel.program, kernel.sizes, plan, where, watch)
                except Error as error:
                    raise Unbuildable(plan.label) from error
        return plans, asked

    def forget_packing(self) -> None:
        """Let go of weights that were packed for candidates. Plans that use them keep their own."""
        with compiler_lock:
            for forms, kept in self._packed:
                for key in forms.keys() - kept:
                    del forms[key]


class Binding:
    """A workload that is ready to be timed."""

    def __init__(self, workload: Workload, picks: Mapping[Node, Picks], deadline: float) -> None:
        computed: list[Node] = []
        plans, asked = workload.plans(picks, deadline, lambda _, node, __: computed.append(node))
        self.asked = {node: asked[node] for node in computed if node in asked}
        self._backend, self._memories = workload.backend, workload.memories
        self._timed, self._linked = [x.timed() for x in plans], [x.link() for x in plans]
        self.nodes: list[Node] = [x.label for launches, _ in self._timed for x in launches]
        """The node of each launch."""

    def launch_seconds(self) -> list[float]:
        """Run once. OpenCL is timed by its events."""
        return [x for (_, run), given in zip(self._timed, self._memories) for x in run(given)]

    def seconds(self, runs: int) -> float:
        """For one of so many runs in a row, by the clock."""
        start = time.perf_counter()
        for _ in range(runs):
            for run, memories in zip(self._linked, self._memories):
                run(memories)
        self._backend.synchronize()
        return (time.perf_counter() - start) / runs
