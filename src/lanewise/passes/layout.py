"""Chooses the order of every array's axes in memory, once for the whole graph.

A convolution has its channels last whatever its caller's layout. What follows it can work in any
order, so it takes the same one. The transposes between two layers then meet and cancel, and the
maps between them can fuse.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lanewise.core.shapes import Pick, picked_shape
from lanewise.graph import nodes, views
from lanewise.graph.factors import is_one, is_same, regrouping
from lanewise.graph.nodes import Node, Rearrange, in_order, users_of
from lanewise.graph.stencils import Slide

Order = Sequence[int]
"""A node's axes, from the outermost in memory to the innermost."""


def choose_layouts(outputs: Sequence[Node]) -> list[Node]:
    graph = _Layouts(in_order(outputs))
    return [graph.in_own_order(node) for node in outputs]


def _taken(items: Sequence[Any], order: Order) -> tuple[Any, ...]:
    return tuple(items[axis] for axis in order)


def _with_the_rest(order: Order, rank: int) -> list[int]:
    """Put each axis that `order` lacks after the axis before it."""
    whole = list(order)
    for axis in range(rank):
        if axis not in whole:
            whole.insert(whole.index(axis - 1) + 1 if axis else 0, axis)
    return whole


def _is_pointwise(node: Node) -> bool:
    has_table = any(isinstance(x, nodes.Indexable) and x.shape for x in node.inputs)
    return isinstance(node, nodes.Map) and not has_table


class _Layouts:
    def __init__(self, graph: Sequence[Node]) -> None:
        self.users = users_of(graph)
        self.orders: dict[Node, Order] = {}
        self.settled: set[Node] = set()
        """The nodes that come of a kernel with an order of its own. The others have no wish."""
        for node in graph:
            order = None if self.settled.isdisjoint(node.inputs) else self._inherited(node)
            self.orders[node] = list(range(len(node.shape)) if order is None else order)
            is_free = isinstance(node, nodes.Map | Rearrange | nodes.Pad | nodes.Concatenate)
            if order is not None or not (is_free or node.is_fixed or not node.inputs):
                self.settled.add(node)
        for node in reversed(graph):  # A map with no wish stays fusable with the map after it.
            if node not in self.settled and _is_pointwise(node) and len(self.users[node]) == 1:
                [user] = self.users[node]
                if isinstance(user, nodes.Map) and len(user.shape) == len(node.shape):
                    self.orders[node] = self.orders[user]
        self.stored: dict[Node, Node] = {}
        """For each node, the new one that has its axes in its order."""
        for node in graph:
            self.stored[node] = self._rebuilt(node, self.orders[node])

    def _inherited(self, node: Node) -> Order | None:
        """The order in which `node` follows its inputs, if it can work in any."""
        rank = len(node.shape)
        if _is_pointwise(node) or isinstance(node, nodes.Concatenate):
            leader = max(node.inputs, key=self._weight)
            is_whole = leader in self.settled and len(leader.shape) == rank
            return self.orders[leader] if is_whole else range(rank)
        order = self.orders[node.inputs[0]]
        if isinstance(node, Rearrange):
            return self._through_view(node, order)
        if isinstance(node, nodes.Pad) and node.refills is None:
            return order
        if isinstance(node, nodes.Reduce) and not (node.reducer.locates and len(node.axes) > 1):
            kept = [axis for axis in range(len(order)) if axis not in node.axes]
            return order if rank == len(order) else [kept.index(a) for a in order if a in kept]
        if isinstance(node, Slide) and node.axis == 2 and len(node.spans) == rank - 2:
            return [0, *range(2, rank), 1] if order[-1] == 1 else None
        return None

    def _weight(self, node: Node) -> tuple[int, bool, bool]:
        """The largest input leads, and of those, one whose kernel its user may join."""
        return sum(not is_one(n) for n in node.shape), node in self.settled, self._is_private(node)

    def _is_private(self, node: Node) -> bool:
        while views.is_view(node, "permuted") and len(self.users[node]) == 1:
            [node] = node.operands
        return isinstance(node, nodes.Fusable) and len(self.users[node]) == 1

    def _through_view(self, node: Rearrange, order: Order) -> Order:
        rank, argument = len(node.shape), node.arguments[0]
        if node.how == "permuted":
            return [argument.index(axis) for axis in order]
        if node.how == "picked":
            sources = [pick.axis for pick in argument if pick.length is not None]
            return _with_the_rest([sources.index(a) for a in order if a in sources], rank)
        if node.how == "reshaped":
            return _with_the_rest([axis for _, new in self._runs(node) for axis in new], rank)
        return order if node.how == "broadcast" and len(order) == rank else range(rank)

    def _runs(self, reshape: Node) -> list[tuple[list[int], list[int]]]:
        """The runs of axes that it splits or merges, each where its innermost axis is in memory."""
        [source] = reshape.operands
        place = self.orders[source].index
        runs = regrouping(source.shape, reshape.shape)
        return sorted(runs, key=lambda run: max(map(place, run[0]), default=len(source.shape)))

    def in_own_order(self, node: Node) -> Node:
        return self._in(node, range(len(node.shape)))

    def _in(self, node: Node, order: Order) -> Node:
        """A view of `node`, with leading axes added as in broadcasting, and then put in `order`."""
        stored, own = self.stored[node], self.orders[node]
        if (added := len(order) - len(own)) > 0:
            if not own or list(order) == sorted(order):
                return self.in_own_order(node)
            stored = views.reshaped(stored, (1,) * added + stored.shape)
            own = [*range(added), *(axis + added for axis in own)]
        return views.permuted(stored, [own.index(axis) for axis in order])

    def _rebuilt(self, node: Node, order: Order) -> Node:
        shape = _taken(node.shape, order)
        if isinstance(node, Rearrange):
            return self._rebuilt_view(node, order)
        if isinstance(node, nodes.Reduce) and self._follows(node):
            inner = self.orders[node.operands[0]]
            axes = tuple(sorted(map(inner.index, node.axes)))
            operands, space = (self.stored[node.operands[0]],), _taken(node.space, inner)
            return replace(node, shape=shape, operands=operands, space=space, axes=axes)
        if list(order) == sorted(order):
            return views.with_inputs(node, [self.in_own_order(x) for x in node.inputs])
        inputs = tuple(self._in(x, order) for x in node.inputs)
        if isinstance(node, nodes.Map):
            return replace(node, shape=shape, extras=inputs)
        if isinstance(node, nodes.Concatenate):
            return replace(node, shape=shape, operands=inputs, axis=order.index(node.axis))
        if isinstance(node, nodes.Pad):
            return replace(node, shape=shape, operands=inputs, before=_taken(node.before, order))
        assert isinstance(node, Slide)
        return replace(node, shape=shape, operands=inputs, axis=1)

    def _follows(self, node: Node) -> bool:
        return node.operands[0] in self.settled and self._inherited(node) is not None

    def _rebuilt_view(self, node: Rearrange, order: Order) -> Node:
        [source], shape, argument = node.operands, _taken(node.shape, order), node.arguments[0]
        if node.how == "permuted":
            return self._in(source, _taken(argument, order))
        if node.how == "picked":
            return _picked(self.stored[source], self.orders[source], argument, order)
        if node.how == "reshaped":
            inner = self.orders[source]
            runs = self._runs(node) if source in self.settled else [(list(range(len(inner))), [])]
            moving = [axis for old, _ in runs for axis in old]
            taken = iter(moving)  # Axes of 1 stay where they are.
            inner = [next(taken) if axis in moving else axis for axis in inner]
            return views.reshaped(self._in(source, inner), shape)
        if node.how == "broadcast":
            return replace(
                node, shape=shape, operands=(self._in(source, order),), arguments=(shape,)
            )
        return views.with_inputs(node, [self.in_own_order(source)])


def _picked(stored: Node, inner: Order, picks: Sequence[Pick], order: Order) -> Node:
    """Take `picks` of a node that is stored in the order `inner`, for a result in `order`."""
    moved = [p if p.axis is None else p._replace(axis=inner.index(p.axis)) for p in picks]
    kept = iter(_taken([pick for pick in moved if pick.length is not None], order))
    # Integers go back to their places among the axes, where pipelines look for them.
    dropped = sorted((p for p in moved if p.length is None), key=lambda p: p.axis or 0)
    chosen: list[Pick] = []
    for pick in kept:
        while dropped and pick.axis is not None and (dropped[0].axis or 0) < pick.axis:
            chosen.append(dropped.pop(0))
        chosen.append(pick)
    chosen += dropped
    shape, real = picked_shape(chosen), [pick for pick in chosen if pick.axis is not None]
    lengths = [1 if pick.length is None else pick.length for pick in real]
    if all(pick.step >= 0 for pick in real) and is_same(lengths, stored.shape):
        return views.reshaped(stored, shape)  # It only adds and drops axes of 1.
    return Rearrange(shape, stored.dtype, (stored,), "picked", (tuple(chosen),))
