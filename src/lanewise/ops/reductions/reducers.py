"""The ways to reduce: what a partial and a total hold for each operation and type."""

from dataclasses import dataclass
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType, f32, i16, i32, i64, integer, u32, u64
from lanewise.lang import Value, constant, convert, select
from lanewise.schedules.reduction.reducer import Reducer, State


def _wide(dtype: DType) -> DType:
    return integer(8, dtype.is_signed)


@dataclass(frozen=True)
class FloatSum(Reducer):
    """Short blocks are added plainly. A total also keeps what its additions have rounded away."""

    squares: bool = False
    neutral = 0.0
    steps = 16

    def step(self, partial: State, elements: State) -> State:
        [total], [x] = partial, elements
        return [lang.multiply_add(x, x, total) if self.squares else total + x]

    def merge(self, a: State, b: State) -> State:
        return [a[0] + b[0]]

    def widen(self, partial: State, position: Value) -> State:
        return [partial[0], constant(0, self.dtype)]

    def combine(self, a: State, b: State) -> State:
        high = a[0] + b[0]  # Knuth's two-sum gives the error of this addition exactly.
        from_b = high - a[0]
        return [high, a[1] + b[1] + ((a[0] - (high - from_b)) + (b[0] - from_b))]

    @staticmethod
    def value(high: Value, low: Value) -> Value:
        return select(lang.is_nan(low), high, high + low)  # An infinite sum has no error term.


@dataclass(frozen=True)
class ProductSum(FloatSum):
    """With the long blocks of a matrix product. On Zen 5, short ones cost a long row a fifth."""

    steps = 256


@dataclass(frozen=True)
class NarrowSum(Reducer):
    """Sums integers of 8 or 16 bits, or the squares of bytes, with dot products into int32."""

    squares: bool = False
    neutral = 0
    steps = 32

    @property
    def group(self) -> int:
        return 4 // self.dtype.itemsize

    def empty(self) -> State:
        return [constant(0, i32)]

    def step(self, partial: State, elements: State) -> State:
        [total], [x] = partial, elements
        if x.lanes == total.lanes:
            return [
                total + (convert(x, i32) * convert(x, i32) if self.squares else convert(x, i32))
            ]
        if not self.squares:
            return [lang.add_neighbours(total, x)]
        if "dot_u8_u8x4" in lang.current_target().instructions:
            return [lang.dot(total, x, x)]
        for half in range(0, x.lanes, x.lanes // 2):
            words = convert(lang.take(x, range(half, half + x.lanes // 2)), i16)
            total = lang.dot(total, words, words)
        return [total]

    def merge(self, a: State, b: State) -> State:
        return [a[0] + b[0]]

    def widen(self, partial: State, position: Value) -> State:
        return [convert(partial[0], i64)]


@dataclass(frozen=True)
class WideSum(Reducer):
    """Sums wide integers exactly: the wrapped sum, and that of the elements' upper halves."""

    neutral = 0

    def empty(self) -> State:
        return [constant(0, self.dtype)] * 2

    def step(self, partial: State, elements: State) -> State:
        [x] = elements
        return self.merge(partial, [x, x >> x.dtype.bits // 2])

    def merge(self, a: State, b: State) -> State:
        return [a[0] + b[0], a[1] + b[1]]

    def widen(self, partial: State, position: Value) -> State:
        if self.dtype.bits == 64:
            return partial
        wrapped, upper = partial
        lower = lang.bitcast(wrapped - (upper << 16), integer(4, signed=False))
        return [(convert(upper, i64) << 16) + convert(lower, i64)]

    def combine(self, a: State, b: State) -> State:
        return [p + q for p, q in zip(a, b)]

    @staticmethod
    def halves(wrapped: Value, upper: Value) -> tuple[Value, Value]:
        """A 64-bit total as `(high << 32) + low`, with `low` of 32 bits."""
        lower = lang.bitcast(wrapped - (upper << 32), u64)
        return upper + lang.bitcast(lower >> 32, upper.dtype), lower & 0xFFFFFFFF


@dataclass(frozen=True)
class WordSquares(WideSum):
    """Sums the squares of int16 in pairs, each of which just fits a uint32."""

    group = 2

    def empty(self) -> State:
        return [constant(0, u32)] * 2

    def step(self, partial: State, elements: State) -> State:
        [x], zeros = elements, lang.splat(constant(0, i32), partial[0].lanes)
        return super().step(partial, [lang.bitcast(lang.dot(zeros, x, x), u32)])


@dataclass(frozen=True)
class WideSquares(Reducer):
    """Sums the squares of integers in uint64."""

    wraps: bool = False
    neutral = 0

    def empty(self) -> State:
        return [constant(0, u64)]

    def step(self, partial: State, elements: State) -> State:
        size = convert(lang.absolute(elements[0]), u64)
        if self.dtype.bits == 16:  # A block of these cannot overflow.
            return [partial[0] + size * size]
        fits = size < 2**32
        return self.merge(
            partial, [size * size if self.wraps else select(fits, size * size, u64.highest)]
        )

    def merge(self, a: State, b: State) -> State:
        return [a[0] + b[0] if self.wraps else lang.saturating_add(a[0], b[0])]


@dataclass(frozen=True)
class EstimatedSquares(WideSquares):
    """For 32 bits. A block's sum may wrap, and a float estimate tells afterwards whether it has."""

    def empty(self) -> State:
        return [constant(0, u64), constant(0, f32)]

    def step(self, partial: State, elements: State) -> State:
        x, rough = convert(elements[0], _wide(self.dtype)), convert(elements[0], f32)
        return [partial[0] + lang.bitcast(x * x, u64), lang.multiply_add(rough, rough, partial[1])]

    def merge(self, a: State, b: State) -> State:
        return [p + q for p, q in zip(a, b)]

    def widen(self, partial: State, position: Value) -> State:
        wrapped, estimate = partial
        return [select(estimate - convert(wrapped, f32) > 2.0**63, u64.highest, wrapped)]

    def combine(self, a: State, b: State) -> State:
        return super().merge(a, b)


@dataclass(frozen=True)
class Product(Reducer):
    neutral = 1

    def merge(self, a: State, b: State) -> State:
        return [p * q for p, q in zip(a, b)]


@dataclass(frozen=True)
class IntegerProduct(Product):
    """The wrapped 64-bit product, and a float estimate that tells whether it has wrapped."""

    def empty(self) -> State:
        return [constant(1, _wide(self.dtype)), constant(1, f32)]

    def step(self, partial: State, elements: State) -> State:
        return self.merge(partial, [convert(elements[0], part.dtype) for part in partial])

    @staticmethod
    def value(wrapped: Value, estimate: Value) -> Value:
        # A zero after an overflow makes the estimate NaN, and then `wrapped` is rightly 0.
        overflowed = lang.absolute(estimate - convert(wrapped, f32)) > 2.0**62
        limit = select(
            estimate < 0, constant(wrapped.dtype.lowest, wrapped.dtype), wrapped.dtype.highest
        )
        return select(overflowed, limit, wrapped)


@dataclass(frozen=True)
class Extreme(Reducer):
    """The largest or the smallest element. NaN wins."""

    largest: bool

    @property
    def neutral(self) -> Any:
        return self.dtype.lowest if self.largest else self.dtype.highest

    def merge(self, a: State, b: State) -> State:
        return [(lang.maximum if self.largest else lang.minimum)(a[0], b[0])]


@dataclass(frozen=True)
class Peak(Extreme):
    """The same in one instruction a step, by passing over NaN. Its user must notice that later."""

    def merge(self, a: State, b: State) -> State:
        return [(lang.at_least if self.largest else lang.at_most)(b[0], a[0])]


@dataclass(frozen=True)
class FirstExtreme(Extreme):
    """The extreme, and the first position that has it."""

    locates = True
    steps = 16

    def widen(self, partial: State, position: Value) -> State:
        return [partial[0], position]

    def combine(self, a: State, b: State) -> State:
        (p, i), (q, j) = a, b
        better, level = (q > p if self.largest else q < p), q == p
        if self.dtype.is_float:
            better |= lang.is_nan(q) & ~lang.is_nan(p)
            level |= lang.is_nan(q) & lang.is_nan(p)
        takes_b = better | level & (j < i)
        return [select(takes_b, q, p), select(takes_b, j, i)]
