"""Runs a Python function on traced arrays, and keeps the result as a program."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lanewise.core.dtypes import as_dtype
from lanewise.core.errors import Error, invalid
from lanewise.core.extents import Extent, Sizes, Symbols
from lanewise.core.info import TensorInfo
from lanewise.core.tensor import Tensor, host_array
from lanewise.graph import primitives
from lanewise.graph.arguments import is_array, leaves, mapped
from lanewise.graph.array import Array
from lanewise.graph.fusion import fuse
from lanewise.graph.nodes import Computed, Constant, Input, Node, in_order


@dataclass
class Call:
    """One use of an operator by the traced function itself. Passes rewrite lists of these."""

    operator: Any
    arguments: dict[str, Any]
    result: Any


Rewrite = Callable[[list[Call], list[Array]], list[Array]]


class Captures:
    """The copies that a function has taken of arrays from outside, shared by all its traces."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[Any, list[Constant]]] = {}

    def node(self, original: Any, data: np.ndarray[Any, Any], use: int) -> Constant:
        """The constant for the `use`-th time that one trace meets `original`."""
        key, entries = id(original), self._copies
        if key not in entries:
            entries[key] = weakref.ref(original, lambda _: entries.pop(key, None)), []
        copies = entries[key][1]
        if use == len(copies):
            # The function may have changed the array since its last use.
            unchanged = copies and copies[-1].data.tobytes() == data.tobytes()
            copies.append(copies[-1] if unchanged else primitives.constant(data).node)  # type: ignore[arg-type]
        return copies[use]


@dataclass
class Trace:
    captures: Captures
    calls: list[Call] = field(default_factory=list)
    depth: int = 0
    """How many operators' bodies are running."""
    uses: Counter[int] = field(default_factory=Counter)
    met: list[Any] = field(default_factory=list)  # Keeps the ids in `uses` taken.


_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


def current_trace() -> Trace:
    trace = _current.get()
    if trace is None:
        raise Error("a traced value was kept, and used outside the function being compiled")
    return trace


def as_array(item: Any, argument: str) -> Array:
    """Return a traced array as it is, and anything else as a constant."""
    if isinstance(item, Array):
        return item
    if isinstance(item, Extent):
        return primitives.literal(item, as_dtype(int))
    if item is None or isinstance(item, str | TensorInfo):
        raise invalid(argument, f"is {item!r}", "an array")
    data = host_array(item, argument)
    if not is_array(item):
        return (
            primitives.constant(data)
            if data.ndim
            else primitives.literal(item, as_dtype(data.dtype))
        )
    trace = current_trace()
    trace.met.append(item)
    trace.uses[id(item)] += 1
    node = trace.captures.node(item, data, trace.uses[id(item)] - 1)
    return Array(node, item.quantization if isinstance(item, Tensor) else None)


class Program:
    """A fused graph that serves every set of input extents for which `sizes` gives a result."""

    def __init__(
        self,
        body: Callable[[list[Array]], Any],
        inputs: Sequence[Tensor | TensorInfo],
        captures: Captures,
        rewrite: Rewrite | None,
    ) -> None:
        self._symbols = Symbols([extent for x in inputs for extent in x.shape])
        extents, arrays = iter(self._symbols.inputs), []
        for position, x in enumerate(inputs):
            shape: Any = tuple(next(extents) for _ in x.shape)
            arrays.append(Array(Input(shape, as_dtype(x.dtype), (), position), x.quantization))
        trace = Trace(captures)
        token = _current.set(trace)
        try:
            result = body(arrays)
            outputs = [as_array(x, "the result") for x in leaves(result) if _is_output(x)]
            outputs = rewrite(trace.calls, outputs) if rewrite else outputs
        finally:
            _current.reset(token)
        self._template = mapped(lambda x: Array if _is_output(x) else x, result)
        self.returns_one = self._template is Array
        self.quantizations = [x.quantization for x in outputs]
        stored: list[Node] = []
        for y in outputs:  # Each output needs memory of its own, and a kernel that writes it.
            is_new = isinstance(y.node, Computed) and y.node not in stored
            stored.append(y.node if is_new else primitives.elementwise(lambda v: v, y).node)
        self.outputs = fuse(stored)
        self.nodes = in_order(self.outputs)

    def sizes(self, inputs: Sequence[Tensor | TensorInfo]) -> Sizes | None:
        return self._symbols.replay([extent for x in inputs for extent in x.shape])

    def result(self, outputs: Sequence[Any], sizes: Sizes) -> Any:
        """Arrange `outputs` as the function returned them."""
        remaining = iter(outputs)
        return mapped(lambda x: next(remaining) if x is Array else sizes.of(x), self._template)

    def infos(self, sizes: Sizes) -> list[TensorInfo]:
        described = zip(self.outputs, self.quantizations)
        return [TensorInfo(sizes.of(node.shape), node.dtype, q) for node, q in described]


def _is_output(item: Any) -> bool:
    return isinstance(item, Array) or is_array(item)
