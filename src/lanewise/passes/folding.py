"""Folds what surrounds a layer into its weights, its bias and its padding."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.core.extents import is_symbolic
from lanewise.graph.array import Array
from lanewise.graph.nodes import Constant
from lanewise.graph.primitives import constant
from lanewise.graph.trace import Call
from lanewise.graph.views import behind
from lanewise.ops.elementwise.arithmetic import add, subtract
from lanewise.ops.elementwise.division import divide
from lanewise.ops.elementwise.multiplication import multiply
from lanewise.ops.movement.borders import as_widths, pad
from lanewise.ops.movement.shaping import matrix_transpose
from lanewise.ops.normalization.batch_norm import batch_norm, folded
from lanewise.ops.products.convolution import conv1d, conv2d, conv3d
from lanewise.ops.products.depthwise import depthwise_conv2d
from lanewise.ops.products.matrix import gemm, linear, matmul
from lanewise.ops.spatial import as_padding, channel_axis
from lanewise.passes.constants import is_single, values_of
from lanewise.passes.rewriting import Graph, changed, operands_of, planned, rule

CONVOLUTIONS = conv1d, conv2d, conv3d, depthwise_conv2d
LAYERS = *CONVOLUTIONS, linear


def channels_of(layer: Call) -> int:
    """The axis of the channels in a layer's result."""
    return layer.result.ndim - 1 if layer.arguments.get("layout", "C").endswith("C") else 1


@rule(gemm)
def split_gemm(call: Call, graph: Graph) -> Call | None:
    """Other rules know a product and a sum."""
    given = dict(call.arguments)
    c, alpha, beta = (given.pop(name) for name in ("c", "alpha", "beta"))
    is_plain = (alpha, beta) == (1, 1) and is_single(given["a"], given["b"])
    if not is_plain or not (c is None or is_single(c)):
        return None
    return planned(matmul, **given) if c is None else planned(add, a=matmul(**given), b=c)


@rule(matmul)
def as_linear(call: Call, graph: Graph) -> Call | None:
    a, b = call.arguments["a"], call.arguments["b"]
    if b.ndim != 2 or not b.node.is_fixed or call.arguments["transpose_a"] or not is_single(a, b):
        return None
    weights = b if call.arguments["transpose_b"] else matrix_transpose(b)
    return planned(linear, x=a, weights=weights, bias=None, precision=call.arguments["precision"])


@rule(*CONVOLUTIONS)
def fold_padding(call: Call, graph: Graph) -> Call | None:
    x, own = call.arguments["x"], call.arguments["padding"]
    if (border := graph.producer(x, pad)) is None or own == "same":
        return None
    inner, value = border.arguments["x"], border.arguments["constant_values"]
    zero = x.quantization.zero_point if x.quantization else 0
    if value is None:
        value = inner.quantization.zero_point if inner.quantization else 0
    widths = as_widths("pad_width", border.arguments["pad_width"], x.ndim)
    if border.arguments["mode"] != "constant" or value != zero or is_symbolic(tuple(widths)):
        return None
    if (widths.pop(channels_of(call)), widths.pop(0)) != ((0, 0), (0, 0)):
        return None
    is_one_pair = call.operator is conv1d and isinstance(own, tuple | list) and len(own) == 2
    before = as_padding([own] if is_one_pair else own, x.shape[2:], [], ())
    padding = [(a + c, b + d) for (a, b), (c, d) in zip(widths, before)]
    return changed(call, x=Array(inner.node, x.quantization), padding=padding)


@rule(batch_norm)
def fold_batch_norm(call: Call, graph: Graph) -> Call | None:
    norm, x = call.arguments, call.arguments["x"]
    axis = channel_axis(x, norm["layout"]) if norm["axis"] is None else norm["axis"] % x.ndim
    if (layer := _float_layer(x, graph)) is None or axis != channels_of(layer):
        return None
    statistics = [(norm["mean"], 0), (norm["variance"], 0), (norm["gamma"], 1), (norm["beta"], 0)]
    vectors = [values_of(default if given is None else given) for given, default in statistics]
    epsilon = norm["epsilon"]
    return _refitted(layer, ("norm", epsilon), vectors, lambda *given: folded(given, epsilon))


_CHANGES: dict[Any, Callable[[Any, Any], tuple[Any, Any]]] = {
    add: lambda bias, v: (None, bias + v),
    subtract: lambda bias, v: (None, bias - v),
    multiply: lambda bias, v: (v, bias * v),
    divide: lambda bias, v: (1 / v, bias / v),
}


@rule(*_CHANGES)
def fold_channel_constant(call: Call, graph: Graph) -> Call | None:
    if call.arguments.get("scale", 1) != 1:
        return None
    for x, other in operands_of(call):
        layer = _float_layer(x, graph)
        if layer is None or (vector := values_of(other)) is None:
            continue
        shape = (1,) * (x.ndim - vector.ndim) + vector.shape
        is_per_channel = len(shape) == x.ndim and 1 < vector.size == shape[channels_of(layer)]
        if is_per_channel and call.result.dtype is x.dtype is other.dtype:
            change = _CHANGES[call.operator]
            return _refitted(layer, call.operator, [vector.ravel()], change)
    return None


def _float_layer(x: Any, graph: Graph) -> Call | None:
    layer = graph.private(x, *LAYERS)
    if layer is None or not layer.arguments["weights"].dtype.is_float:
        return None
    return None if x.dtype.is_half else layer


def _refitted(
    layer: Call, kind: Any, vectors: Sequence[Any], change: Callable[..., tuple[Any, Any]]
) -> Call | None:
    """`change(bias, *vectors)` gives each channel's factor, if any, and its new bias."""
    weights, bias = layer.arguments["weights"], layer.arguments["bias"]
    data, vectors = values_of(weights), [values_of(0 if bias is None else bias), *vectors]
    if data is None or any(x is None for x in vectors):
        return None
    axis = -1 if layer.operator is depthwise_conv2d else 0
    # Kept with the weights, so that another trace of the same function packs nothing again.
    view = data.shape, data.strides, axis, layer.result.dtype
    key, known = (kind, view, *(x.tobytes() for x in vectors)), behind(weights.node).known
    if key not in known:
        with np.errstate(all="ignore"):
            factor, shift = change(*(x.astype(np.float64) for x in vectors))
        known[key] = _folded(data, axis, factor, shift, layer.result.dtype.dtype)
    if known[key] is None:
        return None
    scaled, bias = known[key]
    return changed(layer, weights=weights if scaled is None else scaled, bias=bias)


def _folded(
    weights: Any, axis: int, factor: Any, bias: Any, dtype: Any
) -> tuple[Array | None, Array] | None:
    vectors = [x for x in (factor, bias) if x is not None]
    if any(np.ndim(x) > 1 or np.size(x) not in (1, weights.shape[axis]) for x in vectors):
        return None  # The constant makes more channels of a single one.
    bias = constant(np.broadcast_to(bias, weights.shape[axis]).astype(dtype))
    if factor is None:
        return None, bias
    if not np.isfinite(factor).all():  # Infinite terms of both signs would add up to NaN.
        return None
    spread = np.reshape(factor, (-1, *[1] * (weights.ndim - 1) * (axis == 0))).astype(dtype)
    scaled = np.multiply(weights, spread, order="C")
    return Array(Constant(scaled.shape, bias.dtype, (), scaled)), bias
