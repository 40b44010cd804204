"""Attention as a node: a chain of primitives, which a single kernel replaces where it can."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.graph.array import Array
from lanewise.graph.contractions import MatMul
from lanewise.graph.grouping.chains import Chain
from lanewise.graph.grouping.fusion import fuse
from lanewise.graph.nodes import Fusable, Input, Step, cropped, in_order
from lanewise.lang import Formula
from lanewise.schedules.attention import cpu, gpu
from lanewise.schedules.attention.work import Work
from lanewise.schedules.indexing import Coordinates
from lanewise.schedules.map import dense, map_into
from lanewise.schedules.operands import View
from lanewise.schedules.plan import Plan

_FEW_QUERIES, _MANY_KEYS = 12, 256


@dataclass(eq=False, repr=False)
class Attention(Chain):
    """The operands are q, k.T and v, and then what the scores take besides the products."""

    diagonal: int | None
    """If given, query i gives no weight to the keys after i + diagonal."""
    is_guarded: bool
    """Whether a row of the softmax that is NaN becomes zeros."""

    def run(self, step: Step) -> None:
        plan, (q, k, v, *others) = step.plan, step.operands
        if plan.target.is_gpu and self._run_on_gpu(step):
            return
        q, k, v = (_widened(plan, x, self._scores.dtype) for x in (q, _turned(k), v))
        # A chain runs in bands only if its operands are in memory.
        others = [dense(plan, x, x.shape) if isinstance(x, Coordinates) else x for x in others]
        step = replace(step, operands=[q, _turned(k), v, *others])
        if plan.target.is_gpu or not self._run_on_cpu(step):
            super().run(step)

    @property
    def _scores(self) -> MatMul:
        assert isinstance(self.members[0], MatMul)
        return self.members[0]

    def _run_on_cpu(self, step: Step) -> bool:
        *_, queries, keys = step.sizes.of(self._scores.shape)
        if queries <= _FEW_QUERIES and keys >= _MANY_KEYS:  # Most of its lanes would be idle.
            return False
        return cpu.attend_into(step.plan, self._work(step))

    def _run_on_gpu(self, step: Step) -> bool:
        return gpu.attend_into(step.plan, self._work(step), step.sizes.of(self._scores.shape))

    def _work(self, step: Step) -> Work:
        scores, rows = self._scores, step.window.bounds[:-1]
        *batch, queries, keys = shape = step.sizes.of(scores.shape)
        given = dict(zip(self.sources, step.operands))
        extras = [cropped(given[x].broadcast(shape), rows) for x in scores.extras]
        q, k, v = step.operands[:3]
        q = cropped(q.broadcast((*batch, queries, q.shape[-1])), rows)
        k, v = (cropped(x.broadcast((*batch, *x.shape[-2:])), rows[:-1]) for x in (k, v))
        diagonal = keys if self.diagonal is None else step.sizes.of(self.diagonal) + rows[-1][0]
        return Work(step.out, q, _turned(k), v, scores.epilogue, extras, diagonal, self.is_guarded)


def _turned(x: View) -> View:
    return x.permuted([*range(x.ndim - 2), -1, -2])


def _widened(plan: Plan, x: View, dtype: DType) -> View:
    def fill(plan: Plan, out: View) -> None:
        map_into(plan, out, Formula.trace(lambda y: lang.convert(y, dtype), [x.dtype]), [x])

    return x if x.dtype is dtype else plan.derive(x, ("widened", dtype), x.shape, dtype, fill)


def as_attention(
    formula: Callable[..., Array],
    operands: Sequence[Array],
    work: DType,
    diagonal: Any,
    is_guarded: bool,
) -> Array:
    """`formula(*operands)`, which is softmax(scores) @ v for scores that are a map of q @ k.T.

    It gets q, k.T and v as the type `work`.
    """
    stand_ins = [Input(x.shape, work if i < 3 else x.dtype, (), i) for i, x in enumerate(operands)]
    [result] = fuse([formula(*map(Array, stand_ins)).node])
    members = [node for node in in_order([result]) if isinstance(node, Fusable)]
    inputs, depth = tuple(x.node for x in operands), len(result.shape) - 1
    chain = result.shape, result.dtype, inputs, members, depth
    return Array(Attention(*chain, diagonal, is_guarded, sources=stand_ins))
