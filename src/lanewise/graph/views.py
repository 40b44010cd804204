"""Views of nodes, for passes: each merges with one of its kind below it, or vanishes if it can."""

from collections.abc import Sequence
from dataclasses import replace

from lanewise.core.shapes import Shape
from lanewise.graph.factors import is_same
from lanewise.graph.nodes import Fusable, Node, Rearrange


def is_view(node: Node, how: str) -> bool:
    return isinstance(node, Rearrange) and node.how == how


def behind(node: Node) -> Node:
    """The node of which `node` is a view."""
    while isinstance(node, Rearrange):
        [node] = node.operands
    return node


def permuted(node: Node, axes: Sequence[int]) -> Node:
    if isinstance(node, Rearrange) and node.how == "permuted":
        [first], [node] = node.arguments, node.operands
        axes = [first[axis] for axis in axes]
    if list(axes) == sorted(axes):
        return node
    shape = tuple(node.shape[axis] for axis in axes)
    return Rearrange(shape, node.dtype, (node,), "permuted", (tuple(axes),))


def reshaped(node: Node, shape: Shape) -> Node:
    if is_view(node, "reshaped"):
        [node] = node.operands
    if is_same(node.shape, shape):
        return node
    return Rearrange(shape, node.dtype, (node,), "reshaped", (shape,))


def with_inputs(node: Node, inputs: Sequence[Node]) -> Node:
    """`node` itself if it has these inputs, and otherwise a copy that does."""
    if node.inputs == tuple(inputs):
        return node
    operands, extras = tuple(inputs[: len(node.operands)]), tuple(inputs[len(node.operands) :])
    if isinstance(node, Fusable):
        return replace(node, operands=operands, extras=extras)
    return replace(node, operands=operands)
