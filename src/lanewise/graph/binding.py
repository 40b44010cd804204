"""Binding: a program, real extents and layouts become a command list."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise.backends.interface import Backend, Executable
from lanewise.core.extents import Sizes
from lanewise.core.layout import Layout
from lanewise.core.window import Window
from lanewise.graph import nodes
from lanewise.graph.nodes import Computed, Node, cropped
from lanewise.graph.placement import homes
from lanewise.graph.trace import Program
from lanewise.schedules import tuning_file
from lanewise.schedules.choices import by_table
from lanewise.schedules.gpu.copies import copy_all
from lanewise.schedules.gpu.places import SHORT
from lanewise.schedules.indexing import Coordinates, Table
from lanewise.schedules.map import copy, dense, reshaped
from lanewise.schedules.operands import Buffer, Operand, Scalar, View
from lanewise.schedules.plan import Plan

Watch = Callable[[Plan, Node, Sequence[View]], None]
"""Gets each node and its results, just after the launches that compute them."""


class Arrangement(NamedTuple):
    """Everything about a call's memory that its command list depends on."""

    inputs: tuple[Layout, ...]
    out: Layout | None = None
    """Where the caller wants a single output. Otherwise outputs are dense."""
    window: Window | None = None
    overlaps: tuple[tuple[int, bool], ...] = ()
    """The inputs that may share memory with `out`, and whether each is the very same array."""


def bind(program: Program, sizes: Sizes, backend: Backend, where: Arrangement) -> Executable:
    """Return what runs `program` on the memories of its inputs and then of its outputs."""
    return planned(program, sizes, tuned_plan(backend), where).link(threaded=where.window is None)


def tuned_plan(backend: Backend) -> Plan:
    """An empty plan, which makes its choices as the tuning file says."""
    return Plan(backend, by_table(tuning_file.entries(backend)))


def planned(
    program: Program, sizes: Sizes, plan: Plan, where: Arrangement, watch: Watch | None = None
) -> Plan:
    """Add the launches of `program` to `plan`, each labelled with its node."""
    backend = plan.backend
    if backend.target.is_gpu and program.with_fewer_kernels and _is_short(program, sizes):
        program = program.with_fewer_kernels
    binder = _Binder(plan, sizes, where.inputs, watch)
    destinations = {}
    for position, node in enumerate(program.outputs, len(where.inputs)):
        if where.out is None:
            destinations[node] = View.dense(Buffer(position), sizes.of(node.shape), node.dtype)
        else:
            destinations[node] = _view(where.out, Buffer(position), node)
    is_safe = all(same and _works_in_place(program, position) for position, same in where.overlaps)
    if where.overlaps and is_safe:  # Schedules recognise shared memory by its buffer.
        for position, _ in where.overlaps:
            binder.buffers[position] = destinations[program.outputs[0]].buffer
    is_direct = where.window is None and not where.overlaps
    binder.users = nodes.users_of(program.nodes)
    binder.homes = homes(program, binder.plan, sizes, destinations if is_direct else {})
    for node, view in (binder.homes | destinations).items():
        if isinstance(node, nodes.Further):
            binder.later_homes[node.operands[0], node.position] = view
    copies: list[tuple[View, Operand]] = []  # Outputs that share a launch, such as a split's.
    for node in program.nodes:
        if backend.target.is_gpu and is_direct and _is_copy(node) and not binder.users[node]:
            out, binder.plan.label = destinations[node], node
            copies.append((out, binder.values[node.inputs[0]].broadcast(out.shape)))
            continue
        if isinstance(node, Computed):  # It may overwrite a source.
            copy_all(binder.plan, copies)
            copies.clear()
        binder.plan.label = node
        if node in destinations and isinstance(node, Computed):
            binder.deliver(node, destinations[node], where.window, is_safe)
        else:
            binder.add(node)
    copy_all(binder.plan, copies)
    return binder.plan


def _is_copy(node: Node) -> bool:
    return isinstance(node, nodes.Map) and not node.epilogue.steps and len(node.extras) == 1


def _is_short(program: Program, sizes: Sizes) -> bool:
    shapes = (sizes.of(node.shape) for node in program.nodes if isinstance(node, Computed))
    return all(math.prod(shape) <= SHORT for shape in shapes)


def is_parallelisable(program: Program) -> bool:
    """Whether a part of the output can be computed for a part of the cost."""
    computed = [node for node in program.nodes if isinstance(node, Computed)]
    if len(computed) != 1 or not program.returns_one or isinstance(computed[0], nodes.Custom):
        return False
    return not isinstance(node := computed[0], nodes.Reduce) or len(node.axes) < len(node.space)


def _works_in_place(program: Program, position: int) -> bool:
    """Whether the output can overwrite an input that it coincides with, element for element."""
    [last] = program.outputs

    def is_that_input(node: Node) -> bool:
        return isinstance(node, nodes.Input) and node.position == position

    if isinstance(last, nodes.Pad):
        return last.refills is not None and is_that_input(last.refills)
    views = (node for node in program.nodes if isinstance(node, nodes.Rearrange | nodes.Indexable))
    return isinstance(last, nodes.Map) and not any(is_that_input(x.operands[0]) for x in views)


def _view(layout: Layout, buffer: Buffer, node: Node) -> View:
    return View(layout.shape, layout.strides, layout.offset, buffer, node.dtype)


class _Binder:
    def __init__(
        self, plan: Plan, sizes: Sizes, layouts: Sequence[Layout], watch: Watch | None
    ) -> None:
        self.plan, self.sizes, self.layouts, self.watch = plan, sizes, layouts, watch
        self.buffers = [Buffer(position) for position in range(len(layouts))]
        self.values: dict[Node, Operand] = {}
        self.users: dict[Node, list[Node]] = {}
        self.homes: dict[Node, View] = {}
        self.later_homes: dict[tuple[Node, int], View] = {}
        """The homes of `Further` nodes, by the node that computes them."""
        self.further: dict[Node, list[View]] = {}

    def add(self, node: Node) -> None:
        value: Operand
        if isinstance(node, nodes.Input):
            value = _view(self.layouts[node.position], self.buffers[node.position], node)
        elif isinstance(node, nodes.Literal):
            value = Scalar.of(self.sizes.of(node.number), node.dtype)
        elif isinstance(node, nodes.Constant):
            if self.plan.backend not in node.known:
                node.known[self.plan.backend] = self.plan.constant(node.data)
            value = node.known[self.plan.backend]
        elif isinstance(node, nodes.Count):
            count, ones = (
                Coordinates.counting(self.sizes.of(node.shape[0]), node.dtype),
                node.shape[1:],
            )
            value = count.restrided((*count.shape, *ones), (*count.strides, *[0] * len(ones)))
        elif isinstance(node, nodes.Further):
            value = self.further[node.operands[0]][node.position]
        elif isinstance(node, nodes.Indexable):
            source = self.values[node.operands[0]]
            assert isinstance(source, View)
            value = Table.of(source, node.axes)
        elif isinstance(node, nodes.Rearrange):
            source, arguments = self.values[node.operands[0]], self.sizes.of(node.arguments)
            source = source if isinstance(source, View) else dense(self.plan, source, ())
            if node.how == "reshaped":
                value = reshaped(self.plan, source, arguments[0], self.homes.get(node.operands[0]))
            else:
                value = getattr(source, node.how)(*arguments)
        else:
            assert isinstance(node, Computed)
            value = self.folded(node) or self.memory_for(node)
            if value.buffer.derived is None:
                self.compute(node, value, Window.covering(value.shape))
        self.values[node] = value

    def folded(self, node: Computed) -> View | None:
        """The node's values, computed once, if they come from constants alone."""
        inputs, backend = [self.values[x] for x in node.inputs], self.plan.backend
        views = [x for x in inputs if isinstance(x, View) and not isinstance(x, Coordinates)]
        # What is made from numbers alone is quicker made again than read, unless it is one itself.
        is_ready = (views or not node.shape) and all(x.buffer.derived is not None for x in views)
        if not node.is_fixed or not is_ready or node.further:
            return None

        def fill(plan: Plan, out: View) -> None:
            node.compute(plan, self.sizes, out, Window.covering(node.shape), inputs)

        if backend not in node.known:
            node.known[backend] = self.plan.computed_now(node.shape, node.dtype, fill)
        view: View = node.known[backend]
        return view

    def memory_for(self, node: Node) -> View:
        shape = self.sizes.of(node.shape)
        return self.homes.get(node) or self.spent(node) or self.plan.temporary(shape, node.dtype)

    def spent(self, node: Node) -> View | None:
        """The memory of an operand that a map reads last. It is in the right core's cache."""
        for x in node.extras if isinstance(node, nodes.Map) else ():
            view, users = self.values[x], self.users[x]
            if not isinstance(x, Computed) or x in self.homes or not isinstance(view, View):
                continue
            is_alike = (view.shape, x.dtype) == (self.sizes.of(node.shape), node.dtype)
            is_last = users[-1] is node and all(isinstance(y, Computed) for y in users)
            if view.buffer.base is None and is_alike and is_last:
                return view
        return None

    def deliver(self, node: Computed, out: View, window: Window | None, is_safe: bool) -> None:
        """Write an output, through scratch memory if it is not safe or possible to do directly."""
        self.values[node] = out
        wanted = Window.covering(out.shape) if window is None else window
        hull = node.hull(wanted, out.shape)
        if window is not None:
            out = cropped(out, window.bounds)
        if is_safe and hull == wanted:
            self.compute(node, out, wanted)
        elif wanted.size:
            staged = self.plan.temporary(hull.shape, node.dtype)
            self.compute(node, staged, hull)
            inner = [(w.start - h.start, w.stop - h.start, 1) for w, h in zip(wanted, hull)]
            copy(self.plan, out, cropped(staged, inner))

    def compute(self, node: Computed, out: View, window: Window) -> None:
        further = self.further[node] = [
            self.later_homes.get((node, position))
            or self.plan.temporary(self.sizes.of(shape), dtype)
            for position, (shape, dtype) in enumerate(node.further)
        ]
        inputs = [self.values[x] for x in node.inputs]
        node.compute(self.plan, self.sizes, out, window, inputs, further)
        if self.watch:
            self.watch(self.plan, node, [out, *further])
