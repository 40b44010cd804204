"""Lets a kernel write its result where a reshape or a concatenation would only copy it to."""

import math
from collections import Counter
from collections.abc import Iterator

from lanewise.core.extents import Sizes
from lanewise.graph import nodes
from lanewise.graph.grouping.chains import Chain
from lanewise.graph.grouping.pipelines import Pipeline
from lanewise.graph.nodes import Node
from lanewise.graph.trace import Program
from lanewise.graph.views import is_view
from lanewise.schedules.operands import View
from lanewise.schedules.plan import Plan

_SHORTEST_RUN = 16  # A thinner part of a concatenation is quicker to make dense, and then move.


def homes(
    program: Program, plan: Plan, sizes: Sizes, outputs: dict[Node, View]
) -> dict[Node, View]:
    """The memory for those nodes whose values would end up there anyway, given the outputs'."""
    readers = (node for node in program.nodes if not isinstance(node, nodes.Further))
    uses = Counter([*program.outputs, *(x for node in readers for x in node.inputs)])
    found = dict(outputs)
    for node in reversed(program.nodes):
        would_copy = isinstance(node, nodes.Concatenate) or _merges_moved_rows(node, uses)
        if would_copy and node not in found and node not in program.outputs:
            found[node] = plan.temporary(sizes.of(node.shape), node.dtype)
        if node in found:
            for source, view in _sources(node, found[node], sizes):
                # Other readers find a part's rows whole, only further apart.
                is_part = isinstance(node, nodes.Concatenate) and isinstance(source, nodes.Computed)
                is_free = uses[source] == 1 or (is_part and source not in program.outputs)
                if view is not None and is_free:
                    found.setdefault(source, view)
    return found


def _sources(node: Node, home: View, sizes: Sizes) -> Iterator[tuple[Node, View | None]]:
    """The inputs whose elements `node` takes unchanged, and where in `home` it puts them."""
    if isinstance(node, nodes.Map) and not node.epilogue.steps:
        source = node.extras[node.epilogue.result]
        yield source, home if sizes.of(source.shape) == home.shape else None
    elif isinstance(node, nodes.Rearrange) and _keeps_order(node, sizes):
        yield node.operands[0], home.reshaped(sizes.of(node.operands[0].shape))
    elif isinstance(node, nodes.Rearrange) and node.how == "permuted":
        [source], [axes] = node.operands, node.arguments
        if _moves_rows(node) or isinstance(source, Pipeline):  # That can write channels as planes.
            yield source, home.permuted(sorted(range(len(axes)), key=axes.__getitem__))
    elif isinstance(node, nodes.Concatenate):
        start = 0
        for source in node.operands:
            shape = sizes.of(source.shape)
            if math.prod(shape[node.axis :]) >= _SHORTEST_RUN:
                yield source, home.cropped(node.axis, start, shape[node.axis])
            start += shape[node.axis]


def _moves_rows(node: Node) -> bool:
    """Whether it is a transpose that leaves a kernel's rows whole, to be written anywhere."""
    if not isinstance(node, nodes.Rearrange) or node.how != "permuted" or node.is_fixed:
        return False
    is_kernel = isinstance(node.operands[0], nodes.Fusable | Chain)
    return is_kernel and bool(node.arguments[0][-1] == len(node.shape) - 1)


def _merges_moved_rows(node: Node, uses: Counter[Node]) -> bool:
    """As when the heads of an attention are joined."""
    if not is_view(node, "reshaped") or not _moves_rows(moved := node.operands[0]):
        return False
    return uses[moved] == uses[moved.operands[0]] == 1


def _keeps_order(node: nodes.Rearrange, sizes: Sizes) -> bool:
    """Whether a view has all of its operand's elements, in their order."""
    if node.how != "picked":
        return node.how == "reshaped"
    is_whole = math.prod(sizes.of(node.shape)) == math.prod(sizes.of(node.operands[0].shape))
    return is_whole and all(pick.step >= 0 for pick in sizes.of(node.arguments[0]))
