"""What both forms of attention share: the problem, its batch, and the weights of a softmax."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lanewise import lang
from lanewise.lang import Formula, Value, select
from lanewise.schedules.axes import along, axes_of, extents, merged, padded
from lanewise.schedules.operands import Operand, View


class Work(NamedTuple):
    """`out = softmax(score(q @ k.T, *extras)) @ v`, for arrays with the same batch axes."""

    out: View
    q: View
    k: View
    v: View
    score: Formula
    extras: Sequence[Operand]
    """They have the shape of the scores."""
    diagonal: int
    """Query i must give no weight to the keys after i + diagonal, which may be skipped."""
    is_guarded: bool
    """Whether a row of the softmax that is NaN becomes zeros."""


def over_batch(
    matrices: Sequence[Operand], batch: Sequence[int]
) -> tuple[tuple[int, ...], list[Operand]]:
    """The fewest loops over a batch, and the matrices with just those leading axes."""
    axes = padded(merged(axes_of(matrices, batch, range(len(batch)))), 3, matrices)
    return extents(axes), [
        x.restrided((*lead.shape, *x.shape[-2:]), (*lead.strides, *x.strides[-2:]))
        if isinstance(x, View)
        else x
        for x, lead in zip(matrices, along(matrices, axes))
    ]


def finite_peak(peak: Value) -> Value:
    """With this, a query that sees no key has weights of 0, and not NaN."""
    return select(peak > -math.inf, peak, 0)


def weight(score: Value, peak: Value) -> Value:
    return lang.negative_exp2((score - peak) * (1 / math.log(2)))


def inverse_total(total: Value) -> Value:
    return select(total == 0, 0, 1 / total)


def guarded(factor: Value, is_guarded: bool) -> Value:
    """A factor of the values, with 0 for NaN. The total keeps its NaN, and so clears the row."""
    return lang.at_least(factor, 0) if is_guarded else factor
