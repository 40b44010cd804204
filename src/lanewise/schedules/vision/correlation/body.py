"""The body of a stage that weighs a window's pixels by taps that are known only at run time."""

from collections.abc import Iterator
from dataclasses import dataclass

from lanewise import lang
from lanewise.core.dtypes import DType, f32, i32, i64, u8
from lanewise.lang import Index, Value, Variable, convert, loop, select, when
from lanewise.schedules.pipeline.stages import Taps

# Below this, float32 has every whole sum, and its quotient lies on the right side of any half.
_EXACT_IN_FLOATS = 2**22
_UNROLLED = 49
PIXELS, WEIGHTS, DIVISOR, LARGEST_SUM, WHOLE_WEIGHTS = range(5)


@dataclass(frozen=True)
class Correlation:
    """Its sources are the pixels and the taps in float32, and the divisor.

    If these are all whole numbers, a fourth is a bound on the size of the sums, and a fifth has
    the taps as integers.
    """

    rows: range
    columns: range
    dtype: DType
    rounding: str
    is_whole: bool
    divides: bool
    is_grey: bool
    is_transposed: bool = False
    """Whether its rows are the columns of the taps."""

    @property
    def dtypes(self) -> tuple[DType, ...]:
        return f32, u8  # The lanes of bytes make four sums, which hide each other's latency.

    @property
    def operations(self) -> int:
        return 2 * len(self.rows) * len(self.columns)

    def __call__(self, taps: Taps) -> Value:
        if not self.is_whole:
            return self._in_floats(taps)
        result = Variable(lang.constant(0, self.dtype), taps.lanes)
        is_small = taps.number(LARGEST_SUM, 0) < _EXACT_IN_FLOATS
        with when(is_small):
            result.value = self._in_floats(taps)
        with when(~is_small):
            result.value = self._in_integers(taps)
        return result.value

    def _tap(self, dy: Index, dx: Index) -> Index:
        i, j = dy - self.rows.start, dx - self.columns.start
        return j * len(self.rows) + i if self.is_transposed else i * len(self.columns) + j

    def _in_floats(self, taps: Taps) -> Value:
        # Odd and even columns have their own sums, so that neither waits for the other.
        totals = [Variable(lang.constant(0, f32), taps.lanes) for _ in range(2)]
        is_unrolled = len(self.rows) * len(self.columns) <= _UNROLLED
        for dy in self.rows if is_unrolled else loop(self.rows.start, self.rows.stop):
            for i, pixel in enumerate(self._row(taps, dy)):
                weight, total = taps.number(WEIGHTS, self._tap(dy, self.columns[i])), totals[i % 2]
                total.value = lang.multiply_add(pixel, weight, total.value)
        return self.finished(totals[0].value + totals[1].value, taps(DIVISOR))

    def finished(self, total: Value, divisor: Value) -> Value:
        """The result for a sum in floats."""
        x = total / convert(divisor, total.dtype) if self.divides else total
        rounds = self.dtype.is_integer and self.rounding == "nearest"
        return lang.saturate(lang.rint(x) if rounds else x, self.dtype)

    def _row(self, taps: Taps, dy: Index) -> Iterator[Value]:
        """The pixels under a row of taps.

        A load of 64 bytes nearly always spans two cache lines, which takes twice as long as the
        arithmetic. So every other vector is picked from its neighbours, if lanes are pixels.
        """
        picks = self.is_grey and taps.lanes > 1 and lang.current_target().vector_bytes == 64
        between = [*range(1, taps.lanes), 2 * taps.lanes - 2]
        yield (left := taps(PIXELS, dy, self.columns[0]))
        for dx in self.columns[2::2]:
            right = taps(PIXELS, dy, dx)
            yield lang.shuffle(left, right, between) if picks else taps(PIXELS, dy, dx - 1)
            yield (left := right)

    def _in_integers(self, taps: Taps) -> Value:
        total = Variable(lang.constant(0, i64), taps.lanes)
        for dy in loop(self.rows.start, self.rows.stop):
            for dx in loop(self.columns.start, self.columns.stop):
                pixel = convert(convert(taps(PIXELS, dy, dx), i32), i64)
                total.value += pixel * convert(taps.number(WHOLE_WEIGHTS, self._tap(dy, dx)), i64)
        x = _quotient(total.value, taps(DIVISOR), self.rounding) if self.divides else total.value
        return lang.saturate(x, self.dtype)


def _quotient(total: Value, divisor: Value, rounding: str) -> Value:
    """Halves go to even, as they do in floats."""
    size = select(total < 0, -total, total)
    whole = size / divisor
    if rounding == "nearest":
        rest = size - whole * divisor
        whole += convert(rest + (whole & 1) > divisor - rest, i64)
    return select(total < 0, -whole, whole)
