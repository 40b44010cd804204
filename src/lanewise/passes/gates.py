"""Moves the gate of a squeeze-and-excite block from an image to the weights that read it."""

import math
from typing import Any

from lanewise.core.extents import is_symbolic
from lanewise.graph.array import Array
from lanewise.graph.factors import is_one, is_same
from lanewise.graph.primitives import reshaped
from lanewise.graph.trace import Call
from lanewise.ops.elementwise.arithmetic import add
from lanewise.ops.elementwise.multiplication import multiply
from lanewise.ops.movement.shaping import matrix_transpose
from lanewise.ops.products.convolution import conv2d
from lanewise.ops.products.matrix import matmul
from lanewise.ops.spatial import as_padding, channels_last, in_layout
from lanewise.passes.constants import is_single
from lanewise.passes.rewriting import Graph, operands_of, planned, rule

# The gated weights are packed for each image, which pays only if they are far smaller than it.
_PIXELS_PER_OUTPUT = 8


@rule(conv2d)
def gate_the_weights(call: Call, graph: Graph) -> Call | None:
    given, layout = call.arguments, call.arguments["layout"]
    product = graph.private(given["x"], multiply)
    if product is None or product.arguments["scale"] != 1 or not _is_pointwise(call):
        return None
    for pair in operands_of(product):
        if not is_single(*pair, given["weights"], call.result) or {x.ndim for x in pair} != {4}:
            continue
        x, gate, weights = (channels_last("x", y, layout) for y in (*pair, given["weights"]))
        if is_symbolic(x.shape[1:]) or not is_same(gate.shape, (x.shape[0], 1, 1, x.shape[3])):
            continue
        if math.prod(x.shape[1:3]) >= _PIXELS_PER_OUTPUT * weights.shape[0]:
            kept = {name: given[name] for name in ("bias", "layout", "precision")}
            return planned(_gated, x=x, gate=gate, weights=weights, **kept)
    return None


def _is_pointwise(layer: Call) -> bool:
    """Whether it is one matrix product for all pixels."""
    given = layer.arguments
    x, y, weights = (
        channels_last("x", z, given["layout"]) for z in (given["x"], layer.result, given["weights"])
    )
    is_unpadded = as_padding(given["padding"], (1, 1), [1, 1], (1, 1)) == [(0, 0)] * 2
    keeps_pixels = is_unpadded and is_same(x.shape[1:3], y.shape[1:3])
    is_plain = given["groups"] == 1 and (given["bias"] is None or is_single(given["bias"]))
    return keeps_pixels and is_plain and all(map(is_one, weights.shape[1:3]))


def _gated(
    x: Array, gate: Array, weights: Array, bias: Array | None, layout: str, precision: str | None
) -> Any:
    (batch, rows, columns, depth), outputs = x.shape, weights.shape[0]
    matrix = matrix_transpose(reshaped(weights, (outputs, depth)))
    gated = multiply(matrix, reshaped(gate, (batch, depth, 1)))
    sums = matmul(reshaped(x, (batch, rows * columns, depth)), gated, precision=precision)
    y = sums if bias is None else add(sums, bias)
    return in_layout(reshaped(y, (batch, rows, columns, outputs)), layout)
