"""The nodes for matrix products and convolutions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lanewise.core.extents import Sizes
from lanewise.core.shapes import Shape
from lanewise.core.window import Window
from lanewise.graph.nodes import Fusable, Step, cropped, cropped_rows
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.contract import contract_into
from lanewise.schedules.contraction.packing import Panels, pack
from lanewise.schedules.contraction.terms import Floats, choose_terms
from lanewise.schedules.convolve import Geometry, convolve_into
from lanewise.schedules.operands import Operand
from lanewise.schedules.plan import Plan
from lanewise.schedules.stencil.fold import Span
from lanewise.schedules.winograd import TILE_ROWS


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
        image = cropped(image, step.window.bounds[:1])
        rows = self.rows_read(step.sizes, step.window[1])
        image, top = cropped_rows(image, 1, rows) if self.is_direct else (image, -rows.start)
        geometry = geometry._replace(before=(top, *geometry.before[1:]))
        plan, whole = step.plan, step.sizes.of(self.shape)
        convolve_into(
            plan, step.out, image, weights, terms, geometry, self.epilogue, step.extras, whole
        )
