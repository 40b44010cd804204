"""The widths of a border around an image."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from lanewise.core.errors import as_integer, invalid


@dataclass(frozen=True, init=False)
class BorderSize:
    """The widths of a border around an image.

    Write `BorderSize()`, `(size)`, `(top_bottom, left_right)` or `(top, right, bottom, left)`.

    >>> lw.BorderSize(1, 2) * 2
    BorderSize(top=2, right=4, bottom=2, left=4)
    """

    top: int
    right: int
    bottom: int
    left: int

    def __init__(self, *sizes: int) -> None:
        if len(sizes) not in (0, 1, 2, 4):
            raise invalid("sizes", f"is {sizes}", "0, 1, 2 or 4 sizes for a BorderSize")
        for side, size in zip(("top", "right", "bottom", "left"), (sizes or (0,)) * 4):
            object.__setattr__(self, side, as_integer(side, size, minimum=0))

    @property
    def sides(self) -> tuple[int, int, int, int]:
        return self.top, self.right, self.bottom, self.left

    @property
    def empty(self) -> bool:
        return not any(self.sides)

    @property
    def uniform(self) -> bool:
        return len(set(self.sides)) == 1

    def limit(self, other: "BorderSize") -> "BorderSize":
        """Return the smaller of the two on each side."""
        if not isinstance(other, BorderSize):
            raise invalid("other", f"is {other!r}", "a BorderSize")
        return BorderSize(*map(min, self.sides, other.sides))

    def __mul__(self, scale: float) -> "BorderSize":
        """Scale each side in float32 and truncate, as ACL does: 100 * 0.29 is 29, not 28."""
        if not isinstance(scale, Real) or not 0 <= scale < 2**64:
            raise invalid("scale", f"is {scale!r}", "a finite number of at least 0")
        return BorderSize(*(int(np.float32(side) * np.float32(scale)) for side in self.sides))

    __rmul__ = __mul__
