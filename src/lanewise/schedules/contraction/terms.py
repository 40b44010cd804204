"""The terms of a contraction: floats as they are, or narrower numbers in the target's own form.

A word holds neighbouring elements along the depth, which one dot instruction multiplies and adds.
Packing and the kernels move words as they move floats.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import ClassVar

from lanewise import lang
from lanewise.core.dtypes import DType, bf16, f16, f32, i8, i16, i32, i64, u8, u16, unsigned
from lanewise.lang import Formula, Target, Value, convert
from lanewise.lang.ir import lanewise
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.map import copy, map_into
from lanewise.schedules.operands import Operand, Scalar, View
from lanewise.schedules.plan import Plan

Step = Callable[[Value, Value, Value], Value]
"""Adds to a vector of sums the products of a term on the left with a vector of terms."""

_NO_ZERO = Scalar.of(0, i32)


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
        return _multiply_add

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
        return x if x.dtype is self.dtype else _words(plan, x, -1, f32, _single)

    def right(self, plan: Plan, x: View) -> View:
        """The terms of a view whose last axes are depth and columns."""
        return x if x.dtype is self.dtype else _words(plan, x, -2, f32, _single)


@dataclass(frozen=True)
class Halves(Floats):
    """Float32 rounded to float16. Only short blocks are summed in that type."""

    depth: ClassVar[int] = 64

    def left(self, plan: Plan, x: View) -> View:
        return _words(plan, x, -1, f16, _half)

    def right(self, plan: Plan, x: View) -> View:
        return _words(plan, x, -2, f16, _half)


@dataclass(frozen=True)
class BrainPairs(Floats):
    """Two float32, each rounded to bfloat16. The word has the type of the sums."""

    group: ClassVar[int] = 2

    @property
    def name(self) -> str:
        return bf16.name

    @property
    def step(self) -> Step:
        return _dot_step(_dot_words, bf16, bf16)

    def left(self, plan: Plan, x: View) -> View:
        return replace(_words(plan, x, -1, i32, _brain_bits), dtype=f32)

    def right(self, plan: Plan, x: View) -> View:
        return replace(_words(plan, x, -2, i32, _brain_bits), dtype=f32)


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
        return _dot_step(_dot_halves, self.half, self.half)

    @property
    def sum_type(self) -> DType:
        return f32

    @property
    def factors(self) -> tuple[DType, DType]:
        return self.half, self.half

    @property
    def packing(self) -> object:
        return type(self), self.half

    def left(self, plan: Plan, x: View) -> View:
        if x.dtype is self.half and (as_it_is := _as_words(x, -1, i32)):
            return as_it_is
        encode = _half if self.half is f16 else _brain_bits
        if x.shape[-1] == 3:  # A colour's two words are made in one pass.
            both = _words(plan, x, -1, i64, encode)
            return View.dense(both.buffer, (*x.shape[:-1], 2), i32)
        return _words(plan, x, -1, i32, encode)

    def right(self, plan: Plan, x: View) -> View:
        return _words(plan, x, -2, i32, _half if self.half is f16 else _brain_bits)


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
        return _dot_step(_dot_words, i16, i16)

    @property
    def sum_type(self) -> DType:
        return i32

    @property
    def packing(self) -> object:
        return type(self), self.right_zero

    def left(self, plan: Plan, x: View) -> View:
        return _words(plan, x, -1, self.dtype, _centred, self.left_zero)

    def right(self, plan: Plan, x: View) -> View:
        return _words(plan, x, -2, self.dtype, _centred, self.right_zero)


@dataclass(frozen=True)
class Shorts(Pairs):
    """The same one by one, for a target whose products widen."""

    group: ClassVar[int] = 1
    depth: ClassVar[int] = 512

    @property
    def step(self) -> Step:
        return _widening_add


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
        return _dot_step(_dot_words, *self.parts)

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
        if x.dtype is self.parts[0] and (as_it_is := _as_words(x, -1, self.dtype)):
            return as_it_is
        # Against the right's zero point, even the bytes that fill a last word count.
        filler = Scalar.of(self.left_zero.word, x.dtype) if self.right_padding.word else None
        return _words(plan, x, -1, self.dtype, _shifted, self._shift(0), filler)

    def right(self, plan: Plan, x: View) -> View:
        return _words(plan, x, -2, self.dtype, _shifted, self._shift(1))


@dataclass(frozen=True)
class Octets(Quads):
    """Eight bytes. One instruction multiplies those of two rows by those of two columns."""

    group: ClassVar[int] = 8
    rows: ClassVar[int] = 2
    depth: ClassVar[int] = 128

    @property
    def step(self) -> Step:
        return _dot_step(_dot_squares, *self.parts)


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


def widened(plan: Plan, x: View) -> View:
    """16-bit floats as float32. A constant is converted once."""
    formula = _formula(_single, x.dtype, i32)
    fill = partial(map_into, formula=formula, operands=[x, _NO_ZERO])
    return plan.derive(x, "widened", x.shape, f32, fill)


def byte_for_dots(target: Target, stored: DType) -> DType | None:
    """The type in which the target's dots take bytes against int8: their own, if it can be."""
    return next((x for x in (stored, u8, i8) if f"dot_{x.kind}8_i8x4" in target.instructions), None)


@lru_cache(256)
def with_correction(epilogue: Formula) -> Formula:
    """`epilogue` of a sum less a correction, which becomes its first extra."""

    def corrected(total: Value, correction: Value, *extras: Value) -> Value:
        return epilogue(total - correction, *extras)

    return Formula.trace(corrected, [i32, *epilogue.inputs])


def _multiply_add(total: Value, left: Value, right: Value) -> Value:
    return lang.multiply_add(left, right, total)


def _widening_add(total: Value, left: Value, right: Value) -> Value:
    return lang.dot(total, right, left)


@cache  # A step is compiled in, so equal ones must be the same.
def _dot_step(dot: Callable[..., Value], left: DType, right: DType) -> Step:
    return partial(dot, (left, right))


def _dot_words(types: Sequence[DType], total: Value, left: Value, right: Value) -> Value:
    target, parts = lang.current_target(), []
    left, right = lang.bitcast(left, i32), lang.bitcast(right, i32)
    if "word_dot" in target.instructions and types[0].bits == 8:
        return lanewise("word_dot", i32, total, left, right, detail=tuple(types))
    native = right.lanes if target.is_gpu else target.lanes(i32)
    total, repeated = lang.splat(total, right.lanes), lang.split(lang.splat(left, native), types[0])
    for first in range(0, right.lanes, native):
        lanes = range(first, first + native)
        parts.append(
            lang.dot(
                lang.take(total, lanes), repeated, lang.split(lang.take(right, lanes), types[1])
            )
        )
    return lang.join(parts)


def _dot_halves(types: Sequence[DType], total: Value, left: Value, right: Value) -> Value:
    a, b = (convert(lang.split(x, dtype), f32) for x, dtype in zip((left, right), types))
    for i in 0, 1:
        total = lang.multiply_add(lang.take(a, [i]), lang.take(b, range(i, b.lanes, 2)), total)
    return total


def _dot_squares(types: Sequence[DType], total: Value, left: Value, right: Value) -> Value:
    return lang.dot_2x2(total, *map(lang.split, (left, right), types))


def _single(x: Value, _: Value) -> Value:
    return convert(x, f32)


def _half(x: Value, _: Value) -> Value:
    return convert(x, f16)


def _centred(x: Value, zero: Value) -> Value:
    return convert(x, i16) - convert(zero, i16)


def _brain_bits(x: Value, _: Value) -> Value:
    return lang.bitcast(convert(x, bf16), u16)


def _shifted(x: Value, zero: Value) -> Value:
    return lang.bitcast(x, u8) - convert(zero, u8)


@lru_cache(64)
def _formula(body: Callable[..., Value], *inputs: DType) -> Formula:
    return Formula.trace(body, inputs)


@lru_cache(64)
def _word_formula(word: DType, encode: Formula, count: int) -> Formula:
    def joined(zero: Value, *members: Value) -> Value:
        parts = [encode(x, zero) for x in members]
        wide = (convert(lang.bitcast(x, unsigned(x.dtype)), unsigned(word)) for x in parts)
        first, *rest = (x << i * encode.dtype.bits for i, x in enumerate(wide))
        return lang.bitcast(sum(rest, first), word)

    return Formula.trace(joined, [i32, *encode.inputs[:1] * count])


def _kept(x: Value, _: Value) -> Value:
    return x


def _words(
    plan: Plan,
    x: View,
    axis: int,
    word: DType,
    encode: Callable[..., Value],
    zero: Operand = _NO_ZERO,
    filler: Scalar | None = None,
) -> View:
    """`encode(x, zero)` in words along `axis`. Zeros fill the last, or an encoded `filler` does."""
    formula, shape, depth = _formula(encode, x.dtype, i32), list(x.shape), x.shape[axis]
    group = word.itemsize // formula.dtype.itemsize
    shape[axis] = ceil_div(depth, group) * group
    # A pixel of an image makes one word. On a GPU, so do any whole rows of the right side.
    is_rows = (
        plan.target.is_gpu and axis == -2 and x.strides[-1] == 1 and depth % group == 0 < depth
    )
    if (0 < depth < group or is_rows) and isinstance(zero, Scalar):
        count, size = ceil_div(depth, group), min(depth, group)
        made = plan.temporary((*shape[:axis], count, *shape[axis:][1:]), word)
        members = _members(x, axis, count, size) + ([filler] * (group - size) if filler else [])
        map_into(plan, made, _word_formula(word, formula, len(members)), [zero, *members])
        return made
    # Keep the order that `x` has in memory, so that neither pass has to transpose.
    order = list(range(x.ndim))
    if axis == -2 and x.strides[-1] != 1:
        order[-2:] = order[-1], order[-2]
    parts = plan.temporary(tuple(shape[i] for i in order), formula.dtype).permuted(order)
    spare = parts.cropped(axis, depth, shape[axis] - depth)
    if spare.size and filler:
        map_into(plan, spare, formula, [filler, zero])
    elif spare.size:
        copy(plan, spare, Scalar.of(0, formula.dtype))
    map_into(plan, parts.cropped(axis, 0, depth), formula, [x, zero])
    if group == 1:
        return parts
    if parts.strides[axis] == 1 and (words := _as_words(parts, axis, word)):
        return words
    shape[axis] //= group
    words = plan.temporary(tuple(shape), word)
    joined = _word_formula(word, _formula(_kept, parts.dtype, i32), group)
    map_into(plan, words, joined, [_NO_ZERO, *_members(parts, axis, shape[axis], group)])
    return words


def _members(x: View, axis: int, count: int, size: int) -> list[Operand]:
    """For so many words along `axis`, the first element of each, the second, and so on."""
    words = x.windows(axis, count, size, size, 1)
    return [words.cropped(-1, i, 1).permuted(range(x.ndim)) for i in range(size)]


def _as_words(x: View, axis: int, word: DType) -> View | None:
    """The same memory as words, if whole ones lie side by side along `axis`."""
    group, shape, strides = word.itemsize // x.dtype.itemsize, list(x.shape), list(x.strides)
    strides[axis] *= group
    if x.strides[axis] != 1 or any(n % group for n in (shape[axis], x.offset, *strides)):
        return None
    shape[axis] //= group
    words = x.restrided(shape, [stride // group for stride in strides])
    return replace(words, offset=x.offset // group, dtype=word)
