"""A CPU's tile of a warp, and the notes that it keeps for each vector of a row."""

from collections.abc import Iterator
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import f32
from lanewise.lang import Pointer, Value, at_most, loop

TILE_ROWS, TILE_COLUMNS = 64, 512


class Tile(NamedTuple):
    top: Value
    bottom: Value
    left: Value
    right: Value

    def vectors(self) -> Iterator[tuple[Value, Value]]:
        """Each vector's slot in the notes, and its first column. The last one may overlap."""
        for slot in loop(0, self.right - self.left, vector_lanes()):
            yield slot, at_most(self.left + slot, self.right - vector_lanes())


def vector_lanes() -> int:
    return lang.current_target().lanes(f32)


def noted(slot: Value, x: Value) -> Pointer:
    """An array on the stack, to which the loop over a tile's vectors stores each one's `x`."""
    notes = lang.private(x.dtype, TILE_COLUMNS)
    (notes + slot).store(x)
    return notes


def recalled(notes: Pointer, slot: Value) -> Value:
    return (notes + slot).load(vector_lanes())
