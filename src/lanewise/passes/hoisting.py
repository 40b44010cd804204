"""Moves a map above a reshape or a concatenation, to where it can join the kernels before it."""

from collections.abc import Sequence
from dataclasses import replace

from lanewise.core.extents import is_symbolic
from lanewise.core.shapes import Pick, Shape, picked_shape
from lanewise.graph import nodes, views
from lanewise.graph.factors import is_one, regrouping
from lanewise.graph.nodes import Concatenate, Fusable, Map, Node, in_order, users_of


def hoist_maps(outputs: Sequence[Node]) -> list[Node]:
    order = in_order(outputs)
    users = users_of(order)
    new: dict[Node, Node] = {}
    shared: set[Node] = set()  # New nodes that have to be stored, whatever moves.
    for node in order:
        made = views.with_inputs(node, [new[x] for x in node.inputs])
        if views.is_view(made, "reshaped"):
            made = views.reshaped(made.operands[0], made.shape)
        elif isinstance(made, Map):
            made = _hoisted(made, shared)
        new[node] = made
        # A reduction takes the map before it in as it is.
        is_reduced = any(
            [*map(type, users[x])] == [nodes.Reduce] for x in users[node] if isinstance(x, Map)
        )
        if node in outputs or len(set(users[node])) > 1 or is_reduced:
            shared.add(made)
    return [new[node] for node in outputs]


def _hoisted(node: Map, shared: set[Node]) -> Node:
    if any(isinstance(x, nodes.Indexable) and x.shape for x in node.extras):
        return node
    for x in node.extras:
        if not isinstance(x, Fusable) and _leads_to_kernel(x, shared) and _fills(x, node):
            if isinstance(x, Concatenate):
                return _for_each_part(node, x, shared)
            return _before_reshape(node, x)
    return node


def _leads_to_kernel(node: Node, shared: set[Node]) -> bool:
    if node in shared or node.is_fixed:
        return False
    if isinstance(node, Concatenate) or views.is_view(node, "reshaped"):
        return any(_leads_to_kernel(x, shared) for x in node.operands)
    return isinstance(node, Fusable)


def _before_reshape(node: Map, reshape: Node) -> Node:
    [source] = reshape.operands
    runs, extras = regrouping(source.shape, reshape.shape), []
    for x in node.extras:
        shape, stretched = [1] * len(source.shape), _stretched(x, node)
        for old, axes in runs:
            if stretched.isdisjoint(axes):
                for axis in old:
                    shape[axis] = source.shape[axis]
            elif not stretched.issuperset(axes):
                return node
        extras.append(views.reshaped(x, tuple(shape)) if x.shape else x)
    return views.reshaped(replace(node, shape=source.shape, extras=tuple(extras)), node.shape)


def _for_each_part(node: Map, whole: Concatenate, shared: set[Node]) -> Node:
    axis, start, parts = whole.axis, 0, []
    if is_symbolic(tuple(x.shape[axis] for x in whole.operands)):
        return node
    for part in whole.operands:
        length = part.shape[axis]
        extras = tuple(
            part if x is whole else _cut(x, node, axis, start, length) for x in node.extras
        )
        parts.append(_hoisted(replace(node, shape=part.shape, extras=extras), shared))
        start += length
    return replace(whole, dtype=node.dtype, operands=tuple(parts))


def _cut(x: Node, user: Map, axis: int, start: int, length: int) -> Node:
    """What a map needs of `x` for a range of its own `axis`."""
    own = axis - len(user.shape) + len(x.shape)
    if own < 0 or axis in _stretched(x, user):
        return x
    picks = [Pick(i, 0, 1, n) for i, n in enumerate(x.shape)]
    picks[own] = Pick(own, start, 1, length)
    return nodes.Rearrange(picked_shape(picks), x.dtype, (x,), "picked", (tuple(picks),))


def _fills(x: Node, user: Map) -> bool:
    return len(x.shape) == len(user.shape) and not _stretched(x, user)


def _stretched(x: Node, user: Map) -> set[int]:
    """The axes along which a map repeats `x`. Broadcasting has compared these extents already."""
    shape: Shape = (1,) * (len(user.shape) - len(x.shape)) + x.shape
    pairs = enumerate(zip(shape, user.shape))
    return {axis for axis, (n, m) in pairs if (not is_one(m) if is_one(n) else n != m)}
