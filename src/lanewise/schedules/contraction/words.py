"""Turns the elements of a view into terms, and packs narrow ones into words."""

from collections.abc import Callable
from functools import lru_cache, partial

from lanewise import lang
from lanewise.core.dtypes import DType, bf16, f16, f32, i16, i32, u8, u16, unsigned
from lanewise.lang import Formula, Value, convert
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.map import copy, map_into
from lanewise.schedules.operands import Operand, Scalar, View
from lanewise.schedules.plan import Plan

_NO_ZERO = Scalar.of(0, i32)


def widened(plan: Plan, x: View) -> View:
    """16-bit floats as float32. A constant is converted once."""
    formula = _formula(single, x.dtype, i32)
    fill = partial(map_into, formula=formula, operands=[x, _NO_ZERO])
    return plan.derive(x, "widened", x.shape, f32, fill)


# The encodings. Each takes an element and its zero point.


def single(x: Value, _: Value) -> Value:
    return convert(x, f32)


def half(x: Value, _: Value) -> Value:
    return convert(x, f16)


def centred(x: Value, zero: Value) -> Value:
    return convert(x, i16) - convert(zero, i16)


def brain_bits(x: Value, _: Value) -> Value:
    return lang.bitcast(convert(x, bf16), u16)


def shifted(x: Value, zero: Value) -> Value:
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


def encoded(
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
    has_rows = axis == -2 and x.strides[-1] == 1 and depth % group == 0 < depth
    if (0 < depth < group or (has_rows and plan.target.is_gpu)) and isinstance(zero, Scalar):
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
    if parts.strides[axis] == 1 and (words := parts.as_words(axis, word)):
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
