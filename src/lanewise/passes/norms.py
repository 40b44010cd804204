"""Recognises layer norm and RMS norm, and gives them the gain and the bias that follow."""

from typing import Any, NamedTuple

from lanewise.core.shapes import as_axes
from lanewise.graph.array import Array
from lanewise.graph.trace import Call
from lanewise.ops.elementwise.arithmetic import add, squared_difference, subtract
from lanewise.ops.elementwise.division import divide, power
from lanewise.ops.elementwise.elementary import rsqrt, sqrt
from lanewise.ops.elementwise.multiplication import multiply
from lanewise.ops.normalization.norms import layer_norm, rms_norm
from lanewise.ops.reductions.totals import mean
from lanewise.passes.constants import is_single, number_of
from lanewise.passes.rewriting import Graph, changed, operands_of, planned, rule


class _Spread(NamedTuple):
    """sqrt(mean(d**2) + epsilon) over the axes from `axis` on, where d is x or x - mean(x)."""

    x: Array
    is_centred: bool
    axis: int
    epsilon: float

    def norm(self, gamma: Any = None, beta: Any = None) -> Call:
        operator = layer_norm if self.is_centred else rms_norm
        return planned(
            operator, x=self.x, gamma=gamma, beta=beta, axis=self.axis, epsilon=self.epsilon
        )


def _mean(x: Any, graph: Graph) -> tuple[Array, int] | None:
    """What `x` is the mean of, and from which axis on."""
    call = graph.producer(x, mean)
    if call is None or not call.arguments["keepdims"] or not is_single(x, call.arguments["x"]):
        return None
    axes = as_axes(call.arguments["axis"], x.ndim)
    return (call.arguments["x"], min(axes)) if axes and min(axes) + len(axes) == x.ndim else None


def _is_mean_of(m: Any, x: Any, axis: int, graph: Graph) -> bool:
    found = _mean(m, graph)
    return found is not None and found[0].node is getattr(x, "node", None) and found[1] == axis


def _uncentred(d: Array, axis: int, graph: Graph) -> tuple[Array, bool]:
    """x and True if `d` is x - mean(x)."""
    for x, m in graph.operands(d, subtract):
        if _is_mean_of(m, x, axis, graph):
            return x, True
    return d, False


def _squared(x: Array, axis: int, graph: Graph) -> tuple[Array, bool] | None:
    """What `x` is the square of, as `_uncentred` gives it."""
    for a, m in graph.operands(x, squared_difference):
        if _is_mean_of(m, a, axis, graph):
            return a, True
    if (call := graph.producer(x, power, multiply)) is None:
        return None
    a, b = call.arguments["a"], call.arguments["b"]
    if not is_single(a) or a.ndim != x.ndim or call.arguments.get("scale", 1) != 1:
        return None
    is_square = number_of(b) == 2 if call.operator is power else a.node is getattr(b, "node", None)
    return _uncentred(a, axis, graph) if is_square else None


def _spread(x: Any, exponent: float, graph: Graph) -> _Spread | None:
    """The spread, if `x` is its square to the power of `exponent`."""
    if not is_single(x):
        return None
    if (call := graph.producer(x, sqrt, rsqrt)) is not None:
        return _spread(call.arguments["x"], exponent * (2 if call.operator is sqrt else -2), graph)
    for a, b in graph.operands(x, divide):
        return _spread(b, -exponent, graph) if number_of(a) == 1 else None
    for a, b in graph.operands(x, power):
        return _spread(a, exponent / number, graph) if (number := number_of(b)) else None
    for variance, least in graph.operands(x, add) if exponent == 1 else ():
        found, epsilon = _mean(variance, graph), number_of(least)
        if found and epsilon is not None and (squared := _squared(*found, graph)):
            return _Spread(*squared, found[1], epsilon) if variance.ndim == x.ndim else None
    return None


@rule(multiply, divide)
def recognise_norm(call: Call, graph: Graph) -> Call | None:
    """d / spread, as PyTorch writes it."""
    is_product = call.operator is multiply
    for d, factor in operands_of(call) if _is_plain(call) else ():
        spread = _spread(factor, -0.5 if is_product else 0.5, graph)
        if spread is not None and is_single(d) and d.ndim == call.result.ndim:
            x, is_centred = _uncentred(d, spread.axis, graph)
            if x.node is spread.x.node and is_centred == spread.is_centred:
                return spread.norm()
    return None


@rule(add)
def recognise_expanded_norm(call: Call, graph: Graph) -> Call | None:
    """x * gain + (beta - mean * gain) with gain = gamma / spread, as TensorFlow writes it."""

    def factors(x: Any) -> list[tuple[Any, Any]]:
        product = graph.producer(x, multiply)
        return operands_of(product) if product and _is_plain(product) else []

    for scaled, shift in operands_of(call) if _is_plain(call) else ():
        for beta, moved in graph.operands(shift, subtract):
            pairs = [(*p, *q) for p in factors(scaled) for q in factors(moved)]
            for x, gain, m, same in (p for p in pairs if is_single(beta, *p)):
                for inverse, gamma in [(gain, None), *factors(gain)]:
                    spread = _spread(inverse, -0.5, graph) if gain.node is same.node else None
                    is_own = spread and spread.is_centred and spread.x.node is x.node
                    if spread and is_own and _is_mean_of(m, x, spread.axis, graph):
                        return spread.norm(gamma, beta) if x.ndim == call.result.ndim else None
    return None


@rule(multiply, add)
def fold_into_norm(call: Call, graph: Graph) -> Call | None:
    name = "gamma" if call.operator is multiply else "beta"
    for x, given in operands_of(call) if _is_plain(call) else ():
        norm = graph.private(x, layer_norm, rms_norm)
        is_free = norm and norm.arguments[name] is None and norm.arguments["beta"] is None
        if norm and is_free and is_single(x, given) and given.node.is_fixed:
            return changed(norm, **{name: given})
    return None


def _is_plain(call: Call) -> bool:
    return is_single(call.result) and call.arguments.get("scale", 1) == 1
