"""Where the elements of a tensor lie in its memory, and the views that cost no copy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from lanewise.core.shapes import Pick, Shape, picked_shape


def dense_strides(shape: Shape) -> Shape:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)


@dataclass(frozen=True)
class Layout:
    """Element `index` lies at `offset + sum(index * strides)`, all counted in elements."""

    shape: Shape
    strides: Shape
    offset: int

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> tuple[int, int]:
        """The position of the lowest element, and the one after the highest."""
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides)]
        below, above = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
        return self.offset + below, self.offset + above + 1

    def restrided(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> Self:
        return replace(self, shape=tuple(shape), strides=tuple(strides), offset=self.offset + shift)

    def permuted(self, axes: Sequence[int]) -> Self:
        """Keep `axes` in this order. An axis left out stays at its first index."""
        return self.restrided([self.shape[a] for a in axes], [self.strides[a] for a in axes])

    def broadcast(self, shape: Shape) -> Self:
        if shape == self.shape:
            return self
        lead = len(shape) - self.ndim
        kept = [s * (n == m) for s, n, m in zip(self.strides, self.shape, shape[lead:])]
        return self.restrided(shape, [0] * lead + kept)

    def picked(self, picks: Sequence[Pick]) -> Self:
        strides = [0 if pick.axis is None else self.strides[pick.axis] for pick in picks]
        kept = [s * pick.step for s, pick in zip(strides, picks) if pick.length is not None]
        shift = sum(s * pick.start for s, pick in zip(strides, picks))
        return self.restrided(picked_shape(picks), kept, shift)

    def cropped(self, axis: int, start: int, length: int) -> Self:
        shape = list(self.shape)
        shape[axis] = length
        return self.restrided(shape, self.strides, start * self.strides[axis])

    def windows(self, axis: int, count: int, step: int, size: int, dilation: int) -> Self:
        """Turn `axis` into `count` windows, `step` apart. Their taps become a new last axis."""
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = count, strides[axis] * step
        return self.restrided([*shape, size], [*strides, self.strides[axis] * dilation])

    def reshaped(self, shape: Shape) -> Self | None:
        """Return the same elements in another shape, or None if strides cannot express it."""
        if self.size <= 1:
            return self.restrided(shape, dense_strides(shape))
        old = [(n, stride) for n, stride in zip(self.shape, self.strides) if n != 1]
        left, stride = old.pop()
        strides = []
        for extent in reversed(shape):
            if left == 1 and extent != 1:
                left, stride = old.pop()
            while left % extent:
                more, outer = old.pop()
                if outer != left * stride:
                    return None
                left *= more
            strides.append(stride)
            left, stride = left // extent, stride * extent
        return self.restrided(shape, strides[::-1])
