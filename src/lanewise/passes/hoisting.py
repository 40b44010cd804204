"""Moves a map above the reshape of its operand, to where it can join the kernel before it."""

from collections.abc import Sequence
from dataclasses import replace

from lanewise.core.shapes import Shape
from lanewise.graph import views
from lanewise.graph.factors import is_one, regrouping
from lanewise.graph.nodes import Fusable, Indexable, Map, Node, Reduce, in_order, users_of


def hoist_maps(outputs: Sequence[Node]) -> list[Node]:
    order = in_order(outputs)
    users = users_of(order)
    new: dict[Node, Node] = {}
    for node in order:
        made = views.with_inputs(node, [new[x] for x in node.inputs])
        if views.is_view(made, "reshaped"):
            made = views.reshaped(made.operands[0], made.shape)
        # A reduction takes a map in as it is.
        elif isinstance(made, Map) and [type(x) for x in users[node]] != [Reduce]:
            for x in node.inputs:
                if _is_kernel_reshaped(new[x]) and _is_private(x, users, outputs):
                    made = _hoisted(made, new[x]) or made
                    break
        new[node] = made
    return [new[node] for node in outputs]


def _is_kernel_reshaped(node: Node) -> bool:
    is_reshaped = views.is_view(node, "reshaped") and not node.is_fixed
    return is_reshaped and isinstance(node.operands[0], Fusable)


def _is_private(node: Node, users: dict[Node, list[Node]], outputs: Sequence[Node]) -> bool:
    """Whether only maps read `node`, and nothing else reads what it is a reshape of."""
    if node in outputs or not all(isinstance(x, Map) for x in users[node]):
        return False
    while views.is_view(node, "reshaped"):
        [node] = node.operands
        if len(users[node]) > 1 or node in outputs:
            return False
    return True


def _hoisted(node: Map, reshape: Node) -> Node | None:
    [source] = reshape.operands
    if len(reshape.shape) != len(node.shape) or _stretched(reshape, node):
        return None
    runs, extras = regrouping(source.shape, reshape.shape), []
    for x in node.extras:
        shape, stretched = [1] * len(source.shape), _stretched(x, node)
        for old, axes in runs:
            if stretched.isdisjoint(axes):
                for axis in old:
                    shape[axis] = source.shape[axis]
            elif not stretched.issuperset(axes):
                return None
        if isinstance(x, Indexable) and x.shape:
            return None
        extras.append(views.reshaped(x, tuple(shape)) if x.shape else x)
    return views.reshaped(replace(node, shape=source.shape, extras=tuple(extras)), node.shape)


def _stretched(x: Node, user: Map) -> set[int]:
    """The axes along which a map repeats `x`. Broadcasting has compared these extents already."""
    shape: Shape = (1,) * (len(user.shape) - len(x.shape)) + x.shape
    pairs = enumerate(zip(shape, user.shape))
    return {axis for axis, (n, m) in pairs if (not is_one(m) if is_one(n) else n != m)}
