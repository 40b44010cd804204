"""The nodes of a graph, whose shapes may hold symbolic extents, and the ways to walk one.

`contractions`, `stencils`, `stages` and `attention` have further kinds.
"""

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
from lanewise.schedules.concatenate import concatenate_into
from lanewise.schedules.map import copy, map_into
from lanewise.schedules.operands import Operand, View
from lanewise.schedules.pad import pad_into
from lanewise.schedules.plan import Plan
from lanewise.schedules.reduction.reduce import reduce_into, runs_along
from lanewise.schedules.reduction.reducer import Reducer, Reduction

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
    """0, 1, 2 and so on along its first axis. It takes no memory."""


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
            inputs = [x.cropped(axis, part.start, len(part)) for x in inputs]
            space[axis] = len(part)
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
