"""Recognises softmax(scale * q @ k.T + mask) @ v."""

import math
from typing import Any

from lanewise.graph.trace import Call
from lanewise.ops.attention import attention, guarded_attention
from lanewise.ops.elementwise.arithmetic import add
from lanewise.ops.elementwise.bitwise import logical_not, truth
from lanewise.ops.elementwise.comparison import not_equal
from lanewise.ops.elementwise.division import divide
from lanewise.ops.elementwise.multiplication import multiply
from lanewise.ops.elementwise.selection import where
from lanewise.ops.movement.shaping import matrix_transpose
from lanewise.ops.normalization.softmax import softmax
from lanewise.ops.products.matrix import matmul
from lanewise.passes.constants import is_single, number_of
from lanewise.passes.rewriting import Graph, operands_of, planned, rule


@rule(matmul)
def recognise_attention(call: Call, graph: Graph) -> Call | None:
    if (sides := _sides(call)) is None or call.arguments["transpose_b"]:
        return None
    weights, v = sides
    is_guarded = graph.producer(weights, where) is not None
    soft = _guarded_softmax(weights, graph) if is_guarded else graph.private(weights, softmax)
    if soft is None or soft.arguments["beta"] != 1:
        return None
    if soft.arguments["axis"] % weights.ndim != weights.ndim - 1:
        return None
    for scores, mask in _maskings(soft.arguments["x"], graph):
        products, scale = _unscaled(scores, graph)
        product = graph.private(products, matmul)
        if product is None or (sides := _sides(product)) is None:
            continue
        (q, first), (k, second) = (_unscaled(x, graph) for x in sides)
        k = k if product.arguments["transpose_b"] else matrix_transpose(k)
        operator = guarded_attention if is_guarded else attention
        return planned(operator, q=q, k=k, v=v, mask=mask, scale=scale * first * second)
    return None


def _guarded_softmax(x: Any, graph: Graph) -> Call | None:
    """The softmax in where(isnan(softmax), 0, softmax), which is how PyTorch writes attention."""
    if (choice := graph.private(x, where)) is None:
        return None
    holds, zero, weights = (choice.arguments[name] for name in ("condition", "a", "b"))
    test = graph.producer(holds, not_equal)
    if test is None or number_of(zero) != 0 or not is_single(weights) or weights.ndim != x.ndim:
        return None
    is_nan = all(getattr(side, "node", None) is weights.node for side in operands_of(test)[0])
    return graph.producer(weights, softmax) if is_nan else None


def _sides(product: Call) -> tuple[Any, Any] | None:
    a, b = product.arguments["a"], product.arguments["b"]
    is_plain = is_single(a, b) and min(a.ndim, b.ndim) >= 2
    return (a, b) if is_plain and not product.arguments["transpose_a"] else None


def _maskings(x: Any, graph: Graph) -> list[tuple[Any, Any]]:
    """The ways to take `x` for scores and a mask."""
    if (total := graph.private(x, add)) is not None:
        return [pair for pair in operands_of(total) if is_single(*pair)]
    if (choice := graph.private(x, where)) is None:
        return [(x, None)]
    holds, a, b = (choice.arguments[name] for name in ("condition", "a", "b"))
    if number_of(b) == -math.inf and getattr(b, "ndim", 0) <= getattr(a, "ndim", 0):
        return [(a, truth(holds))]
    if number_of(a) == -math.inf and getattr(a, "ndim", 0) <= getattr(b, "ndim", 0):
        return [(b, logical_not(holds))]
    return []


def _unscaled(x: Any, graph: Graph) -> tuple[Any, float]:
    """`x` as an array times a number."""
    if (call := graph.private(x, multiply, divide)) is not None and is_single(x):
        is_product = call.operator is multiply
        for array, other in operands_of(call):
            number = number_of(other)
            if number and math.isfinite(number) and is_single(array) and array.ndim == x.ndim:
                inner, scale = _unscaled(array, graph)
                own = number * call.arguments["scale"] if is_product else 1 / number
                return inner, scale * own
    return x, 1.0
