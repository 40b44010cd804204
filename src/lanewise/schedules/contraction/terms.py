"""The terms of a contraction: floats as they are, or narrower numbers in the target's own form.

A word holds neighbouring elements along the depth, which one dot instruction multiplies and adds.
Packing and the kernels move words as they move floats.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

from lanewise.core.dtypes import DType, bf16, f16, f32, i8, i16, i32, i64, u8
from lanewise.lang import Formula, Target, Value
from lanewise.schedules.contraction import steps, words
from lanewise.schedules.contraction.steps import Step
from lanewise.schedules.operands import Operand, Scalar, View
from lanewise.schedules.plan import Plan


@dataclass(frozen=True)
class Floats:
    dtype: DType
    """Of a term."""
    group: ClassVar[int] = 1
    """Elements in a term."""
    rows: ClassVar[int] = 1
    """Those whose terms one step takes."""
    depth: ClassVar[int] = 256
    """The terms that a CPU adds in registers, before it sets their sums aside."""

    @property
    def name(self) -> str:
        """As tuning files have it."""
        return self.dtype.name

    @property
    def step(self) -> Step:
        return steps.multiply_add

    @property
    def sum_type(self) -> DType:
        """Of the sums that `step` adds to."""
        return self.dtype

    @property
    def factors(self) -> tuple[DType, DType] | None:
        """The types in the words of the two sides, if tensor cores take those."""
        return None

    @property
    def padding(self) -> Scalar:
        """The term on the left that adds nothing."""
        return Scalar.of(0, self.dtype)

    @property
    def packing(self) -> object:
        """All that `right` depends on."""
        return type(self)

    def left(self, plan: Plan, x: View) -> View:
        """The terms of a view whose last axis is depth."""
        return x if x.dtype is self.dtype else words.encoded(plan, x, -1, f32, words.single)

    def right(self, plan: Plan, x: View) -> View:
        """The terms of a view whose last axes are depth and columns."""
        return x if x.dtype is self.dtype else words.encoded(plan, x, -2, f32, words.single)


@dataclass(frozen=True)
class Halves(Floats):
    """Float32 rounded to float16. Only short blocks are summed in that type."""

    depth: ClassVar[int] = 64

    def left(self, plan: Plan, x: View) -> View:
        return words.encoded(plan, x, -1, f16, words.half)

    def right(self, plan: Plan, x: View) -> View:
        return words.encoded(plan, x, -2, f16, words.half)


@dataclass(frozen=True)
class BrainPairs(Floats):
    """Two float32, each rounded to bfloat16. The word has the type of the sums."""

    group: ClassVar[int] = 2

    @property
    def name(self) -> str:
        return bf16.name

    @property
    def step(self) -> Step:
        return steps.of_dot(steps.dot_words, bf16, bf16)

    def left(self, plan: Plan, x: View) -> View:
        return replace(words.encoded(plan, x, -1, i32, words.brain_bits), dtype=f32)

    def right(self, plan: Plan, x: View) -> View:
        return replace(words.encoded(plan, x, -2, i32, words.brain_bits), dtype=f32)


@dataclass(frozen=True)
class HalfPairs(Floats):
    """For a GPU: two 16-bit floats, or float32 rounded to them. Their sums are float32."""

    half: DType
    group: ClassVar[int] = 2

    @property
    def name(self) -> str:
        return self.half.name

    @property
    def step(self) -> Step:
        return steps.of_dot(steps.dot_halves, self.half, self.half)

    @property
    def sum_type(self) -> DType:
        return f32

    @property
    def factors(self) -> tuple[DType, DType]:
        return self.half, self.half

    @property
    def packing(self) -> object:
        return type(self), self.half

    @property
    def _encode(self) -> Callable[[Value, Value], Value]:
        return words.half if self.half is f16 else words.brain_bits

    def left(self, plan: Plan, x: View) -> View:
        if x.dtype is self.half and (as_it_is := x.as_words(-1, i32)):
            return as_it_is
        if x.shape[-1] == 3:  # A colour's two words are made in one pass.
            both = words.encoded(plan, x, -1, i64, self._encode)
            return View.dense(both.buffer, (*x.shape[:-1], 2), i32)
        return words.encoded(plan, x, -1, i32, self._encode)

    def right(self, plan: Plan, x: View) -> View:
        return words.encoded(plan, x, -2, i32, self._encode)


@dataclass(frozen=True)
class Pairs(Floats):
    """Two int16 with the zero points taken off: exact for any bytes, on any target."""

    left_zero: Scalar
    right_zero: Operand
    group: ClassVar[int] = 2

    @property
    def name(self) -> str:
        return i16.name

    @property
    def step(self) -> Step:
        return steps.of_dot(steps.dot_words, i16, i16)

    @property
    def sum_type(self) -> DType:
        return i32

    @property
    def packing(self) -> object:
        return type(self), self.right_zero

    def left(self, plan: Plan, x: View) -> View:
        return words.encoded(plan, x, -1, self.dtype, words.centred, self.left_zero)

    def right(self, plan: Plan, x: View) -> View:
        return words.encoded(plan, x, -2, self.dtype, words.centred, self.right_zero)


@dataclass(frozen=True)
class Shorts(Pairs):
    """The same one by one, for a target whose products widen."""

    group: ClassVar[int] = 1
    depth: ClassVar[int] = 512

    @property
    def step(self) -> Step:
        return steps.widening_add


@dataclass(frozen=True)
class Quads(Pairs):
    """Four bytes, with their zero points left in. What those add is taken off the sums."""

    stored: tuple[DType, DType]
    """The types of the two sides."""
    parts: tuple[DType, DType]
    """The types that the instruction takes. A side of the other sign is moved by 128."""
    group: ClassVar[int] = 4

    @property
    def name(self) -> str:
        return i8.name

    @property
    def step(self) -> Step:
        return steps.of_dot(steps.dot_words, *self.parts)

    @property
    def factors(self) -> tuple[DType, DType]:
        return self.parts

    def _shift(self, side: int) -> Scalar:
        return Scalar.of(self.stored[side].lowest - self.parts[side].lowest, i32)

    def _repeated(self, byte: int) -> Scalar:
        word = bytes([byte & 0xFF] * self.group)
        return Scalar(self.dtype, int.from_bytes(word, "little", signed=True))

    @property
    def padding(self) -> Scalar:
        return self._repeated(self.left_zero.word - self._shift(0).word)

    @property
    def right_padding(self) -> Scalar:
        """The term on the right that stands for zeros."""
        assert isinstance(self.right_zero, Scalar)
        return self._repeated(self.right_zero.word - self._shift(1).word)

    @property
    def packing(self) -> object:
        return type(self), self.parts[1]

    def left(self, plan: Plan, x: View) -> View:
        if x.dtype is self.parts[0] and (as_it_is := x.as_words(-1, self.dtype)):
            return as_it_is
        # Against the right's zero point, even the bytes that fill a last word count.
        filler = Scalar.of(self.left_zero.word, x.dtype) if self.right_padding.word else None
        return words.encoded(plan, x, -1, self.dtype, words.shifted, self._shift(0), filler)

    def right(self, plan: Plan, x: View) -> View:
        return words.encoded(plan, x, -2, self.dtype, words.shifted, self._shift(1))


@dataclass(frozen=True)
class Octets(Quads):
    """Eight bytes. One instruction multiplies those of two rows by those of two columns."""

    group: ClassVar[int] = 8
    rows: ClassVar[int] = 2
    depth: ClassVar[int] = 128

    @property
    def step(self) -> Step:
        return steps.of_dot(steps.dot_squares, *self.parts)


def choose_terms(
    target: Target,
    sides: tuple[DType, DType],
    zeros: Sequence[Operand],
    symmetric: bool,
    precision: str,
) -> Floats:
    """`zeros` are the zero points of bytes. `symmetric` says that the right's is its midpoint.

    A `precision` other than "f32" is a permission, which is taken only where it saves time.
    """
    left, has = sides[0], target.instructions
    if target.is_gpu and sides[1].is_half:
        return HalfPairs(i32, sides[1])
    if left is f32 and precision != "f32" and "subgroup_product" in has:
        return HalfPairs(i32, f16 if precision == "f16" else bf16)
    if left in (f32, bf16) and precision == "bf16" and "dot_bf16x2" in has:
        return BrainPairs(f32)
    if left in (f32, f16) and precision == "f16" and "half_multiply_add" in has:
        return Halves(f16)
    if left.is_float:
        return Floats(left.arithmetic)
    left_zero, right_zero = zeros
    assert isinstance(left_zero, Scalar)
    parts = None
    if symmetric and (pixel := byte_for_dots(target, left)):
        parts, right_zero = (pixel, i8), Scalar.of(sides[1].lowest + 128, i32)
    elif isinstance(right_zero, Scalar) and "dot_u8_u8x4" in has:
        parts = left, left
    if parts and "dot_i8_i8_2x2" in has:
        return Octets(i64, left_zero, right_zero, sides, parts)
    if parts:
        return Quads(i32, left_zero, right_zero, sides, parts)
    if "widening" in has:
        return Shorts(i16, left_zero, right_zero)
    return Pairs(i32, left_zero, right_zero)


def byte_for_dots(target: Target, stored: DType) -> DType | None:
    """The type in which the target's dots take bytes against int8: their own, if it can be."""
    return next((x for x in (stored, u8, i8) if f"dot_{x.kind}8_i8x4" in target.instructions), None)


@lru_cache(256)
def with_correction(epilogue: Formula) -> Formula:
    """`epilogue` of a sum less a correction, which becomes its first extra."""

    def corrected(total: Value, correction: Value, *extras: Value) -> Value:
        return epilogue(total - correction, *extras)

    return Formula.trace(corrected, [i32, *epilogue.inputs])
