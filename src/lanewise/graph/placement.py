"""Lets a kernel write its result where a reshape or a concatenation would only copy it to."""

import math
from collections import Counter
from collections.abc import Iterator

from lanewise.core.extents import Sizes
from lanewise.graph import nodes
from lanewise.graph.nodes import Node
from lanewise.graph.trace import Program
from lanewise.schedules.operands import View
from lanewise.schedules.plan import Plan

_SHORTEST_RUN = 16  # A thinner part of a concatenation is quicker to make dense, and then move.


def homes(
    program: Program, plan: Plan, sizes: Sizes, outputs: dict[Node, View]
) -> dict[Node, View]:
    """The memory for those nodes whose values would end up there anyway, given the outputs'."""
    uses = Counter([*program.outputs, *(x for node in program.nodes for x in node.inputs)])
    found = dict(outputs)
    for node in reversed(program.nodes):
        if isinstance(node, nodes.Concatenate) and node not in (*found, *program.outputs):
            found[node] = plan.temporary(sizes.of(node.shape), node.dtype)
        if node in found:
            for source, view in _sources(node, found[node], sizes):
                if view is not None and uses[source] == 1:
                    found[source] = view
    return found


def _sources(node: Node, home: View, sizes: Sizes) -> Iterator[tuple[Node, View | None]]:
    """The inputs whose elements `node` takes unchanged, and where in `home` it puts them."""
    if isinstance(node, nodes.Map) and not node.epilogue.steps:
        source = node.extras[node.epilogue.result]
        yield source, home if sizes.of(source.shape) == home.shape else None
    elif isinstance(node, nodes.Rearrange) and node.how == "reshaped":
        yield node.operands[0], home.reshaped(sizes.of(node.operands[0].shape))
    elif isinstance(node, nodes.Concatenate):
        start = 0
        for source in node.operands:
            shape = sizes.of(source.shape)
            if math.prod(shape[node.axis :]) >= _SHORTEST_RUN:
                yield source, home.cropped(node.axis, start, shape[node.axis])
            start += shape[node.axis]
