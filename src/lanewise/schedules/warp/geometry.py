"""Where in its source each pixel of a warp lies."""

from lanewise import lang
from lanewise.core.dtypes import f32, i32
from lanewise.lang import Value, convert
from lanewise.schedules.operands import Ref


class Geometry:
    """Made inside a kernel, from the arrays that define it."""

    is_upright: Value | None = None
    """Whether x depends on the column alone, and y on the row. None if that cannot be told."""

    def __init__(self, *arrays: Ref) -> None:
        self.arrays = arrays

    def positions(self, row: Value, column: Value, lanes: int) -> list[Value]:
        """The source's x and y for some neighbours in a row of the output."""
        raise NotImplementedError

    def prefetch(self, row: Value, column: Value) -> None:
        """Start fetching what `positions` will read there."""


class Perspective(Geometry):
    rows = 3

    def __init__(self, matrix: Ref) -> None:
        self.matrix = [[matrix.element(i, j) for j in range(3)] for i in range(self.rows)]

    def positions(self, row: Value, column: Value, lanes: int) -> list[Value]:
        u, v = convert(convert(column, i32) + lang.iota(i32, lanes), f32), convert(row, f32)
        x, y, *depth = (a * u + (b * v + c) for a, b, c in self.matrix)
        return [x / depth[0], y / depth[0]] if depth else [x, y]


class Affine(Perspective):
    rows = 2

    def __init__(self, matrix: Ref) -> None:
        super().__init__(matrix)
        self.is_upright = (self.matrix[0][1] == 0) & (self.matrix[1][0] == 0)


class Maps(Geometry):
    def positions(self, row: Value, column: Value, lanes: int) -> list[Value]:
        return [lang.splat(numbers.at(row).load(column, lanes), lanes) for numbers in self.arrays]

    def prefetch(self, row: Value, column: Value) -> None:
        for numbers in self.arrays:
            numbers.at(row, column).pointer.prefetch()
