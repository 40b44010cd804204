"""Formulas over the window around each pixel, whole or one axis after the other."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lanewise.core.errors import invalid
from lanewise.core.shapes import Shape
from lanewise.graph.array import Array
from lanewise.graph.stages import Tap, stage
from lanewise.lang import Value
from lanewise.ops.movement.borders import border_value
from lanewise.ops.vision.images import extents, require_border, shape_like

Line = Callable[..., Value]
"""Takes the list of a window's pixels along one axis, and then any other operands."""

_LONG_RUN = 11  # From this many pixels on, it pays to combine them in blocks first.


@dataclass(frozen=True)
class Window:
    """An odd number of rows and of columns around each pixel of an image, and its border."""

    rows: int
    columns: int
    border: str
    fill: Any

    @staticmethod
    def on(image: Array, size: tuple[int, int], border: str, value: Any) -> "Window":
        require_border(border)
        _, height, width, _ = extents(image)
        if border == "valid" and (height < size[0] or width < size[1]):
            expected = f"at least {size[0]}x{size[1]} pixels, since the border is 'valid'"
            raise invalid("image", f"has shape {image.shape}", expected)
        return Window(*size, border, border_value(image, value) if border == "constant" else 0)

    def size(self, image: Array) -> tuple[int, int]:
        """That of a result. With the border "valid" it lacks the pixels whose window sticks out."""
        (_, height, width, _), (top, left) = extents(image), self.centre
        return height - 2 * top, width - 2 * left

    @property
    def centre(self) -> tuple[int, int]:
        """The offset from a result's pixel to the middle of its window."""
        return (self.rows // 2, self.columns // 2) if self.border == "valid" else (0, 0)

    def apply(
        self,
        formula: Callable[..., Any],
        *images: Array,
        others: Sequence[Array] = (),
        shape: Shape = (),
    ) -> Array:
        """As `stages.stage`, with offsets that count from the middle of the window."""
        top, left = self.centre

        def centred(pixel: Tap) -> Tap:
            return lambda dy=0, dx=0, channel=None: pixel(dy + top, dx + left, channel)

        def moved(*given: Any) -> Any:
            return formula(*map(centred, given[: len(images)]), *given[len(images) :])

        shape = shape or shape_like(images[0], *self.size(images[0]))
        return stage(moved, images, shape, others, self.border, self.fill)

    def separable(
        self,
        image: Array,
        down: Line,
        across: Line,
        others: Sequence[Array] = (),
        step: int = 1,
        skip: tuple[int, int] = (0, 0),
    ) -> Array:
        """`across` of a row of `down`s of columns; at every `step`th pixel from `skip` on."""
        height, width = ((n - s + step - 1) // step for n, s in zip(self.size(image), skip))
        top, left = (
            c - n // 2 + s for c, n, s in zip(self.centre, (self.rows, self.columns), skip)
        )
        # A constant border goes through the first pass too. The others are the same after it.
        extra = self.columns // 2 * (self.border == "constant")
        columns = stage(
            lambda pixel, *rest: down([pixel(top + i, -extra) for i in range(self.rows)], *rest),
            [image],
            shape_like(image, height, extents(image)[2] + 2 * extra),
            others,
            self.border,
            self.fill,
            [(step, 1)],
        )
        return stage(
            lambda pixel, *rest: across(
                [pixel(0, left + extra + i) for i in range(self.columns)], *rest
            ),
            [columns],
            shape_like(image, height, width),
            others,
            "valid" if self.border == "constant" else self.border,
            steps=[(1, step)],
        )

    def combined(
        self,
        image: Array,
        combine: Callable[[Value, Value], Value],
        widen: Sequence[Callable[[Value], Value]] = (lambda x: x, lambda x: x),
        may_repeat: bool = False,
    ) -> Array:
        """All of each window's pixels in one, in about 4 * sqrt(size) steps.

        Values go through `widen` before they are combined down, and before they are across. If
        pixels `may_repeat`, as in a maximum, some are taken twice.
        """
        extra = self.columns // 2 * (self.border == "constant")
        top, left = self.centre[0] - self.rows // 2, self.centre[1] - self.columns // 2
        height, width = self.size(image)
        down = _Run(
            0, self.rows, (top, -extra), self.border, self.fill, combine, widen[0], may_repeat
        )
        border = "valid" if self.border == "constant" else self.border
        across = _Run(1, self.columns, (0, left + extra), border, 0, combine, widen[1], may_repeat)
        return across(down(image, (height, extents(image)[2] + 2 * extra)), (height, width))


@dataclass(frozen=True)
class _Run:
    """Combines `length` neighbours along an axis, of which the first is at the offset `start`."""

    axis: int
    length: int
    start: tuple[int, int]
    border: str
    fill: Any
    combine: Callable[[Value, Value], Value]
    widen: Callable[[Value], Value]
    may_repeat: bool

    def _offset(self, i: int) -> tuple[int, int]:
        return (0, i) if self.axis else (i, 0)

    def _pixels(self, pixel: Tap, places: range) -> list[Value]:
        offsets = (self._offset(i) for i in places)
        return [self.widen(pixel(self.start[0] + dy, self.start[1] + dx)) for dy, dx in offsets]

    def _total(self, values: Sequence[Value]) -> Value:
        return functools.reduce(self.combine, values)

    def _first(self, image: Array, count: int, size: Sequence[int]) -> Array:
        def formula(pixel: Tap) -> Value:
            return self._total(self._pixels(pixel, range(count)))

        return stage(formula, [image], shape_like(image, *size), (), self.border, self.fill)

    def __call__(self, image: Array, size: tuple[int, int]) -> Array:
        if self.length < _LONG_RUN:
            return self._first(image, self.length, size)
        block = min(range(2, 2 * math.isqrt(self.length)), key=self._steps)
        whole, rest = divmod(self.length, block)
        starts = [i * block for i in range(whole)]
        if self.may_repeat and rest:
            starts, rest = [*starts, self.length - block], 0
        blocks = self._first(image, block, [n + d for n, d in zip(size, self._offset(starts[-1]))])

        def formula(pixel: Tap, block: Tap) -> Value:
            singles = self._pixels(pixel, range(self.length - rest, self.length))
            return self._total([block(*self._offset(i)) for i in starts] + singles)

        borders = [self.border, "valid"]
        return stage(formula, [image, blocks], shape_like(image, *size), (), borders, self.fill)

    def _steps(self, block: int) -> int:
        whole, rest = divmod(self.length, block)
        return block + whole + (min(rest, 1) if self.may_repeat else rest)
