"""How a sweep takes a column of a window: tap by tap, or four rows of bytes by one dot."""

from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i8, i32, u8
from lanewise.lang import Value, convert
from lanewise.schedules.fold import Fold, Tap, WeightedSum

State = Sequence[Value]
Weights = Sequence[Sequence[Sequence[Value]]]
"""By column and then by row, a vector of each array of weights."""


class Columns:
    def __init__(self, fold: Fold, weights: Weights, fill: Value) -> None:
        self.fold, self.weights, self.fill = fold, weights, fill
        self.start: State = fold.empty()

    def column(self, values: Sequence[Value]) -> Any:
        """What `step` takes for a column's values."""
        return values

    def step(self, state: State, column: Any, j: int) -> State:
        for value, weights in zip(column, self.weights[j]):
            state = self.fold.step(state, Tap(value, self.fill, weights, self.fill))
        return state

    def result(self, state: State) -> State:
        return state


class _ByteColumns(Columns):
    def __init__(self, fold: WeightedSum, weights: Weights, fill: Value) -> None:
        super().__init__(fold, weights, fill)
        self.quads = [self._parts([convert(w, i32) for [w] in column], fold) for column in weights]
        # The zero point goes through the same dots as any pixel, and is taken off beforehand.
        lanes = weights[0][0][0].lanes
        padding = self.column([lang.splat(fill, lanes)] * len(weights[0]))
        total: State = [lang.splat(lang.constant(0, i32), lanes)]
        for j in range(len(weights)):
            total = self.step(total, padding, j)
        self.start = [-total[0]]

    @staticmethod
    def _parts(weights: list[Value], fold: WeightedSum) -> list[list[Value]]:
        """Weights as sums of int8."""
        parts = []
        for _ in range(fold.byte_parts):
            own = [lang.clamp(w, i8.lowest, i8.highest) for w in weights]
            parts.append(_quads([convert(w, i8) for w in own], filler=convert(own[0] * 0, i8)))
            weights = [w - part for w, part in zip(weights, own)]
        return parts

    def column(self, values: Sequence[Value]) -> list[Value]:
        quads = _quads(values, filler=values[-1])
        return quads if values[0].dtype is u8 else [lang.bitcast(x, u8) ^ 128 for x in quads]

    def step(self, state: State, column: Any, j: int) -> State:
        [total] = state
        for part in self.quads[j]:
            for pixels, weights in zip(column, part):
                total = lang.dot(total, pixels, weights)
        return [total]

    def result(self, state: State) -> State:
        return [convert(state[0], self.fold.dtype)]


def _quads(rows: Sequence[Value], filler: Value) -> list[Value]:
    """Each lane's bytes of four rows, side by side."""
    rows, lanes = [*rows, *[filler] * (-len(rows) % 4)], filler.lanes
    order = [row * lanes + i for i in range(lanes) for row in range(4)]
    return [lang.take(lang.join(rows[i : i + 4]), order) for i in range(0, len(rows), 4)]


def columns_for(fold: Fold, weights: Weights, fill: Value, lanes: int) -> Columns:
    has_dots = "dot_u8_i8x4" in lang.current_target().instructions and lanes >= 4
    if has_dots and isinstance(fold, WeightedSum) and fold.byte_parts:
        return _ByteColumns(fold, weights, fill)
    return Columns(fold, weights, fill)
