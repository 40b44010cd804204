"""Recognises softmax and its logarithm, where their pieces first take off the largest value."""

from typing import Any

from lanewise.core.shapes import as_axes
from lanewise.graph.array import Array
from lanewise.graph.trace import Call
from lanewise.ops.elementwise.arithmetic import subtract
from lanewise.ops.elementwise.division import divide
from lanewise.ops.elementwise.elementary import exp, log
from lanewise.ops.normalization.softmax import log_softmax, softmax
from lanewise.ops.reductions import extremes, totals
from lanewise.passes.rewriting import Graph, planned, rule


def _reduced(x: Any, operator: Any, graph: Graph) -> tuple[Array, int] | None:
    """What `operator` reduces to `x` along one axis, which it keeps, and that axis."""
    call = graph.producer(x, operator)
    if call is None or not call.arguments["keepdims"] or not x.dtype.is_float:
        return None
    source, axes = call.arguments["x"], as_axes(call.arguments["axis"], x.ndim)
    return (source, axes[0]) if len(axes) == 1 and source.dtype is x.dtype else None


@rule(divide, subtract)
def recognise_softmax(call: Call, graph: Graph) -> Call | None:
    """exp(d) / sum(exp(d)) or d - log(sum(exp(d))), for d = x - max(x)."""
    first, total = call.arguments["a"], call.arguments["b"]
    if call.operator is subtract:
        total = (logarithm := graph.producer(total, log)) and logarithm.arguments["x"]
    powers, axis = _reduced(total, totals.sum, graph) or (None, None)
    shifted = (exponential := graph.producer(powers, exp)) and exponential.arguments["x"]
    if (difference := graph.producer(shifted, subtract)) is None:
        return None
    x, peak = difference.arguments["a"], _reduced(difference.arguments["b"], extremes.max, graph)
    if peak is None or not _is(x, peak[0]) or peak[1] != axis or x.dtype is not call.result.dtype:
        return None
    if call.operator is divide:
        return planned(softmax, x=x, axis=axis) if _is(first, powers) else None
    return planned(log_softmax, x=x, axis=axis) if _is(first, shifted) else None


def _is(a: Any, b: Any) -> bool:
    return isinstance(a, Array) and a.node is b.node
