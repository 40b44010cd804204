"""Attention as a node: a chain of primitives, for which the CPU has a single kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lanewise.graph.array import Array
from lanewise.graph.chains import Chain
from lanewise.graph.fusion import fuse
from lanewise.graph.nodes import Fusable, Input, MatMul, Node, Step, cropped, in_order
from lanewise.schedules.attend import attend_into

_FEW_QUERIES, _MANY_KEYS = 12, 256


@dataclass(eq=False, repr=False)
class Attention(Chain):
    """The operands are q, k.T and v, and then what the scores take besides the products."""

    stand_ins: Sequence[Node]
    """What the members read in place of the operands, which passes are free to replace."""
    diagonal: int | None
    """If given, query i gives no weight to the keys after i + diagonal."""

    @property
    def sources(self) -> Sequence[Node]:
        return self.stand_ins

    def run(self, step: Step) -> None:
        if step.plan.target.is_gpu or not self._run_as_one(step):
            super().run(step)

    def _run_as_one(self, step: Step) -> bool:
        scores, rows = self.members[0], step.window.bounds[:-1]
        assert isinstance(scores, MatMul)
        *batch, queries, keys = shape = step.sizes.of(scores.shape)
        if queries <= _FEW_QUERIES and keys >= _MANY_KEYS:  # Most of its lanes would be idle.
            return False
        given = dict(zip(self.stand_ins, step.operands))
        extras = [cropped(given[x].broadcast(shape), rows) for x in scores.extras]
        q, k, v = step.operands[:3]
        q = cropped(q.broadcast((*batch, queries, q.shape[-1])), rows)
        k, v = (cropped(x.broadcast((*batch, *x.shape[-2:])), rows[:-1]) for x in (k, v))
        diagonal = keys if self.diagonal is None else step.sizes.of(self.diagonal) + rows[-1][0]
        return attend_into(step.plan, step.out, q, k, v, scores.epilogue, extras, diagonal)


def as_attention(
    formula: Callable[..., Array], operands: Sequence[Array], diagonal: Any = None
) -> Array:
    """`formula(*operands)`, which is softmax(scores) @ v for scores that are a map of q @ k.T."""
    stand_ins = [Input(x.shape, x.dtype, (), i) for i, x in enumerate(operands)]
    [result] = fuse([formula(*map(Array, stand_ins)).node])
    members = [node for node in in_order([result]) if isinstance(node, Fusable)]
    inputs, depth = tuple(x.node for x in operands), len(result.shape) - 1
    return Array(Attention(result.shape, result.dtype, inputs, members, depth, stand_ins, diagonal))
