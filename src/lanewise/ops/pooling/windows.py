"""Where the windows of a pooling lie, and the folds that it makes of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, i32, index_type
from lanewise.core.errors import invalid
from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.primitives import elementwise, literal
from lanewise.graph.stencils import stencil
from lanewise.lang import Value, convert, select
from lanewise.ops.checks import as_flag, as_sizes
from lanewise.ops.spatial import as_padding, channels_last, window_count
from lanewise.schedules.stencil.fold import Fold, Span, Tap


@dataclass(frozen=True)
class Largest(Fold):
    def empty(self) -> Sequence[Value]:
        return [lang.constant(self.dtype.lowest, self.dtype)]

    def step(self, state: Sequence[Value], tap: Tap) -> Sequence[Value]:
        return [lang.maximum(state[0], convert(tap.value, self.dtype))]


@dataclass(frozen=True)
class FirstLargest(Fold):
    """The largest value and its position. NaN is the largest of all."""

    @property
    def locates(self) -> bool:
        return True

    def empty(self) -> Sequence[Value]:
        return [lang.constant(self.dtype.lowest, self.dtype), lang.constant(-1, i32)]

    def step(self, state: Sequence[Value], tap: Tap) -> Sequence[Value]:
        (best, position), value = state, convert(tap.value, self.dtype)
        wins = (position < 0) | (~(value <= best) & ~lang.is_nan(best))
        return [select(wins, value, best), select(wins, tap.position, position)]


@dataclass(frozen=True)
class Total(Fold):
    """The sum of the values or of their squares. Integers count from the padding's value."""

    squares: bool

    def empty(self) -> Sequence[Value]:
        return [lang.constant(0, self.dtype)]

    def step(self, state: Sequence[Value], tap: Tap) -> Sequence[Value]:
        value = convert(tap.value, self.dtype)
        if tap.value.dtype.is_integer:
            value -= convert(tap.fill, self.dtype)
        return [lang.multiply_add(value, value, state[0]) if self.squares else state[0] + value]


class Windows:
    """The windows over the `rank` spatial axes of `x`."""

    def __init__(
        self,
        x: Array,
        rank: int,
        size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        ceil_mode: Any,
        layout: str,
    ) -> None:
        self.extents = channels_last("x", x, layout, rank).shape[1:-1]
        first = 1 if layout.endswith("C") else 2
        self.axes = tuple(range(first, first + rank))
        self.sizes = self.extents if size is None else as_sizes("size", size, rank)
        self.strides = self.sizes if stride is None else as_sizes("stride", stride, rank)
        if 0 in self.extents:
            raise invalid("x", f"has {self.extents} pixels", "at least one")
        self.dilations = as_sizes("dilation", dilation, rank)
        self.reaches = [n * gap - (gap - 1) for n, gap in zip(self.sizes, self.dilations)]
        self.padding = as_padding(padding, self.extents, self.reaches, self.strides)
        if any(max(pair) >= reach for pair, reach in zip(self.padding, self.reaches)):
            expected = f"less than the window's size {tuple(self.reaches)}"
            raise invalid("padding", f"is {padding!r}", expected)
        self.is_ceil = as_flag("ceil_mode", ceil_mode)
        ceil = [self.is_ceil] * rank
        self.counts = list(
            map(window_count, self.extents, self.padding, self.reaches, self.strides, ceil)
        )
        self.is_padded = any(pair != (0, 0) for pair in self.padding)
        self.is_whole = (
            not self.is_padded and self.sizes == self.extents and max(self.dilations) == 1
        )

    def folded(self, x: Array, fold: Fold, fill: Any, **options: Any) -> Array:
        spans = list(map(Span, map(int, self.sizes), map(int, self.strides), self.dilations))
        before = [pair[0] for pair in self.padding]
        return stencil(x, self.axes[0], spans, before, self.counts, fold, fill, **options)

    def spread(self, x: Array, fill: Any) -> Array:
        """`x` with a further axis for the taps along each spatial one."""
        steps = list(zip(self.counts, self.strides, self.sizes, self.dilations))
        widths = [(0, 0)] * x.ndim
        for i, (axis, (before, _)) in enumerate(zip(self.axes, self.padding)):
            end = (self.counts[i] - 1) * self.strides[i] + self.reaches[i]
            widths[axis] = before, end - before - x.shape[axis]
        x = primitives.padded(x, widths, "constant", fill)
        for axis, step in zip(self.axes, steps):
            x = primitives.windows(x, axis, *step)
        return x

    def cells(self, dtype: DType, exclude_padding: bool) -> list[Array]:
        """Factors of how many cells each window has: inside the image, or the padded image."""
        if not self.is_ceil and not (self.is_padded and exclude_padding):
            return [literal(math.prod(self.sizes), dtype)]

        def length(gap: int, at: Value, size: Value, stride: Value, *ends: Value) -> Value:
            reached = [lang.at_least(end - at * stride, 0) for end in ends]
            first, last = reached if gap == 1 else [(n + (gap - 1)) // gap for n in reached]
            return convert(lang.at_most(last, size) - first, dtype)

        factors = []
        for i, (before, after) in enumerate(self.padding):
            low, high = (before, before) if exclude_padding else (0, before + after)
            numbers = self.sizes[i], self.strides[i], low, high + self.extents[i]
            wide = index_type(before + self.extents[i] + after + self.strides[i] + self.reaches[i])
            places = primitives.coordinates(self.counts[i], wide)
            lengths = elementwise(
                partial(length, self.dilations[i]), places, *(literal(n, wide) for n in numbers)
            )
            trailing = [1] * (len(self.axes) + 1 - self.axes[i])
            factors.append(primitives.reshaped(lengths, (self.counts[i], *trailing)))
        return factors
