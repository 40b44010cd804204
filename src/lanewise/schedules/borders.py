"""The border rules: which element of an array stands for an index outside it."""

from collections.abc import Sequence

from lanewise import lang
from lanewise.lang import Value, Variable, at_most, clamp, select, when

BORDERS = ("constant", "replicate", "reflect", "symmetric")


def fold(index: Value, extent: Value, border: str) -> Value:
    """The index inside `extent` that `border` reads for any index. "constant" gives the nearest."""
    if border in ("constant", "replicate"):
        return clamp(index, 0, extent - 1)
    repeats = int(border == "symmetric")  # Whether the edge element appears twice.
    period = lang.at_least(2 * (extent - 1 + repeats), 1)
    phase = Variable(select(index < 0, -index - repeats, index))
    with when(phase.value >= period):
        phase.value %= period
    return at_most(phase.value, period - repeats - phase.value)


def locate(
    index: Sequence[Value], extents: Sequence[Value], before: Sequence[Value], border: str
) -> tuple[list[Value], Value]:
    """The source's index for an output's, and whether that is its own place."""
    shifted = [i - b for i, b in zip(index, before)]
    folded = [fold(i, extent, border) for i, extent in zip(shifted, extents)]
    inside = folded[0] == shifted[0]
    for i, j in zip(folded[1:], shifted[1:]):
        inside &= i == j
    return folded, inside
