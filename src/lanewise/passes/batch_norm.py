"""Folds a batch norm into the weights and bias of the layer before it."""

from typing import Any

import numpy as np

from lanewise.graph.array import Array
from lanewise.graph.nodes import Constant
from lanewise.graph.primitives import constant
from lanewise.graph.trace import Call
from lanewise.ops.batch_norm import batch_norm, folded
from lanewise.ops.convolution import conv2d
from lanewise.ops.matrix import linear
from lanewise.ops.statistics import channel_axis
from lanewise.passes.rewriting import Producer


def fold_batch_norm(call: Call, producer: Producer) -> Call | None:
    norm = call.arguments
    layer = producer(norm["x"]) if call.operator is batch_norm else None
    if layer is None or layer.operator not in (conv2d, linear):
        return None
    channels = 1 if layer.arguments.get("layout") == "NCHW" else norm["x"].ndim - 1
    arrays = [layer.arguments["weights"], layer.arguments["bias"]]
    arrays += [norm[name] for name in ("mean", "variance", "gamma", "beta")]
    nodes = [None if x is None else x.node for x in arrays]
    axis = channel_axis(norm["x"], norm["layout"]) if norm["axis"] is None else norm["axis"]
    if axis % norm["x"].ndim != channels or norm["x"].dtype.is_half:
        return None
    if not all(node is None or isinstance(node, Constant) for node in nodes):
        return None
    # Kept with the weights, so that another trace of the same function packs nothing again.
    key, known = (*nodes[1:], norm["epsilon"]), arrays[0].node.known
    if key not in known:
        known[key] = _folded([None if x is None else x.node.data for x in arrays], norm["epsilon"])
    weights, bias = known[key]
    return Call(layer.operator, layer.arguments | {"weights": weights, "bias": bias}, None)


def _folded(arrays: list[Any], epsilon: float) -> tuple[Array, Array]:
    weights, *vectors = arrays
    vectors = [
        np.float64(default) if x is None else x.astype(np.float64)
        for x, default in zip(vectors, (0, 0, 0, 1, 0))
    ]
    dtype = np.promote_types(weights.dtype, np.float32)
    scale, bias = folded(vectors, epsilon)
    scaled = weights * scale.astype(dtype).reshape(-1, *[1] * (weights.ndim - 1))
    return constant(scaled), constant(bias)
