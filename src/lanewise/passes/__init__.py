"""Rewrites of the operator graph, and `lw.compile`, which applies them."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, overload

from lanewise.core.dtypes import PRECISIONS
from lanewise.core.errors import invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.function import Function
from lanewise.graph.trace import Call
from lanewise.passes import activations, attention, folding, gates, norms, planes, qdq, softmax
from lanewise.passes.halves import store_halves
from lanewise.passes.hoisting import hoist_maps
from lanewise.passes.layout import choose_layouts
from lanewise.passes.precision import allow_precision
from lanewise.passes.rewriting import Graph

if TYPE_CHECKING:
    from lanewise.graph.hints import Compiled, Compiler, Parameters, Result

RULES = (
    activations.recognise_activation,
    norms.recognise_norm,
    norms.recognise_expanded_norm,
    norms.fold_into_norm,
    softmax.recognise_softmax,
    attention.recognise_attention,
    folding.split_gemm,
    folding.as_linear,
    qdq.sink_dequantize,
    qdq.multiply_integers,
    qdq.store_unsigned,
    qdq.read_unsigned,
    qdq.store_quantized,
    folding.fold_padding,
    folding.fold_batch_norm,
    folding.fold_channel_constant,
    gates.gate_the_weights,
    qdq.read_stored_values,
    planes.choose_among_planes,
)
"""They replace operator calls. The first that applies to a call does, until none does."""

PASSES = choose_layouts, hoist_maps
"""They then rearrange primitives, and change no formula."""


@overload
def compile(
    function: "Callable[Parameters, Result]", *, precision: str = "f32"
) -> "Compiled[Parameters, Result]": ...
@overload
def compile(*, precision: str) -> "Compiler": ...
def compile(function: Any = ..., *, precision: str = "f32") -> Any:
    """Compile a function of Lanewise operators into one fused program.

    Its array arguments are traced, with symbolic extents. Other arguments are static, and arrays
    that it captures are constants. The result has `validate` and `configure`, as operators do.
    `precision` is `matmul`'s, for those of its products and convolutions that give none.
    """
    require_choice("precision", precision, PRECISIONS)
    if function is ...:  # As a decorator with options.
        return partial(compile, precision=precision)
    if not callable(function):
        raise invalid("function", f"is {function!r}", "a Python function")
    return compile_for("cpu", precision, function)


def compile_for(device: str, precision: str, function: Callable[..., Any]) -> Function:
    """It runs on any device, but only on the one that is named is it sure to be quick."""
    return Function(function, partial(_optimized, device, precision))


def _optimized(device: str, precision: str, calls: list[Call], outputs: list[Array]) -> list[Array]:
    nodes = Graph(calls, outputs, RULES).rewritten([x.node for x in outputs])
    for rearrange in PASSES:
        nodes = rearrange(nodes)
    if (device, precision) == ("opencl", "f16"):
        nodes = store_halves(nodes)
    nodes = allow_precision(precision, nodes)
    return [Array(node, x.quantization) for node, x in zip(nodes, outputs)]
