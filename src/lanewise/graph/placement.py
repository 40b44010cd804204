"""Lets a kernel write its result where a reshape or a concatenation would only copy it to."""

import math
from collections import Counter
from collections.abc import Iterator

from lanewise.core.extents import Sizes
from lanewise.graph import nodes
from lanewise.graph.nodes import Node
from lanewise.graph.pipelines import Pipeline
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
    elif isinstance(node, nodes.Rearrange) and _keeps_order(node, sizes):
        yield node.operands[0], home.reshaped(sizes.of(node.operands[0].shape))
    elif isinstance(node, nodes.Rearrange) and node.how == "permuted":
        if isinstance(source := node.operands[0], Pipeline):  # It can write channels as planes.
            axes = node.arguments[0]
            yield source, home.permuted(sorted(range(len(axes)), key=axes.__getitem__))
    elif isinstance(node, nodes.Concatenate):
        start = 0
        for source in node.operands:
            shape = sizes.of(source.shape)
            if math.prod(shape[node.axis :]) >= _SHORTEST_RUN:
                yield source, home.cropped(node.axis, start, shape[node.axis])
            start += shape[node.axis]


def _keeps_order(node: nodes.Rearrange, sizes: Sizes) -> bool:
    """Whether a view has all of its operand's elements, in their order."""
    if node.how != "picked":
        return node.how == "reshaped"
    is_whole = math.prod(sizes.of(node.shape)) == math.prod(sizes.of(node.operands[0].shape))
    return is_whole and all(pick.step >= 0 for pick in sizes.of(node.arguments[0]))
