"""Chains: kernels that work row by row run band by band, so that what they pass on stays in cache.

This is what makes softmax, the norms and attention single passes over memory, though each is
written as several primitives.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lanewise.core.shapes import Shape
from lanewise.core.window import Window
from lanewise.graph import nodes
from lanewise.graph.nodes import Computed, Fusable, MatMul, Node, Reduce, Step, cropped, in_order
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.indexing import Coordinates
from lanewise.schedules.operands import View
from lanewise.schedules.packing import Panels
from lanewise.schedules.plan import Mover, Plan

# The size of a band's widest array: for the first-level cache, or with a matrix product, which
# needs more rows to pay, for the second.
_BAND_BYTES, _PRODUCT_BAND_BYTES = 16 << 10, 128 << 10


@dataclass(eq=False, repr=False)
class Chain(Computed):
    """The last of `members` gives the result. Each index of the first `depth` axes is a row."""

    members: Sequence[Fusable]
    depth: int

    def hull(self, window: Window, shape: Shape) -> Window:
        return Window(*window.bounds[: self.depth], *Window.covering(shape[self.depth :]))

    def run(self, step: Step) -> None:
        outside = dict(zip(self.operands, step.operands))
        given: dict[Fusable, list[Any]] = {
            m: [outside.get(x) for x in m.inputs] for m in self.members
        }
        for member, values in given.items():
            if isinstance(member, MatMul):  # Pack the right side once for all bands.
                values[1] = member.panels(step.plan, step.sizes, values[: len(member.operands)])
        rows = step.window.bounds[: self.depth]
        counts = any(isinstance(x, Coordinates) for x in step.operands)
        if step.plan.target.is_gpu or counts or not self._run_in_bands(step, given):
            self._run_rows(step.plan, step, given, step.out, rows, lambda view, _: view)

    def _run_in_bands(self, step: Step, given: dict[Fusable, list[Any]]) -> bool:
        rows, counts = step.window.bounds[: self.depth], step.window.shape[: self.depth]
        widest = max(
            math.prod(step.sizes.of(_space(m))[self.depth :]) * max(m.dtype.itemsize, 4)
            for m in self.members
        )
        has_product = any(isinstance(member, MatMul) for member in self.members)
        wanted = max((_PRODUCT_BAND_BYTES if has_product else _BAND_BYTES) // max(widest, 1), 1)
        axis = self.depth - 1
        while axis >= 0 and counts[axis] <= wanted:
            wanted, axis = wanted // counts[axis], axis - 1
        if axis < 0:
            return False
        length = ceil_div(counts[axis], ceil_div(counts[axis], wanted))
        whole, rest = divmod(counts[axis], length)
        spacing = [1] * axis + [length]

        def repeat(first: int, bands: int, size: int) -> bool:
            part = [(0, 1, 1)] * axis + [(first, first + size, 1)]
            band = [(a + at, b + at, 1) for (a, b, _), (at, _, _) in zip(part, rows)]

            def body(plan: Plan, moving: Mover) -> None:
                def moved(view: View, strides: Sequence[int]) -> View:
                    return moving(view, [s * n for s, n in zip(strides, spacing)])

                out = moved(cropped(step.out, part), step.out.strides)
                self._run_rows(plan, step, given, out, [*band, *rows[axis + 1 :]], moved)

            return step.plan.repeat((*counts[:axis], bands), body)

        return repeat(0, whole, length) and (rest == 0 or repeat(whole * length, 1, rest))

    def _run_rows(
        self,
        plan: Plan,
        step: Step,
        given: dict[Fusable, list[Any]],
        out: View,
        rows: Sequence[tuple[int, int, int]],
        moved: Mover,
    ) -> None:
        inside: dict[Node, View] = {}
        for member in self.members:
            shape, values = step.sizes.of(member.shape), []
            ranks = [len(_space(member))] * len(member.operands) + [len(shape)] * len(member.extras)
            for node, x, rank in zip(member.inputs, given[member], ranks):
                is_view = isinstance(x, View)
                values.append(moved(x, _row_strides(x, rank)) if is_view else x or inside[node])
            window = Window(*rows, *Window.covering(shape[self.depth :]))
            part = out if member is self.members[-1] else plan.temporary(window.shape, member.dtype)
            member.compute(plan, step.sizes, part, window, values)
            # Later members crop to the same rows, so only those need to exist.
            shift = -sum(start * stride for (start, _, _), stride in zip(rows, part.strides))
            inside[member] = part.restrided(shape, part.strides, shift)


def _space(node: Fusable) -> Shape:
    return node.space if isinstance(node, Reduce) else node.shape


def _row_strides(view: View, rank: int) -> list[int]:
    """The strides of an operand along the leading axes of a node of `rank` axes."""
    strides = [stride * (extent > 1) for stride, extent in zip(view.strides, view.shape)]
    if isinstance(view, Panels):
        return strides[:-3] + [0] * rank
    return [0] * (rank - view.ndim) + strides


def chain(outputs: Sequence[Node]) -> list[Node]:
    """Gather a fused graph's nodes into chains, in place, and return its outputs."""
    order = in_order(outputs)
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in order:
        for needed in node.inputs:
            users[needed].append(node)
    chains: dict[Node, Chain] = {}
    for node in reversed(order):
        if not isinstance(node, Fusable) or (depth := _own_depth(node)) == 0:
            continue
        found = {chains.get(user) for user in users[node]}
        if node not in outputs and len(found) == 1 and (joined := found.pop()) is not None:
            shared = min(depth, joined.depth, *(_shared_depth(user, node) for user in users[node]))
            if shared > 0:
                joined.members, joined.depth = [node, *joined.members], shared
                chains[node] = joined
                continue
        chains[node] = Chain(node.shape, node.dtype, (), [node], depth)
    kept: dict[Node, Chain] = {
        c.members[-1]: c
        for c in chains.values()
        if len(c.members) > 1 and any(isinstance(member, Reduce) for member in c.members)
    }
    for node in order:
        node.operands = tuple(kept.get(x, x) for x in node.operands)
        if isinstance(node, Fusable):
            node.extras = tuple(kept.get(x, x) for x in node.extras)
    for c in kept.values():
        c.operands = tuple(
            dict.fromkeys(x for m in c.members for x in m.inputs if x not in c.members)
        )
        c.is_fixed = c.members[-1].is_fixed
    return [kept.get(node, node) for node in outputs]


def _own_depth(node: Fusable) -> int:
    """How many leading axes of `node` index rows that it computes apart from one another."""
    if isinstance(node, Reduce):
        return node.axes[0] if node.axes else len(node.shape)
    if isinstance(node, MatMul):
        # A layer's weights are too large to read again for every band.
        is_layer = node.operands[1].is_fixed or len(node.operands) > 2
        return 0 if is_layer else len(node.shape) - 1
    return len(node.shape) if isinstance(node, nodes.Map) else 0


def _shared_depth(user: Node, node: Node) -> int:
    """Along how many leading axes `user` reads just the row of `node` that has its own index."""
    assert isinstance(user, Fusable)
    if isinstance(user, MatMul) and node is user.operands[1]:
        return 0
    spaces = [_space(user)] * (node in user.operands) + [user.shape] * (node in user.extras)
    if any(len(space) != len(node.shape) for space in spaces):
        return 0
    pairs = enumerate(zip(node.shape, spaces[0]))
    return next((axis for axis, (mine, theirs) in pairs if mine != theirs), len(node.shape))
