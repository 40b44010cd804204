"""The graphs inside If, Loop and Scan, which may read any name of the graphs around them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from lanewise.formats.evaluation import Evaluator
from lanewise.formats.network import ABSENT, Network, Step
from lanewise.formats.onnx.tensors import Unsupported
from lanewise.formats.segments import data_values, wanted_by_value
from lanewise.formats.values import pinned
from lanewise.graph.array import Array


class Body(Protocol):
    """What a converter gets for a graph: a function from its inputs to its outputs."""

    def __call__(self, *inputs: Any) -> list[Array]: ...


class LoopBody(Body, Protocol):
    """Its first two inputs and its first output are known while tracing."""


class Subgraph:
    def __init__(
        self, network: Network, parameters: list[str], results: list[str], is_loop: bool
    ) -> None:
        """The inputs of `network` are all the names of data that it can see."""
        if is_loop:
            decided = f"{results[0]} (known)"
            last = Step("its condition", results[:1], [decided], pinned, frozenset({0}))
            network = replace(network, steps=[*network.steps, last])
            results = [decided, *results[1:]]
        own, read = {ABSENT, *parameters, *network.constants}, []
        for step in network.steps:
            read += [x for x in step.inputs if x not in own]
            own.update(step.outputs)
        self.captured = list(dict.fromkeys(read + [x for x in results if x not in own]))
        data = data_values(network)
        self.by_value = wanted_by_value(network, data)
        # A segment cannot end inside a step.
        if self.by_value & data & own or any(step.varies for step in network.steps):
            raise Unsupported("a size or a condition that depends on data of its own")
        self._steps, self._parameters, self._results = network.steps, parameters, results
        self._evaluator = Evaluator(network)

    def __call__(self, outer: Mapping[str, Any], *inputs: Any) -> list[Array]:
        values = {name: outer[name] for name in self.captured}
        values.update(zip(self._parameters, inputs, strict=True))
        return self._evaluator(self._steps, values, {}, self._results)


def with_subgraphs(step: Step, subgraphs: Mapping[str, Subgraph]) -> Step:
    """The step that also reads what its graphs capture, and gives them to its converter."""
    captured = list(dict.fromkeys(x for graph in subgraphs.values() for x in graph.captured))
    wanted = {x for graph in subgraphs.values() for x in graph.captured if x in graph.by_value}
    count = len(step.inputs)

    def convert(*given: Any) -> Any:
        outer = dict(zip(captured, given[count:]))
        bodies: dict[str, Callable[..., Any]] = {
            name: partial(graph, outer) for name, graph in subgraphs.items()
        }
        return step.convert(*given[:count], **bodies)

    by_value = step.by_value | {i for i, x in enumerate(captured, count) if x in wanted}
    return replace(step, inputs=[*step.inputs, *captured], convert=convert, by_value=by_value)
