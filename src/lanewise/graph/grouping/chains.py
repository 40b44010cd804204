"""Chains: kernels that work row by row run band by band, so that what they pass on stays in cache.

This is what makes softmax and the norms single passes over memory, though each is
written as several primitives. Where they reduce an outer axis, a band may be a strip of columns.
A GPU keeps each row in registers instead: see `row_kernels`.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lanewise.core.layout import dense_strides
from lanewise.core.shapes import Shape
from lanewise.core.window import Window
from lanewise.graph import nodes
from lanewise.graph.contractions import MatMul
from lanewise.graph.grouping.row_kernels import row_kernels
from lanewise.graph.nodes import (
    Computed,
    Fusable,
    Node,
    Reduce,
    Step,
    in_order,
    replace_all,
    users_of,
)
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.packing import Panels
from lanewise.schedules.indexing import Coordinates
from lanewise.schedules.operands import View
from lanewise.schedules.plan import Mover, Plan
from lanewise.schedules.work import outgrows_cache

# The size of a band's widest array: for the first-level cache, or with a matrix product, which
# needs more rows to pay, for the second. It may fill that to have a few of the product's tiles.
_BAND_BYTES, _PRODUCT_BAND_BYTES, _TALL_BAND_BYTES = 16 << 10, 128 << 10, 768 << 10
_SHARED_BAND_BYTES = 16 << 20  # Where all threads work on one band, for the last level.
# Whole batches of a reduction, and whole tiles of a product.
_BAND_ROWS, _PRODUCT_BAND_ROWS, _FEWEST_PRODUCT_ROWS = 8, 24, 6
# A narrower strip defeats prefetching, and a larger one leaves the second-level cache.
_STRIP_COLUMNS, _STRIP_BYTES, _FEWEST_STRIPS = 512, 256 << 10, 4
_COLUMN_STEP = 64  # Whole vectors.
# In place, the first load of a shorter run would wait for the last store of the one before.
_SHORT_ROW, _FEW_COLUMNS = 128, 64
_MOST_TURNS = 1024  # Each is bound in Python.
_MOST_MEMBERS = 64  # Longer chains save nothing more, and take quadratic time to bind.

Part = dict[int, tuple[int, int]]
"""The start and the length of a band along the axes that are cut."""
Given = dict[Fusable, list[Any]]
"""Each member's inputs from outside the chain, and None for those from inside."""


@dataclass(eq=False, repr=False)
class Chain(Computed):
    """The last of `members` gives the result. Each index of the first `depth` axes is a row."""

    members: Sequence[Fusable]
    depth: int
    columns: Sequence[int] = field(default=(), kw_only=True)
    """The last axes, if the members keep their indices apart as they do those of rows."""
    sources: Sequence[Node] = field(default=(), kw_only=True)
    """What the members read in place of the operands, which passes are free to replace."""

    def hull(self, window: Window, shape: Shape) -> Window:
        return Window(*window.bounds[: self.depth], *Window.covering(shape[self.depth :]))

    def run(self, step: Step) -> None:
        outside = dict(zip(self.sources, step.operands))
        given = {m: [outside.get(x) for x in m.inputs] for m in self.members}
        for member, values in given.items():
            if isinstance(member, MatMul):  # Pack the right side once for all bands.
                values[1] = member.panels(step.plan, step.sizes, values[: len(member.operands)])
        widest = max(
            max(math.prod(step.sizes.of(_space(m))[self.depth :]), 1) * max(m.dtype.itemsize, 4)
            for m in self.members
        )
        if step.plan.target.is_gpu:
            self._run_rows(step.plan, step, given, step.out, {})
        elif not self._run_as_tasks(step, given, widest):
            self._run_in_turn(step, given, max(_SHARED_BAND_BYTES // widest, 1))

    def _run_as_tasks(self, step: Step, given: Given, widest: int) -> bool:
        """Make each band a task, unless there is just one, or a thread has no room for it."""
        wanted, multiple = max(_BAND_BYTES // widest, 1), _BAND_ROWS
        if any(isinstance(member, MatMul) for member in self.members):
            multiple = _PRODUCT_BAND_ROWS
            wanted = max(_PRODUCT_BAND_BYTES // widest, min(multiple, _TALL_BAND_BYTES // widest))
            if wanted < _FEWEST_PRODUCT_ROWS:
                return False
        axes, shape = [*range(self.depth)], step.window.shape
        columns = max(math.prod(shape[axis] for axis in self.columns), 1)
        column_bytes = ceil_div(widest, columns)
        strip = max(_BAND_BYTES // column_bytes, _STRIP_COLUMNS)
        if columns >= _FEWEST_STRIPS * strip and strip * column_bytes <= _STRIP_BYTES:
            axes, wanted, multiple = [*axes, *self.columns], strip, _COLUMN_STEP
        counts = tuple(shape[axis] for axis in axes)
        axis, length = _cut(counts, wanted, multiple)
        if axis < 0 or any(isinstance(x, Coordinates) for x in step.operands):
            return False
        whole, rest = divmod(counts[axis], length)
        spacing = [1] * axis + [length]
        streams = outgrows_cache([step.out, *step.operands])

        def repeated(first: int, bands: int, size: int) -> Any:
            part = dict(zip(axes, [(0, 1)] * axis + [(first, size)]))

            def body(plan: Plan, moving: Mover) -> None:
                def moved(view: View, strides: Sequence[int]) -> View:
                    return moving(view, [strides[a] * n for a, n in zip(axes, spacing)])

                out = moved(_cropped(step.out, part), step.out.strides)
                plan.streamed = out.buffer if streams else None
                self._run_rows(plan, step, given, out, part, moved)

            return (*counts[:axis], bands), body

        last = [repeated(whole * length, 1, rest)] if rest else []
        return step.plan.repeat([repeated(0, whole, length), *last])

    def _run_in_turn(self, step: Step, given: Given, wanted: int) -> None:
        """Launch the members anew for each band. This bounds the memory, if nothing more."""
        counts = step.window.shape[: self.depth]
        wanted = max(wanted, ceil_div(math.prod(counts), _MOST_TURNS))
        axis, length = _cut(counts, wanted, _PRODUCT_BAND_ROWS)
        spacing = [1] * axis + [length] * (axis >= 0)
        for corner in itertools.product(*(range(0, n, s) for n, s in zip(counts, spacing))):
            part = {i: (at, min(spacing[i], counts[i] - at)) for i, at in enumerate(corner)}
            self._run_rows(step.plan, step, given, _cropped(step.out, part), part)

    def _overwriters(self) -> dict[Node, Fusable]:
        """For a member whose last reader is a map of its shape and type, that map."""
        last_readers = {x: member for member in self.members for x in member.inputs}
        pairs = {
            reader: x
            for x in self.members[:-1]
            if isinstance(reader := last_readers[x], nodes.Map)
            and (x.shape, x.dtype) == (reader.shape, reader.dtype)
        }
        return {x: reader for reader, x in pairs.items()}

    def _places(self, plan: Plan, step: Step, out: View, band: Part) -> dict[Node, View]:
        """Memory for each member's rows. Maps work in place, so that a band takes less cache."""
        last, overwriters = self.members[-1], self._overwriters()
        if plan.target.is_gpu:  # Its members do not run in their order.
            overwriters = {}
        is_dense = step.out.strides == dense_strides(step.sizes.of(self.shape))
        is_scratch = is_dense and plan.streamed is not out.buffer
        places: dict[Node, View] = {last: out}
        for member in reversed(self.members[:-1]):
            shape = _window(step.sizes.of(member.shape), band).shape
            is_short = math.prod(shape[self.depth :]) < _SHORT_ROW
            if self.columns:
                is_short |= math.prod(shape[self.columns[0] :]) < _FEW_COLUMNS
            place = places.get(overwriters.get(member, member))
            if place is None or is_short or (place is out and not is_scratch):
                place = plan.temporary(shape, member.dtype)
            places[member] = place
        return places

    def _run_rows(
        self,
        plan: Plan,
        step: Step,
        given: Given,
        out: View,
        part: Part,
        moved: Mover = lambda view, _: view,
    ) -> None:
        """Compute into `out` the `part` of the step's window."""
        band = {axis: (0, out.shape[axis]) for axis in range(self.depth)} | part
        band = {axis: (step.window.bounds[axis][0] + at, n) for axis, (at, n) in band.items()}
        places = self._places(plan, step, out, band)
        known = dict(zip(self.sources, step.operands))

        def note(member: Fusable) -> None:
            # Later members crop to the same rows, so only those need to exist.
            place = places[member]
            shift = -sum(start * place.strides[axis] for axis, (start, _) in band.items())
            known[member] = place.restrided(step.sizes.of(member.shape), place.strides, shift)

        def compute(member: Fusable) -> None:
            shape, values = step.sizes.of(member.shape), []
            ranks = [len(_space(member))] * len(member.operands) + [len(shape)] * len(member.extras)
            for node, x, rank in zip(member.inputs, given[member], ranks):
                is_view = isinstance(x, View)
                values.append(moved(x, _row_strides(x, rank)) if is_view else x or known[node])
            member.compute(plan, step.sizes, places[member], _window(shape, band), values)
            note(member)

        kernels = row_kernels(self.members, step.sizes) if plan.target.is_gpu else {}
        rows = [(start, start + n, 1) for start, n in band.values()]
        waiting = {x for kernel in kernels.values() for x in kernel.members[:-1]}
        for member in (x for x in self.members if x not in waiting):
            kernel = kernels.get(member)
            if kernel and kernel.run(plan, step.sizes, places[member], rows, known):
                note(member)
            else:
                for alone in kernel.members if kernel else [member]:
                    compute(alone)


def _cropped(view: View, part: Part) -> View:
    for axis, (start, length) in part.items():
        view = view.cropped(axis, start, length)
    return view


def _window(shape: Shape, part: Part) -> Window:
    spans = (part.get(axis, (0, n)) for axis, n in enumerate(shape))
    return Window(*((start, start + n, 1) for start, n in spans))


def _cut(counts: Shape, wanted: int, multiple: int) -> tuple[int, int]:
    """The axis to cut, or -1, and the length along it of even bands of at most `wanted` rows."""
    for axis in reversed(range(len(counts))):
        if counts[axis] > wanted:
            unit = multiple if wanted >= multiple else 1
            units = ceil_div(counts[axis], unit)
            return axis, ceil_div(units, ceil_div(units, wanted // unit)) * unit
        wanted, multiple = wanted // counts[axis], 1
    return -1, 0


def _space(node: Fusable) -> Shape:
    return node.space if isinstance(node, Reduce) else node.shape


def _row_strides(view: View, rank: int) -> list[int]:
    """The strides of an operand along the leading axes of a node of `rank` axes."""
    strides = [stride * (extent > 1) for stride, extent in zip(view.strides, view.shape)]
    if isinstance(view, Panels):
        return strides[:-3] + [0] * rank
    return [0] * (rank - view.ndim) + strides


def chained(outputs: Sequence[Node]) -> list[Node]:
    """Gather a fused graph's nodes into chains, in place, and return its outputs."""
    order = in_order(outputs)
    users = users_of(order)
    chains: dict[Node, Chain] = {}
    for node in reversed(order):
        if not isinstance(node, Fusable):
            continue
        depth, found = _own_depth(node), {chains.get(user) for user in users[node]}
        if node not in outputs and len(found) == 1 and (joined := found.pop()) is not None:
            shared = min(depth, joined.depth, *(_shared_depth(user, node) for user in users[node]))
            if len(joined.members) < _MOST_MEMBERS and (shared > 0 or _joins_strips(node, joined)):
                joined.members, joined.depth = [node, *joined.members], shared
                chains[node] = joined
                continue
        if depth > 0:
            chains[node] = Chain(node.shape, node.dtype, (), [node], depth)
    kept: dict[Node, Chain] = {
        c.members[-1]: c for c in chains.values() if len(c.members) > 1 and _reduces(c)
    }
    for c in kept.values():
        inputs = (x for m in c.members for x in m.inputs if x not in c.members)
        c.operands, c.is_fixed = tuple(dict.fromkeys(inputs)), c.members[-1].is_fixed
    outputs = replace_all({**kept}, order, outputs)
    for c in kept.values():
        c.sources, c.columns = c.operands, _columns(c.members)
    return outputs


def _reduces(chain: Chain) -> bool:
    return any(isinstance(member, Reduce) for member in chain.members)


def _joins_strips(node: Fusable, chain: Chain) -> bool:
    """Whether `node` shares columns with a chain that has no rows, or no use for them."""
    is_free = chain.depth == 0 or (_own_depth(node) == 0 and not _reduces(chain))
    return is_free and bool(_columns([node, *chain.members]))


def _columns(members: Sequence[Fusable]) -> range:
    """The axes after all that are reduced, if every member has them as the last one does."""
    shape = members[-1].shape
    reduced = [axis for m in members if isinstance(m, Reduce) for axis in m.axes]
    first = max(reduced, default=len(shape)) + 1
    are_alike = (
        isinstance(m, nodes.Map | Reduce)
        and len(m.shape) == len(_space(m)) == len(shape)
        and m.shape[first:] == shape[first:]
        for m in members
    )
    return range(first, len(shape)) if all(are_alike) else range(0)


def _own_depth(node: Fusable) -> int:
    """How many leading axes of `node` index rows that it computes apart from one another."""
    if isinstance(node, Reduce):
        return node.axes[0] if node.axes else len(node.shape)
    if isinstance(node, MatMul):
        # A layer's weights are too large to read again for every band.
        right = node.operands[1]
        is_layer = (right.is_fixed and len(right.shape) == 2) or len(node.operands) > 2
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
