"""The primitive for windows that slide over each channel on its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lanewise.core.extents import Sizes
from lanewise.core.shapes import Shape
from lanewise.core.window import Window
from lanewise.graph.array import Array
from lanewise.graph.nodes import Fusable, Step, cropped, cropped_rows
from lanewise.graph.primitives import literal
from lanewise.lang import Formula, Value
from lanewise.schedules.operands import View
from lanewise.schedules.stencil.fold import Fold, Span, Stencil
from lanewise.schedules.stencil.stencil import stencil_into


@dataclass(eq=False, repr=False)
class Slide(Fusable):
    """The operands are the source, a literal for its padding, and any weights."""

    fold: Fold
    axis: int
    """The first of the spatial axes."""
    spans: tuple[Span, ...]
    before: tuple[int, ...]

    def hull(self, window: Window, shape: Shape) -> Window:
        last = self.axis + len(self.spans) - 1  # Rows are whole.
        return Window(*window.bounds[:last], *Window.covering(shape[last:]))

    def rows_read(self, sizes: Sizes, rows: range) -> range:
        """The source's rows, padding included, for some of the result's."""
        return self.spans[0].read(rows, sizes.of(self.before[0]))

    def run(self, step: Step) -> None:
        source, fill, *weights = step.operands
        before = [
            padding - part.start * span.stride
            for padding, span, part in zip(
                step.sizes.of(self.before), self.spans, [*step.window][self.axis :]
            )
        ]
        source = cropped(source, step.window.bounds[: self.axis])
        if len(self.spans) > 1 and not self.fold.locates:
            rows = self.rows_read(step.sizes, step.window[self.axis])
            source, before[0] = cropped_rows(source, self.axis, rows)
        views: list[Any] = [step.out, source, *step.extras]
        if self.axis + len(self.spans) == len(self.shape):
            views = [_with_channel(x) for x in views]
        out, source, *extras = views
        stencil = Stencil(self.fold, self.spans, self.epilogue)
        stencil_into(step.plan, out, stencil, source, before, fill, weights, extras)


def _with_channel(x: Any) -> Any:
    return x.restrided((*x.shape, 1), (*x.strides, 1)) if isinstance(x, View) else x


def stencil(
    x: Array,
    axis: int,
    spans: Sequence[Span],
    before: Sequence[int],
    counts: Sequence[int],
    fold: Fold,
    fill: Any,
    weights: Sequence[Array] = (),
    finish: Callable[..., Value] = lambda total: total,
) -> Array:
    """`finish(*state)` for the state that `fold` makes of each window of `x`.

    The spatial axes start at `axis`, which is not 0, and only an axis of channels may follow them.
    Along each, `counts` windows start `before` the image, in padding that holds the stored value
    `fill`. Weights have the shape of a window and then the channels.
    """
    shape = (*x.shape[:axis], *counts, *x.shape[axis + len(spans) :])
    operands = x.node, literal(fill, x.dtype).node, *(w.node for w in weights)
    last = Formula.trace(finish, fold.state_types())
    return Array(Slide(shape, last.dtype, operands, last, (), fold, axis, (*spans,), (*before,)))
