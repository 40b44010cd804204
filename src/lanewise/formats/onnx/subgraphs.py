"""The graphs inside Loop and Scan, which may read any name of the graphs around them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from lanewise.formats import limits
from lanewise.formats.converter import Unsupported
from lanewise.formats.evaluation import Evaluator
from lanewise.formats.network import ABSENT, Network, Step
from lanewise.formats.segments import data_values, wanted_by_value
from lanewise.formats.values import known, pinned, traced
from lanewise.graph.array import Array


class Body(Protocol):
    """What a converter gets for a graph: a function from its inputs to its outputs."""

    def __call__(self, *inputs: Any) -> list[Array]: ...


class Subgraph:
    def __init__(
        self, network: Network, parameters: list[str], results: list[str], fixed: set[int] | None
    ) -> None:
        """The inputs of `network` are all the names of data that it can see.

        A Loop gives `fixed`: the places of those parameters that are no data in the first round.
        """
        self._counters: set[int] = set()
        if fixed is not None:
            network, self._counters = _with_counters(network, parameters, results, fixed)
            # A parameter's next value is the result one place before. That of the second says
            # whether to go on. It must be known while tracing, and so must the counters.
            results = list(results)
            for i in sorted({1, *self._counters}):
                name, results[i - 1] = results[i - 1], f"result {i - 1} (known)"
                last = Step("its condition", [name], [results[i - 1]], pinned, frozenset({0}))
                network = replace(network, steps=[*network.steps, last])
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
        limits.tally().add_nodes(len(self._steps) or 1)
        values = {**outer, **dict(zip(self._parameters, inputs, strict=True))}
        made = self._evaluator(self._steps, values, {}, self._results)
        for i in self._counters:
            made[i - 1] = _typed_like(known(made[i - 1]), inputs[i])
        return made

    def within(self, step: Step) -> Step:
        """The step that also reads what this graph captures, and gives it to its converter.

        It reads a counter's first value twice, since a number on the host may have no type.
        """
        count, counters = len(step.inputs), sorted(self._counters)
        inputs = [*step.inputs, *self._captured, *(step.inputs[i] for i in counters)]
        end = count + len(self._captured)

        def convert(*given: Any) -> Any:
            own, outer = list(given[:count]), dict(zip(self._captured, given[count:]))
            for i, number in zip(counters, given[end:]):
                own[i] = _typed_like(number, own[i])
            return step.convert(*own, body=partial(self._traced, outer))

        wanted = {i for i, x in enumerate(self._captured, count) if x in self._by_value}
        by_value = step.by_value.union(wanted, range(end, len(inputs)))
        return replace(step, inputs=inputs, convert=convert, by_value=by_value)


def _typed_like(number: Any, like: Array) -> Array:
    return traced(pinned(number).astype(like.dtype.dtype), like.dtype)


def _with_counters(
    network: Network, parameters: list[str], results: list[str], fixed: set[int]
) -> tuple[Network, set[int]]:
    """The places of the carried values that steer a loop without ever depending on data, and the
    network in which they are no data."""

    def without(places: set[int]) -> Network:
        names = {parameters[i] for i in places}
        return replace(network, inputs={k: x for k, x in network.inputs.items() if k not in names})

    while True:
        data = data_values(without(fixed))
        if not (tainted := {i for i in fixed if results[i - 1] in data}):
            break
        fixed = fixed - tainted
    counters: set[int] = set()
    while True:
        wanted = wanted_by_value(network, data, (results[i - 1] for i in {1, *counters}))
        if (found := {i for i in fixed if parameters[i] in wanted}) == counters:
            return without(counters), counters
        counters = found
