"""Makes a network keep in float16 what its layers read: their weights, and their images.

Sums and epilogues stay in float32. This pays on a GPU, which multiplies float16 as it is.
"""

from collections.abc import Sequence
from dataclasses import replace

from lanewise.core.dtypes import f16, f32
from lanewise.graph import views
from lanewise.graph.array import Array
from lanewise.graph.contractions import Contraction
from lanewise.graph.factors import factors
from lanewise.graph.nodes import Fusable, Node, Rearrange, in_order
from lanewise.graph.primitives import literal
from lanewise.graph.stencils import Slide
from lanewise.graph.views import behind
from lanewise.ops.quantized import converted
from lanewise.schedules.stencil.fold import WeightedSum


def store_halves(outputs: Sequence[Node]) -> list[Node]:
    order = in_order(outputs)
    sides = [x for node in order for x in _sides(node)]
    wanted, whole = set(map(behind, sides)), {behind(x) for x in sides if _shows_all(x)}
    # Other readers widen the float16 too, so that the kernel which makes it stores nothing else.
    only = {
        x for x in whole - set(map(behind, outputs)) if isinstance(x, Fusable) and not x.is_fixed
    }
    new: dict[Node, Node] = {}
    halves: dict[Node, Node] = {}

    def read(node: Node) -> Node:
        return converted(Array(halves[node]), f32).node if behind(node) in only else new[node]

    for node in order:
        inputs = list(map(read, node.inputs))
        for i, x in enumerate(_sides(node)):
            if i == 1 or behind(x) in only:  # A product rounds its left side like its right.
                inputs[i] = halves[x]
        if isinstance(node, Slide) and inputs[0].dtype is not node.operands[0].dtype:
            inputs[1] = literal(0, f16).node
        new[node] = views.with_inputs(node, inputs)
        if node in wanted:
            halves[node] = converted(Array(new[node]), f16).node
        elif isinstance(node, Rearrange) and node.operands[0] in halves:
            halves[node] = replace(node, dtype=f16, operands=(halves[node.operands[0]],))
    return [read(node) for node in outputs]


def _sides(node: Node) -> Sequence[Node]:
    """The leading operands that it can take as float16."""
    if node.is_fixed or not node.operands or node.operands[0].dtype is not f32:
        return ()
    if isinstance(node, Slide):
        return node.operands[:1] if isinstance(node.fold, WeightedSum) else ()
    return node.operands[:2] if isinstance(node, Contraction) else ()


def _shows_all(node: Node) -> bool:
    """Whether it has all the elements of the node behind it."""
    if not isinstance(node, Rearrange):
        return True
    is_part = node.how == "picked" and factors(*node.shape) != factors(*node.operands[0].shape)
    return not is_part and _shows_all(node.operands[0])
