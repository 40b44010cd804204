"""The innermost step of a contraction, for each form of terms."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from lanewise import lang
from lanewise.core.dtypes import DType, f32, i32
from lanewise.lang import Value, convert
from lanewise.lang.ir import lanewise

Step = Callable[[Value, Value, Value], Value]
"""Adds to a vector of sums the products of a term on the left with a vector of terms."""


def multiply_add(total: Value, left: Value, right: Value) -> Value:
    return lang.multiply_add(left, right, total)


def widening_add(total: Value, left: Value, right: Value) -> Value:
    return lang.dot(total, right, left)


@cache  # A step is compiled in, so equal ones must be the same.
def of_dot(dot: Callable[..., Value], left: DType, right: DType) -> Step:
    return partial(dot, (left, right))


def dot_words(types: Sequence[DType], total: Value, left: Value, right: Value) -> Value:
    target, parts = lang.current_target(), []
    left, right = lang.bitcast(left, i32), lang.bitcast(right, i32)
    if "word_dot" in target.instructions and types[0].bits == 8:
        return lanewise("word_dot", i32, total, left, right, detail=tuple(types))
    native = right.lanes if target.is_gpu else target.lanes(i32)
    total, repeated = lang.splat(total, right.lanes), lang.split(lang.splat(left, native), types[0])
    for first in range(0, right.lanes, native):
        sums, terms = (lang.take(x, range(first, first + native)) for x in (total, right))
        parts.append(lang.dot(sums, repeated, lang.split(terms, types[1])))
    return lang.join(parts)


def dot_halves(types: Sequence[DType], total: Value, left: Value, right: Value) -> Value:
    a, b = (convert(lang.split(x, dtype), f32) for x, dtype in zip((left, right), types))
    for i in 0, 1:
        total = lang.multiply_add(lang.take(a, [i]), lang.take(b, range(i, b.lanes, 2)), total)
    return total


def dot_squares(types: Sequence[DType], total: Value, left: Value, right: Value) -> Value:
    return lang.dot_2x2(total, *map(lang.split, (left, right), types))
