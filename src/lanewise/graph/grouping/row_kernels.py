"""On a GPU, the maps and reductions of a chain that have the same rows become one kernel."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.core.extents import Sizes
from lanewise.core.shapes import Shape
from lanewise.graph.nodes import Fusable, Map, Node, Reduce, cropped, users_of
from lanewise.schedules.operands import View
from lanewise.schedules.plan import Plan
from lanewise.schedules.reduction.reduce import chain_into, runs_along
from lanewise.schedules.reduction.reducer import Stage

_MOST_VIEWS = 10  # More would not fit the arguments that OpenCL promises.


class RowKernel(NamedTuple):
    members: list[Fusable]
    """The last gives the result, and nothing else reads the others."""
    space: Shape
    axes: tuple[int, ...]

    @property
    def row(self) -> Shape:
        """The shape of what has one element for each row."""
        return tuple(1 if axis in self.axes else n for axis, n in enumerate(self.space))

    def run(
        self,
        plan: Plan,
        sizes: Sizes,
        out: View,
        bounds: Sequence[tuple[int, int, int]],
        values: Mapping[Node, Any],
    ) -> bool:
        """Put into `out` the rows within `bounds`, given the `values` from outside, if it can."""
        stages, reads = self._stages(sizes)
        kept = [axis for axis in range(len(self.space)) if axis not in self.axes]
        last = sizes.of(self.members[-1].shape)
        inputs = [values[x].broadcast(self.space) for x, shape in reads if shape is None]
        if not inputs or sum(isinstance(values[x], View) for x, _ in reads) > _MOST_VIEWS:
            return False

        def per_row(x: Any, shape: Shape) -> Any:
            return x.permuted(kept) if len(shape) == len(self.space) else x

        extras = [
            per_row(cropped(values[x].broadcast(shape), bounds), shape)
            for x, shape in reads
            if shape is not None
        ]
        return chain_into(
            plan,
            per_row(out, last) if stages[-1].is_per_row else out,
            stages,
            [cropped(x, bounds) for x in inputs],
            (*out.shape[: len(bounds)], *self.space[len(bounds) :]),
            self.axes,
            extras,
            runs_along(inputs, self.space, self.axes),
            math.prod(self.space),
        )

    def _stages(self, sizes: Sizes) -> tuple[list[Stage], list[tuple[Node, Shape | None]]]:
        """And the nodes that they read from outside, with the reader's shape if that is per row."""
        shapes = {
            m: sizes.of(m.shape) if isinstance(m, Reduce) or sizes.of(m.shape) == self.row else None
            for m in self.members
        }
        uses = [(x, None) for m in self.members for x in m.operands if x not in shapes] + [
            (x, shapes[m]) for m in self.members for x in m.extras if x not in shapes
        ]
        reads = sorted(dict.fromkeys(uses), key=lambda use: use[1] is not None)

        def numbers(nodes: Sequence[Node], shape: Shape | None) -> tuple[int, ...]:
            inside: list[Node] = [*self.members]
            return tuple(
                len(reads) + inside.index(x) if x in shapes else reads.index((x, shape))
                for x in nodes
            )

        stages = []
        for m, shape in shapes.items():
            own = (m.reducer, m.element, numbers(m.operands, None)) if isinstance(m, Reduce) else ()
            stages.append(Stage(m.epilogue, numbers(m.extras, shape), shape is not None, *own))
        return stages, reads


def row_kernels(members: Sequence[Fusable], sizes: Sizes) -> dict[Node, RowKernel]:
    """The kernels that some of a chain's members make, by their last member."""
    users, free, found = users_of(members), list(members), dict[Node, RowKernel]()
    while free:
        candidates = (
            _gathered(free, users, sizes, RowKernel([], sizes.of(x.space), x.axes))
            for x in reversed(free)
            if isinstance(x, Reduce)
        )
        last = free[-1]
        kernel = next((x for x in candidates if _is_worthwhile(x)), None)
        if kernel:
            found[last] = kernel
        free = [x for x in free if x not in (kernel.members if kernel else [last])]
    return found


def _gathered(
    free: Sequence[Fusable], users: Mapping[Node, list[Node]], sizes: Sizes, kernel: RowKernel
) -> RowKernel:
    """Give `kernel` the last of `free`, and all that only its members read, as far as they fit."""
    for x in reversed(free):
        is_last, shape = x is free[-1], sizes.of(x.shape)
        if isinstance(x, Reduce):
            fits = (sizes.of(x.space), x.axes) == kernel[1:] and (is_last or shape == kernel.row)
        else:
            fits = isinstance(x, Map) and shape in (kernel.space, kernel.row)
        if fits and (is_last or all(user in kernel.members for user in users[x])):
            kernel.members.insert(0, x)
    return kernel


def _is_worthwhile(kernel: RowKernel) -> bool:
    return len(kernel.members) > 1 and any(isinstance(x, Reduce) for x in kernel.members)
