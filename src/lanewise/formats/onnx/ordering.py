"""Puts a graph's nodes in order.

ONNX asks for that of every file, but its common tools do not keep to it: the float16 converters
leave an input's Cast at the end. ONNX Runtime sorts the nodes, so such files are everywhere.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from typing import Any


def in_order(graph: Any) -> list[Any]:
    """Each node after those that make its inputs, and otherwise where the file has it."""
    nodes = list(graph.node)
    makers = {name: i for i, node in enumerate(nodes) for name in node.output if name}
    awaited = [{makers[x] for x in names_read(node) if x in makers} for node in nodes]
    readers: list[list[int]] = [[] for _ in nodes]
    for i, own in enumerate(awaited):
        for maker in own:
            readers[maker].append(i)
    ready, order = [i for i, own in enumerate(awaited) if not own], []
    while ready:
        order.append(maker := heappop(ready))
        for i in readers[maker]:
            awaited[i].remove(maker)
            if not awaited[i]:
                heappush(ready, i)
    in_cycles = [i for i, own in enumerate(awaited) if own]  # `check_order` will name one.
    return [nodes[i] for i in order + in_cycles]


def names_read(node: Any) -> Iterator[str]:
    """Its inputs, and what its graphs take from around them."""
    yield from node.input
    for graph in (x.g for x in node.attribute if x.HasField("g")):
        own = {x.name for x in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        yield from (x for inner in graph.node for x in names_read(inner) if x not in own)
        yield from (x.name for x in graph.output if x.name not in own)


def all_nodes(graph: Any) -> Iterator[tuple[Any, Any]]:
    """Every node at any depth, with its graph."""
    for node in graph.node:
        yield graph, node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)
