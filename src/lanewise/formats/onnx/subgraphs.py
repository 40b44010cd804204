"""The graphs inside Loop and Scan, which may read any name of the graphs around them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from lanewise.formats.converter import Unsupported
from lanewise.formats.evaluation import Evaluator
from lanewise.formats.network import ABSENT, Network, Step
from lanewise.formats.segments import data_values, wanted_by_value
from lanewise.formats.values import pinned
from lanewise.graph.array import Array


class Body(Protocol):
    """What a converter gets for a graph: a function from its inputs to its outputs."""

    def __call__(self, *inputs: Any) -> list[Array]: ...


class Subgraph:
    def __init__(
        self, network: Network, parameters: list[str], results: list[str], is_loop: bool
    ) -> None:
        """The inputs of `network` are all the names of data that it can see."""
        if is_loop:  # Its first result says whether to go on, and must be known while tracing.
            decided = f"{results[0]} (known)"
            last = Step("its condition", results[:1], [decided], pinned, frozenset({0}))
            network = replace(network, steps=[*network.steps, last])
            results = [decided, *results[1:]]
        own, read = {ABSENT, *parameters, *network.constants}, []
        for step in network.steps:
            read += [x for x in step.inputs if x not in own]
            own.update(step.outputs)
        self._captured = list(dict.fromkeys(read + [x for x in results if x not in own]))
        data = data_values(network)
        self._by_value = wanted_by_value(network, data)
        # A segment cannot end inside a step.
        if self._by_value & data & own or any(step.varies for step in network.steps):
            raise Unsupported("a size or a condition that depends on data of its own")
        self._steps, self._parameters, self._results = network.steps, parameters, results
        self._evaluator = Evaluator(network)

    def _traced(self, outer: Mapping[str, Any], *inputs: Any) -> list[Array]:
        values = {**outer, **dict(zip(self._parameters, inputs, strict=True))}
        return self._evaluator(self._steps, values, {}, self._results)

    def within(self, step: Step) -> Step:
        """The step that also reads what this graph captures, and gives it to its converter."""
        count = len(step.inputs)

        def convert(*given: Any) -> Any:
            outer = dict(zip(self._captured, given[count:]))
            return step.convert(*given[:count], body=partial(self._traced, outer))

        wanted = {i for i, x in enumerate(self._captured, count) if x in self._by_value}
        inputs = [*step.inputs, *self._captured]
        return replace(step, inputs=inputs, convert=convert, by_value=step.by_value | wanted)
