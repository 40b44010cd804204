"""The primitives that every operator is built from. Their shapes may hold symbolic extents."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from lanewise.core.dtypes import DType
from lanewise.core.extents import Sizes, is_symbolic
from lanewise.core.layout import dense_strides
from lanewise.core.shapes import Shape
from lanewise.core.window import Window
from lanewise.lang import Formula
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.concatenate import concatenate_into
from lanewise.schedules.contraction.contract import contract_into
from lanewise.schedules.contraction.packing import Panels, pack
from lanewise.schedules.contraction.terms import Floats, choose_terms
from lanewise.schedules.convolve import Geometry, convolve_into
from lanewise.schedules.map import copy, map_into
from lanewise.schedules.operands import Operand, View
from lanewise.schedules.pad import pad_into
from lanewise.schedules.plan import Plan
from lanewise.schedules.reduction.reduce import reduce_into, runs_along
from lanewise.schedules.reduction.reducer import Reducer, Reduction
from lanewise.schedules.stencil.fold import Span
from lanewise.schedules.winograd.convolve import TILE_ROWS

current_origin: ContextVar[tuple[str, ...]] = ContextVar("origin", default=())


@dataclass(eq=False, repr=False)
class Node:
    shape: Shape
    dtype: DType
    operands: tuple[Node, ...]
    origin: tuple[str, ...] = field(default_factory=current_origin.get, kw_only=True)
    """The names of the operators that it comes from, for profiles."""

    def __post_init__(self) -> None:
        fixed_inputs = all(x.is_fixed for x in self.inputs) and not isinstance(self, Input)
        self.is_fixed: bool = fixed_inputs and not is_symbolic(tuple(vars(self).values()))
        """Whether it is the same in every call."""
        self.known: dict[Any, Any] = {}
        """What has been made of a fixed node: its values on a device, a folded form."""

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(eq=False, repr=False)
class Input(Node):
    position: int


@dataclass(eq=False, repr=False)
class Literal(Node):
    """A number, or a symbolic extent. Kernels take it as an argument."""

    number: Any


@dataclass(eq=False, repr=False)
class Constant(Node):
    data: NDArray[Any]


@dataclass(eq=False, repr=False)
class Count(Node):
    """0, 1, 2 and so on along its one axis. It takes no memory."""


@dataclass(eq=False, repr=False)
class Indexable(Node):
    """The operand as a table, whose `axes` a formula indexes. Its shape has the other axes."""

    axes: tuple[int, ...]


@dataclass(eq=False, repr=False)
class Rearrange(Node):
    """A view of the operand: the `Layout` method called `how`, with `arguments`."""

    how: str
    arguments: tuple[Any, ...]


@dataclass
class Step:
    """What a node needs to add its launches: where to put which part of its result, from what."""

    plan: Plan
    sizes: Sizes
    out: View
    window: Window
    operands: list[Any]
    extras: list[Operand]
    """Broadcast and cropped like `out`."""
    further: Sequence[View]


@dataclass(eq=False, repr=False)
class Computed(Node):
    """A node that runs kernels."""

    @property
    def further(self) -> Sequence[tuple[Shape, DType]]:
        """The results after the first. `Further` nodes stand for them."""
        return ()

    def run(self, step: Step) -> None:
        raise NotImplementedError

    def compute(
        self,
        plan: Plan,
        sizes: Sizes,
        out: View,
        window: Window,
        inputs: Sequence[Operand],
        further: Sequence[View] = (),
    ) -> None:
        """Add the launches that put `window` of the result into `out`."""
        shape, own = sizes.of(self.shape), len(self.operands)
        extras = [x.broadcast(shape) for x in inputs[own:]]
        if window.shape != shape:
            extras = [cropped(x, window.bounds) for x in extras]
        if any(x.size for x in (out, *further)):
            self.run(Step(plan, sizes, out, window, list(inputs[:own]), extras, further))

    def hull(self, window: Window, shape: Shape) -> Window:
        """The least that can be computed with the same result as a whole run has in `window`."""
        return window


@dataclass(eq=False, repr=False)
class Fusable(Computed):
    """A node that stores `epilogue(*its own results, *extras)`, the extras being broadcast."""

    epilogue: Formula
    extras: tuple[Node, ...]

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.operands + self.extras


@dataclass(eq=False, repr=False)
class Map(Fusable):
    """An epilogue alone."""

    def run(self, step: Step) -> None:
        if not self.epilogue.steps:
            copy(step.plan, step.out, step.extras[self.epilogue.result])
        else:
            map_into(step.plan, step.out, self.epilogue, step.extras)


@dataclass(eq=False, repr=False)
class Reduce(Fusable):
    """Reduces `axes` of `element(*operands)`, which has the shape `space`."""

    element: Formula
    space: Shape
    axes: tuple[int, ...]
    reducer: Reducer

    def run(self, step: Step) -> None:
        space = list(step.sizes.of(self.space))
        inputs = [x.broadcast(tuple(space)) for x in step.operands]
        is_along, whole = runs_along(inputs, space, self.axes), math.prod(space)
        others = [axis for axis in range(len(space)) if axis not in self.axes]
        kept = others if len(self.shape) == len(space) else range(len(others))
        for axis, part in zip(others, (step.window[i] for i in kept)):
            inputs, space[axis] = (
                [x.cropped(axis, part.start, len(part)) for x in inputs],
                len(part),
            )
        reduction = Reduction(self.element, self.reducer, self.epilogue)
        out, extras = step.out.permuted(kept), [x.permuted(kept) for x in step.extras]
        reduce_into(step.plan, out, reduction, inputs, space, self.axes, extras, is_along, whole)


@dataclass(eq=False, repr=False)
class Pad(Computed):
    """The operands are the source, and a literal for the constant border."""

    before: tuple[int, ...]
    border: str
    refills: Node | None = None
    """The array whose middle the source is, if the result has its shape and may overwrite it."""

    def run(self, step: Step) -> None:
        source, value = step.operands
        if not isinstance(source, View):  # A number has no axes to pad.
            copy(step.plan, step.out, source)
            return
        before = [b - part.start for b, part in zip(step.sizes.of(self.before), step.window)]
        pad_into(step.plan, step.out, source, before, self.border, value)


@dataclass(eq=False, repr=False)
class Contraction(Fusable):
    """The operands are the two sides and then, for bytes, their zero points."""

    is_symmetric: bool
    """Whether the right side's zero point is the middle of its range."""
    precision: str | None
    """To which its sides may be rounded, if they are float32. None leaves it to `lw.compile`."""

    def terms(self, plan: Plan, operands: Sequence[Operand]) -> Floats:
        sides, zeros = (self.operands[0].dtype, self.operands[1].dtype), operands[2:]
        return choose_terms(plan.target, sides, zeros, self.is_symmetric, self.precision or "f32")


@dataclass(eq=False, repr=False)
class Concatenate(Computed):
    axis: int

    def run(self, step: Step) -> None:
        parts, start, bounds = [], 0, list(step.window.bounds)
        first, end, _ = bounds[self.axis]
        for part in step.operands:
            length = part.shape[self.axis]
            low, high = max(first - start, 0), min(end - start, length)
            bounds[self.axis], start = (low, high, 1), start + length
            if low < high:
                parts.append(cropped(part, bounds))
        concatenate_into(step.plan, step.out, parts, self.axis)


@dataclass(eq=False, repr=False)
class MatMul(Contraction):
    def hull(self, window: Window, shape: Shape) -> Window:
        return Window(*window.bounds[:-1], (0, shape[-1]))  # The right side is packed whole.

    def panels(self, plan: Plan, sizes: Sizes, operands: Sequence[Any]) -> Panels:
        """The right side packed, unless the caller has done so."""
        right, shape = operands[1], sizes.of(self.shape)
        if isinstance(right, Panels):
            return right
        rows = math.prod(shape[right.ndim - 2 : -1])
        return pack(plan, right, right.ndim - 2, self.terms(plan, operands), rows)

    def run(self, step: Step) -> None:
        panels = self.panels(step.plan, step.sizes, step.operands)
        for axis in range(panels.ndim - 3):
            if panels.shape[axis] > 1:
                panels = panels.cropped(axis, step.window[axis].start, len(step.window[axis]))
        left = step.operands[0].broadcast(
            (*step.sizes.of(self.shape[:-1]), step.operands[0].shape[-1])
        )
        left = panels.terms.left(step.plan, cropped(left, step.window.bounds[:-1]))
        contract_into(step.plan, step.out, left, panels, self.epilogue, step.extras)


@dataclass(eq=False, repr=False)
class Convolve(Contraction):
    geometry: Geometry

    def hull(self, window: Window, shape: Shape) -> Window:
        # Winograd's tiles stay whole, and where they are.
        first, end = window[1].start // TILE_ROWS, ceil_div(window[1].stop, TILE_ROWS)
        rows = first * TILE_ROWS, min(end * TILE_ROWS, shape[1])
        return Window(window[0], rows, *Window.covering(shape[2:]))

    @property
    def is_direct(self) -> bool:
        """Whether it may run in bands, which would cost Winograd too much at a stride of 1."""
        is_pointwise = all(taps == 1 for taps in self.operands[1].shape[1:-1])
        return self.geometry.method != "winograd" and (
            is_pointwise or max(self.geometry.stride) > 1
        )

    def rows_read(self, sizes: Sizes, rows: range) -> range:
        """The image's rows, padding included, for some of the result's."""
        stride, gap, top = (x[0] for x in sizes.of(self.geometry)[:3])
        return Span(sizes.of(self.operands[1].shape[1]), stride, gap).read(rows, top)

    def run(self, step: Step) -> None:
        image, weights = step.operands[:2]
        geometry, terms = step.sizes.of(self.geometry), self.terms(step.plan, step.operands)
        image, rows = (
            cropped(image, step.window.bounds[:1]),
            self.rows_read(step.sizes, step.window[1]),
        )
        image, top = cropped_rows(image, 1, rows) if self.is_direct else (image, -rows.start)
        geometry = geometry._replace(before=(top, *geometry.before[1:]))
        convolve_into(
            step.plan,
            step.out,
            image,
            weights,
            terms,
            geometry,
            self.epilogue,
            step.extras,
            step.sizes.of(self.shape),
        )


@dataclass(eq=False, repr=False)
class Custom(Computed):
    """An operator's own loops: `schedule(plan, results, operands, *options)`, on dense results."""

    schedule: Callable[..., None]
    options: tuple[Any, ...]
    results: tuple[tuple[Shape, DType], ...]

    @property
    def further(self) -> Sequence[tuple[Shape, DType]]:
        return self.results[1:]

    def hull(self, window: Window, shape: Shape) -> Window:
        return Window.covering(shape)

    def run(self, step: Step) -> None:
        plan, results = step.plan, [step.out, *step.further]
        targets = [
            x if x.strides == dense_strides(x.shape) else plan.temporary(x.shape, x.dtype)
            for x in results
        ]
        self.schedule(plan, targets, step.operands, *step.sizes.of(self.options))
        for result, target in zip(results, targets):
            if target is not result:
                copy(plan, result, target)


@dataclass(eq=False, repr=False)
class Further(Node):
    """A result of the operand other than its first."""

    position: int


@dataclass(eq=False, repr=False)
class Trimmed(Node):
    """As many rows of the first operand as the second says, which is known only after a run."""


def cropped(operand: Any, bounds: Sequence[tuple[int, int, int]]) -> Any:
    """Narrow the leading axes of a view or a scalar."""
    for axis, (start, stop, _) in enumerate(bounds):
        operand = operand.cropped(axis, start, stop - start)
    return operand


def cropped_rows(image: View, axis: int, rows: range) -> tuple[View, int]:
    """Those of `rows` that exist, or else the nearest one; and the padding before them."""
    first = max(min(rows.start, image.shape[axis] - 1), 0)
    end = min(max(rows.stop, first + 1), image.shape[axis])
    return image.cropped(axis, first, end - first), first - rows.start


def replace_all(
    new: dict[Node, Node], order: Iterable[Node], outputs: Iterable[Node]
) -> list[Node]:
    """Make the `new` nodes, and the others in `order`, read the new in place of the old.

    Returns the new outputs.
    """
    for node in [*new.values(), *order]:
        node.operands = tuple(new.get(x, x) for x in node.operands)
        if isinstance(node, Fusable):
            node.extras = tuple(new.get(x, x) for x in node.extras)
    return [new.get(x, x) for x in outputs]


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """Every node that the outputs need, each after its inputs."""
    order: dict[Node, None] = {}
    stack = [(node, iter(node.inputs)) for node in outputs][::-1]
    while stack:
        inputs = stack[-1][1]
        if (needed := next((x for x in inputs if x not in order), None)) is not None:
            stack.append((needed, iter(needed.inputs)))
        else:
            order[stack.pop()[0]] = None
    return list(order)


def users_of(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for needed in node.inputs:
            users[needed].append(node)
    return users
