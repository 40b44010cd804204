"""Recognises GELU, SiLU and hard swish. Each is x times a gate, which is a function of x."""

import math

from lanewise.graph.array import Array
from lanewise.graph.nodes import Node
from lanewise.graph.trace import Call
from lanewise.ops.elementwise.activation import gelu, hard_swish, sigmoid, silu
from lanewise.ops.elementwise.division import divide
from lanewise.ops.elementwise.elementary import erf, tanh
from lanewise.ops.elementwise.multiplication import multiply
from lanewise.ops.elementwise.selection import clip
from lanewise.passes.constants import is_single, number_of
from lanewise.passes.polynomials import Polynomial, expanded, is_close, matches, polynomial, term
from lanewise.passes.rewriting import Graph, planned, rule

_SLOPE = math.sqrt(2 / math.pi)


@rule(multiply, divide)
def recognise_activation(call: Call, graph: Graph) -> Call | None:
    outer = expanded(call, graph) or {}
    pair = next((factors for factors in outer if len(factors) == 2), ())
    for x, gate in [pair, pair[::-1]] if pair else []:
        inner = graph.private(Array(gate), erf, tanh, sigmoid, clip)
        if inner and is_single(inner.arguments["x"]) and len(x.shape) == call.result.ndim:
            return _gated(x, gate, outer, inner, polynomial(inner.arguments["x"], graph))
    return None


def _gated(x: Node, gate: Node, outer: Polynomial, call: Call, inner: Polynomial) -> Call | None:
    """`outer` is in `x` and the `gate`, which `call` makes of `inner`."""
    pair = term(x, gate)
    if call.operator is sigmoid:
        is_silu = matches(outer, {pair: 1}) and inner.keys() == {(x,)}
        return planned(silu, x=Array(x), beta=inner[x,]) if is_silu else None
    if call.operator is clip:
        low, high = (number_of(call.arguments[name]) for name in ("min", "max"))
        if low != 0 or high is None or not 0 < high < math.inf:
            return None
        is_ramp = matches(inner, {(): high / 2, (x,): high / 6})
        is_swish = is_ramp and len(outer) == 1 and is_close(outer[pair] * high, 1)
        return planned(hard_swish, x=Array(x)) if is_swish else None
    if not matches(outer, {(x,): 0.5, pair: 0.5}):
        return None
    if call.operator is erf:
        return planned(gelu, x=Array(x)) if matches(inner, {(x,): math.sqrt(0.5)}) else None
    is_gelu = matches(inner, {(x,): _SLOPE, (x, x, x): 0.044715 * _SLOPE})
    return planned(gelu, x=Array(x), approximate="tanh") if is_gelu else None
