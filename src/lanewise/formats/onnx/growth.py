"""Refuses a model that would be too large with its functions spelt out, before any is."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from lanewise.formats import limits


class _Size(NamedTuple):
    nodes: int = 0
    graphs: int = 0
    nbytes: int = 0
    """Of what calls copy."""
    holes: int = 0
    """Attributes that the caller of a function fills, perhaps with a whole graph."""
    depth: int = 0

    def plus(self, other: "_Size", times: int = 1) -> "_Size":
        nodes, graphs, nbytes, holes = (a + times * b for a, b in zip(self[:4], other[:4]))
        return _Size(nodes, graphs, nbytes, holes, max(self.depth, other.depth))


def require_modest_growth(model: Any) -> None:
    size = _Measure(model).of_nodes(model.graph.node, 0)
    limits.require_at_most(size.graphs, limits.MOST_SUBGRAPHS, "subgraphs")
    tally = limits.Tally()
    tally.allow_for_file(sum(x.ByteSize() for x in model.functions))
    tally.add_bytes(size.nbytes)


class _Measure:
    """`level` is how deep the walk is, which ends it in a function that calls itself."""

    def __init__(self, model: Any) -> None:
        self._functions = {_key(x.domain, x.name, x.overload): x for x in model.functions}
        if len(self._functions) < len(model.functions):
            raise ValueError("two functions have one name")
        self._bodies: dict[tuple[str, ...], tuple[_Size, list[_Size]]] = {}

    def of_nodes(self, nodes: Iterable[Any], level: int) -> _Size:
        limits.require_shallow(level)
        total = _Size()
        for node in nodes:
            total = total.plus(self._of_node(node, level))
            limits.require_few_nodes(total.nodes)
        limits.require_shallow(level + total.depth)
        return total

    def _of_node(self, node: Any, level: int) -> _Size:
        if (key := _key(node.domain, node.op_type, node.overload)) in self._functions:
            return self._of_call(node, key, level)
        total = _Size(nodes=1)
        for attribute in node.attribute:
            if attribute.ref_attr_name or attribute.HasField("g") or attribute.graphs:
                total = total.plus(self._of_attribute(attribute, level))
        return total

    def _of_attribute(self, attribute: Any, level: int) -> _Size:
        total = _Size(holes=int(bool(attribute.ref_attr_name)))
        for graph in [attribute.g] * attribute.HasField("g") + list(attribute.graphs):
            inner = self.of_nodes(graph.node, level + 1)
            total = total.plus(inner._replace(graphs=inner.graphs + 1, depth=inner.depth + 1))
        return total

    def _of_argument(self, attribute: Any, level: int) -> _Size:
        return self._of_attribute(attribute, level).plus(_Size(nbytes=attribute.ByteSize()))

    def _of_call(self, node: Any, key: tuple[str, ...], level: int) -> _Size:
        if key not in self._bodies:
            function = self._functions[key]
            own = _Size(nodes=1, nbytes=function.ByteSize())
            defaults = [self._of_argument(x, level + 1) for x in function.attribute_proto]
            self._bodies[key] = own.plus(self.of_nodes(function.node, level + 1)), defaults
        body, defaults = self._bodies[key]
        arguments = [self._of_argument(x, level) for x in node.attribute]
        largest = _Size(*map(max, zip(_Size(), *defaults, *arguments)))
        filled = body._replace(holes=0).plus(largest, times=body.holes)
        return filled._replace(depth=1 + body.depth + largest.depth)


def _key(domain: str, *name: str) -> tuple[str, ...]:
    return "" if domain == "ai.onnx" else domain, *name
