"""Rewrites of the operator graph, and `lw.compile`, which applies them."""

from collections.abc import Callable
from typing import Any

from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.function import Function
from lanewise.graph.trace import Call
from lanewise.passes.batch_norm import fold_batch_norm
from lanewise.passes.layout import choose_layouts
from lanewise.passes.rewriting import rewritten


def compile(function: Callable[..., Any]) -> Function:
    """Compile a function of Lanewise operators into one fused program.

    Its array arguments are traced, with symbolic extents. Other arguments are static, and arrays
    that it captures are constants. The result has `validate` and `configure`, as operators do.
    """
    if not callable(function):
        raise invalid("function", f"is {function!r}", "a Python function")
    return Function(function, _optimize)


def _optimize(calls: list[Call], outputs: list[Array]) -> list[Array]:
    outputs = rewritten(calls, outputs, [fold_batch_norm])
    nodes = choose_layouts([x.node for x in outputs])
    return [Array(node, x.quantization) for node, x in zip(nodes, outputs)]
