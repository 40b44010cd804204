"""Turns the axes of some views into the fewest loops that walk them together."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from lanewise.schedules.operands import Operand, View


class Axis(NamedTuple):
    extent: int
    strides: tuple[int, ...]
    """One for each operand. A scalar's is 0."""


def ceil_div(a: Any, b: Any) -> Any:
    return (a + (b - 1)) // b


def round_up(n: Any, multiple: Any) -> Any:
    return ceil_div(n, multiple) * multiple


def ceil_power_of_two(n: int) -> int:
    return 1 << (max(n, 1) - 1).bit_length()


def floor_power_of_two(n: int) -> int:
    return 1 << n.bit_length() - 1


def axes_of(operands: Sequence[Operand], shape: Sequence[int], axes: Iterable[int]) -> list[Axis]:
    return [
        Axis(shape[axis], tuple(x.strides[axis] if isinstance(x, View) else 0 for x in operands))
        for axis in axes
    ]


def merged(axes: Sequence[Axis]) -> list[Axis]:
    """Drop axes of extent 1, and join each axis that continues the next in every operand."""
    result: list[Axis] = []
    for axis in axes:
        if axis.extent == 1:
            continue
        if result and result[-1].strides == tuple(s * axis.extent for s in axis.strides):
            axis = Axis(result.pop().extent * axis.extent, axis.strides)
        result.append(axis)
    return result


def padded(axes: Sequence[Axis], rank: int, operands: Sequence[Operand]) -> list[Axis]:
    """Add leading axes of extent 1, so that one kernel serves every rank up to `rank`."""
    unit = Axis(1, (1,) * len(operands))
    return [unit] * (rank - len(axes)) + list(axes)


def longer_inside(axes: Sequence[Axis], tasks: int) -> list[Axis]:
    """Swap the last two axes if the inner one is too short to pay for its loop.

    Not if tasks would then part along that one, since they would write to the same cache lines.
    """
    swaps = len(axes) > 1 and axes[-1].extent < min(axes[-2].extent, 5)
    swaps &= math.prod(extents(axes[:-2])) >= tasks
    return [*axes[:-2], axes[-1], axes[-2]] if swaps else list(axes)


def extents(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.extent for axis in axes)


def along(operands: Sequence[Operand], axes: Sequence[Axis]) -> list[Any]:
    """The operands with just these axes."""
    shape = extents(axes)
    return [
        x.restrided(shape, [axis.strides[i] for axis in axes]) if isinstance(x, View) else x
        for i, x in enumerate(operands)
    ]
