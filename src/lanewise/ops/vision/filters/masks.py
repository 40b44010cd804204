"""Windows of any outline, and formulas that take them one column after the other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanewise.core.dtypes import DType
from lanewise.core.errors import invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.stages import Tap, looped, stage
from lanewise.lang import Value
from lanewise.ops.vision.images import as_window, extents, require_image, shape_like
from lanewise.ops.vision.windows import Window
from lanewise.schedules.pipeline.stages import Body, Near, Read

Column = tuple[int, ...]
"""The rows that a mask has in one column, as offsets from its middle."""


@dataclass(frozen=True)
class Masked:
    """Some cells of the window around each pixel of an image.

    What `down` computes for a column serves every window that has that column.
    """

    image: Array
    window: Window
    columns: dict[int, Column]
    """Those that are not empty, by their offset from the middle."""

    @staticmethod
    def on(image: Array, size: Any, mask: Any, border: str, value: Any) -> "Masked":
        require_image("image", image)
        cells = _as_cells(size, mask)
        height, width = cells.shape
        columns = {
            x - width // 2: tuple((np.flatnonzero(column) - height // 2).tolist())
            for x, column in enumerate(cells.T)
            if column.any()
        }
        return Masked(image, Window.on(image, (height, width), border, value), columns)

    @property
    def cells(self) -> list[tuple[int, int]]:
        return [(dy, dx) for dx, column in self.columns.items() for dy in column]

    @property
    def is_box(self) -> bool:
        return len(self.cells) == self.window.rows * self.window.columns

    @property
    def _margin(self) -> int:
        """A constant border goes through `down` too. The others are the same after it."""
        return self.window.columns // 2 * (self.window.border == "constant")

    def down(self, formula: Callable[[list[Value]], Value], column: Column, *known: Array) -> Array:
        """`formula` of the pixels of `column`, followed by the `known` results of other calls."""
        window, top = self.window, self.window.centre[0]

        def of_taps(pixel: Tap, *others: Tap) -> Value:
            return formula(
                [pixel(top + dy, -self._margin) for dy in column] + [x() for x in others]
            )

        height, width = window.size(self.image)[0], extents(self.image)[2] + 2 * self._margin
        shape = shape_like(self.image, height, width)
        return stage(of_taps, [self.image, *known], shape, (), window.border, window.fill)

    def across(
        self, formula: Callable[[list[list[Value]]], Value], results: dict[Column, list[Array]]
    ) -> Array:
        """`formula` of a list with the `results` of `down` for each column of the window."""
        window, left = self.window, self.window.centre[1] + self._margin

        def of_taps(*taps: Tap) -> Value:
            remaining = iter(taps)
            own = {column: [next(remaining) for _ in found] for column, found in results.items()}
            return formula([[x(0, left + dx) for x in own[c]] for dx, c in self.columns.items()])

        images = [x for found in results.values() for x in found]
        border = "valid" if window.border == "constant" else window.border
        return stage(of_taps, images, shape_like(self.image, *window.size(self.image)), (), border)


def offsets_in(window: Window) -> tuple[range, range]:
    """A window's rows and columns, as the body of a stage counts them."""
    sides = zip(window.centre, (window.rows, window.columns))
    rows, columns = (range(middle - n // 2, middle + n // 2 + 1) for middle, n in sides)
    return rows, columns


def looped_over(window: Window, body: Body, dtype: DType, image: Array, *others: Array) -> Array:
    """A stage whose `body` may read at all the `offsets_in` a window."""
    rows, columns = (Near(x[0], x[-1]) for x in offsets_in(window))
    shape, read = shape_like(image, *window.size(image)), Read(rows, columns, window.border)
    return looped(body, dtype, shape, [(image, read)], others, window.fill)


def _as_cells(size: Any, mask: Any) -> Any:
    """A 2-D array that is true at the cells of a mask."""
    if isinstance(mask, str):
        require_choice("mask", mask, ("box", "cross", "disk"))
        rows, columns = as_window("size", 3 if size is None else size)
        y, x = np.ogrid[-(rows // 2) : rows // 2 + 1, -(columns // 2) : columns // 2 + 1]
        if mask == "disk":  # The cells whose centres are in the ellipse that touches the sides.
            return (y / rows) ** 2 + (x / columns) ** 2 <= 0.25
        return (y == 0) | (x == 0) | (mask == "box")
    expected = '"box", "cross", "disk", or a 2-D NumPy array with odd sides'
    if not isinstance(mask, tuple | list):
        raise invalid("mask", f"is a {type(mask).__name__}", expected)
    try:
        cells = np.array(mask, np.float64) != 0
    except (TypeError, ValueError):
        raise invalid("mask", "is no table of numbers", expected) from None
    if cells.ndim != 2 or cells.size % 2 == 0:
        raise invalid("mask", f"has shape {cells.shape}", expected)
    if not cells.any():
        raise invalid("mask", "is all 0", "at least one cell that is not")
    if size is not None and as_window("size", size) != cells.shape:
        raise invalid("size", f"is {size!r}", f"None, or the mask's shape {cells.shape}")
    return cells
