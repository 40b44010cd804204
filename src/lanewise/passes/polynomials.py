"""Sums and products of arrays and numbers, multiplied out, so that spelling does not matter."""

import math
from collections import defaultdict
from typing import Any

from lanewise.graph.nodes import Node
from lanewise.graph.trace import Call
from lanewise.ops.elementwise.arithmetic import add, subtract
from lanewise.ops.elementwise.division import divide, power
from lanewise.ops.elementwise.multiplication import multiply
from lanewise.passes.constants import is_single, number_of
from lanewise.passes.rewriting import Graph

Polynomial = dict[tuple[Node, ...], float]
"""For each term, its factors and its coefficient."""

_DEEPEST, _MOST_TERMS = 5, 4


def term(*factors: Node) -> tuple[Node, ...]:
    return tuple(sorted(factors, key=id))


def polynomial(x: Any, graph: Graph, depth: int = _DEEPEST) -> Polynomial:
    """It stops at arrays that have another user."""
    if (number := number_of(x)) is not None:
        return {(): number}
    call = graph.private(x, add, subtract, multiply, divide, power) if depth else None
    return (call and expanded(call, graph, depth)) or {(x.node,): 1}


def expanded(call: Call, graph: Graph, depth: int = _DEEPEST) -> Polynomial | None:
    operands = call.arguments["a"], call.arguments["b"]
    if not is_single(call.result) or not all(
        isinstance(x, int | float) or is_single(x) for x in operands
    ):
        return None
    a, b = (polynomial(x, graph, depth - 1) for x in operands)
    if len(a) * len(b) > _MOST_TERMS:
        return None
    if call.operator is multiply:
        return _product(_product(a, b), {(): call.arguments["scale"]})
    if call.operator in (add, subtract):
        sign = 1 if call.operator is add else -1
        return {t: a.get(t, 0) + sign * b.get(t, 0) for t in a | b}
    if b.keys() != {()} or b[()] == 0:
        return None
    if call.operator is divide:
        return _product(a, {(): 1 / b[()]})
    return {2.0: _product(a, a), 3.0: _product(a, _product(a, a))}.get(b[()])


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    result: Polynomial = defaultdict(float)
    for s, p in a.items():
        for t, q in b.items():
            result[term(*s, *t)] += p * q
    return dict(result)


def is_close(a: float, b: float) -> bool:
    """Whether they differ by no more than a few roundings to float32."""
    return math.isclose(a, b, rel_tol=5e-7)


def matches(found: Polynomial, wanted: Polynomial) -> bool:
    return found.keys() == wanted.keys() and all(is_close(found[t], wanted[t]) for t in wanted)
