"""How a sweep takes a column of a window: tap by tap, or four rows of bytes by one dot."""

from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, i8, i16, i32, u8
from lanewise.lang import Value, convert
from lanewise.schedules.contraction.terms import byte_for_dots
from lanewise.schedules.lanes import zeros
from lanewise.schedules.reduction.reducer import State
from lanewise.schedules.stencil.fold import Fold, Tap, WeightedSum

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


class _IntegerColumns(Columns):
    """Sums bytes in int32, whichever type the fold has."""

    def result(self, state: State) -> State:
        return [convert(state[0], self.fold.dtype)]


class _ShortColumns(_IntegerColumns):
    def __init__(self, fold: WeightedSum, weights: Weights, fill: Value) -> None:
        super().__init__(fold, [[[convert(w, i16)] for [w] in x] for x in weights], fill)
        self.start = [zeros(i32, weights[0][0][0].lanes)]

    def column(self, values: Sequence[Value]) -> list[Value]:
        return [convert(x, i16) - convert(self.fill, i16) for x in values]

    def step(self, state: State, column: Any, j: int) -> State:
        [total] = state
        for pixels, [weights] in zip(column, self.weights[j]):
            total = lang.dot(total, pixels, weights)
        return [total]


class _ByteColumns(_IntegerColumns):
    def __init__(self, fold: WeightedSum, weights: Weights, fill: Value, pixel: DType) -> None:
        super().__init__(fold, weights, fill)
        self.pixel = pixel
        """The type in which the dots take pixels."""
        self.quads = [self._parts([convert(w, i32) for [w] in column], fold) for column in weights]
        # The zero point goes through the same dots as any pixel, and is taken off beforehand.
        lanes = weights[0][0][0].lanes
        padding = self.column([lang.splat(fill, lanes)] * len(weights[0]))
        total: State = [zeros(i32, lanes)]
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
        if values[0].dtype is self.pixel:
            return quads
        return [lang.bitcast(lang.bitcast(x, u8) ^ 128, self.pixel) for x in quads]

    def step(self, state: State, column: Any, j: int) -> State:
        [total] = state
        for part in self.quads[j]:
            for pixels, weights in zip(column, part):
                total = lang.dot(total, pixels, weights)
        return [total]


def _quads(rows: Sequence[Value], filler: Value) -> list[Value]:
    """Each lane's bytes of four rows, side by side."""
    rows, lanes = [*rows, *[filler] * (-len(rows) % 4)], filler.lanes
    order = [row * lanes + i for i in range(lanes) for row in range(4)]
    return [lang.take(lang.join(rows[i : i + 4]), order) for i in range(0, len(rows), 4)]


def columns_for(fold: Fold, weights: Weights, fill: Value, lanes: int) -> Columns:
    target = lang.current_target()
    if isinstance(fold, WeightedSum) and fill.dtype.is_integer and lanes >= 4:
        if fold.byte_parts and (pixel := byte_for_dots(target, fill.dtype)):
            return _ByteColumns(fold, weights, fill, pixel)
        if "widening" in target.instructions:
            return _ShortColumns(fold, weights, fill)
    return Columns(fold, weights, fill)
