"""Turns float operators between a dequantize and a quantize into operators on quantized arrays.

A dequantize first sinks below whatever only moves elements. The operator that it then meets reads
the stored values itself, and gives floats. A quantize after that becomes the operator's output.
"""

from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import f32, i8, i32, u8
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.primitives import elementwise, indexed
from lanewise.graph.trace import Call
from lanewise.ops.elementwise import activation
from lanewise.ops.elementwise.arithmetic import add, subtract
from lanewise.ops.elementwise.conversion import dequantize, quantize
from lanewise.ops.elementwise.elementary import tanh
from lanewise.ops.elementwise.multiplication import multiply
from lanewise.ops.elementwise.selection import clip
from lanewise.ops.movement import blocks, shaping, slicing
from lanewise.ops.movement.borders import pad
from lanewise.ops.movement.joining import concatenate
from lanewise.ops.normalization.softmax import softmax
from lanewise.ops.pooling import pooling
from lanewise.ops.products.matrix import matmul
from lanewise.ops.reductions import extremes, totals
from lanewise.ops.vision.geometry.resizing import resize, upsample
from lanewise.passes.constants import number_of
from lanewise.passes.folding import LAYERS, channels_of
from lanewise.passes.rewriting import Graph, changed, planned, rule

_TRANSPOSES = shaping.transpose, shaping.matrix_transpose
_MOVEMENTS = (
    *_TRANSPOSES,
    *(shaping.reshape, shaping.flatten, shaping.expand_dims, shaping.squeeze),
    *(slicing.slice, slicing.strided_slice, slicing.flip, pad, upsample),
    *(blocks.channel_shuffle, blocks.depth_to_space, blocks.space_to_depth),
    *(pooling.max_pool2d, pooling.max_pool3d, extremes.max, extremes.min),
)
_ELEMENTWISE = (
    *(add, subtract, multiply, tanh, activation.sigmoid, activation.silu),
    *(activation.hard_swish, activation.gelu, activation.leaky_relu),
)
# These can give floats for quantized inputs, and the next only the type of their input.
_OF_ANY_TYPE = *LAYERS, matmul, *_ELEMENTWISE, totals.mean, softmax
_OF_ONE_TYPE = pooling.avg_pool2d, pooling.avg_pool3d, resize, concatenate


def _stored(x: Any, graph: Graph) -> Any:
    """The quantized array that `x` is dequantized from, or None."""
    call = graph.producer(x, dequantize)
    return call.arguments["x"] if call is not None and x.dtype is f32 else None


@rule(*_MOVEMENTS)
def sink_dequantize(call: Call, graph: Graph) -> Call | None:
    if (x := _stored(call.arguments["x"], graph)) is None:
        return None
    if x.quantization.axis is not None and call.operator not in _TRANSPOSES:
        return None
    arguments = call.arguments | {"x": x}
    if call.operator is pad:
        if arguments["constant_values"] not in (None, 0):
            return None
        arguments["constant_values"] = None
    return planned(dequantize, x=call.operator(**arguments), dtype=f32)


@rule(*_ELEMENTWISE, totals.mean, softmax)
def read_stored_values(call: Call, graph: Graph) -> Call | None:
    found = {name: _stored(x, graph) for name, x in call.arguments.items()}
    stored = {name: x for name, x in found.items() if x is not None and not x.node.is_fixed}
    return changed(call, **stored, dtype=f32) if stored and call.result.dtype is f32 else None


@rule(*LAYERS, matmul)
def multiply_integers(call: Call, graph: Graph) -> Call | None:
    names = ("a", "b") if call.operator is matmul else ("x", "weights")
    left, right = sides = [_stored(call.arguments[name], graph) for name in names]
    if any(x is None or x.dtype.bits != 8 for x in sides) or left.quantization.axis is not None:
        return None
    product = changed(call, **dict(zip(names, sides)), dtype=f32, rule="float")
    if (bias := call.arguments.get("bias")) is None:
        return product
    steps = _stored(bias, graph)
    if steps is not None and _is_in_steps(steps, left, right):
        return changed(product, bias=Array(steps.node))
    # Rounding any other bias to the steps of the sums could cost more than a step of the result.
    spread = indexed(bias, (..., *[None] * (call.result.ndim - 1 - channels_of(call))))
    return planned(_with_float_bias, product=changed(product, bias=None), bias=spread)


def _is_in_steps(bias: Any, left: Any, right: Any) -> bool:
    step = np.float32(left.quantization.scale) * np.float32(right.quantization.scale)
    own = bias.quantization
    is_alike = np.allclose(own.scale, step, 2**-22, 0) and not np.any(own.zero_point)
    return bool(bias.dtype is i32 and is_alike)


def _with_float_bias(product: Call, bias: Array) -> Any:
    return add(product.operator(**product.arguments), bias, dtype=f32)


@rule(quantize)
def store_unsigned(call: Call, graph: Graph) -> Call | None:
    """x86 multiplies unsigned activations as they are, and would have to convert signed ones."""
    q = call.result.quantization
    if call.result.dtype is not i8 or call.result.node.is_fixed or q.axis is not None:
        return None
    return planned(_signed, x=quantize(call.arguments["x"], _raised(q), u8))


@rule(dequantize)
def read_unsigned(call: Call, graph: Graph) -> Call | None:
    x = call.arguments["x"]
    if (signed := graph.producer(x, _signed)) is None or x.quantization.axis is not None:
        return None
    return changed(call, x=Array(signed.arguments["x"].node, _raised(x.quantization)))


def _raised(q: Quantization) -> Quantization:
    return Quantization(q.scale, q.zero_point + 128)


def _signed(x: Array) -> Array:
    return elementwise(lambda v: lang.bitcast(v ^ 128, i8), x)


@rule(quantize)
def store_quantized(call: Call, graph: Graph) -> Call | None:
    x, result = call.arguments["x"], call.result
    q, bounds = result.quantization, np.array([-np.inf, np.inf])
    if x.dtype is not f32 or q.axis is not None or result.dtype.bits > 16:
        return None
    while (limit := graph.private(x, activation.relu, clip)) and limit.arguments["x"].dtype is f32:
        if (own := _bounds(limit)) is None or limit.arguments["x"].ndim != x.ndim:
            return None
        x, bounds = limit.arguments["x"], np.clip(own, *bounds)
    if (made := _as_quantized(x, result, graph)) is None:
        return None
    whole = [result.dtype.lowest, result.dtype.highest]
    with np.errstate(over="ignore"):
        steps = np.rint(bounds.astype(np.float32) / np.float32(q.scale)) + q.zero_point
    low, high = np.clip(steps, *whole).astype(int).tolist()
    return made if [low, high] == whole else planned(_clipped, call=made, low=low, high=high)


def _bounds(call: Call) -> list[float] | None:
    if call.operator is activation.relu:
        return [0, np.inf]
    given = [(call.arguments["min"], -np.inf), (call.arguments["max"], np.inf)]
    low, high = (default if x is None else number_of(x) for x, default in given)
    return [low, high] if low is not None and high is not None and low <= high else None


def _as_quantized(x: Array, like: Array, graph: Graph) -> Call | None:
    """A call on quantized arrays that gives `x` in the type and the steps of `like`."""
    q, stored = like.quantization, _stored(x, graph)
    if stored is not None:
        if (stored.quantization, stored.dtype) == (q, like.dtype):
            return planned(shaping.copy, x=stored)
        return planned(quantize, x=stored, quantization=q, dtype=like.dtype)
    if (source := graph.private(x, *_OF_ANY_TYPE)) is not None:
        is_quantized = any(getattr(y, "quantization", None) for y in source.arguments.values())
        return changed(source, dtype=like.dtype, quantization=q) if is_quantized else None
    if (source := graph.private(x, *_OF_ONE_TYPE)) is None:
        return None
    is_join = source.operator is concatenate
    given = source.arguments["arrays"] if is_join else [source.arguments["x"]]
    parts = [_stored(y, graph) for y in given]
    if any(
        y is None or y.dtype is not like.dtype or y.quantization.axis is not None for y in parts
    ):
        return None
    if source.operator is resize and (
        source.arguments["border"] == "constant"
        or source.arguments["method"] == "bicubic"
        or source.arguments["rounding"] != "nearest"
    ):
        return None  # Each of these means something else for integers.
    return changed(source, **({"arrays": parts} if is_join else {"x": parts[0]}), quantization=q)


def _clipped(call: Call, low: int, high: int) -> Any:
    return clip(Array(call.operator(**call.arguments).node), low, high)
