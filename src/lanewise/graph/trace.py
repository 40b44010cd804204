"""Runs a Python function on traced arrays, and keeps the result as a program."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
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
from lanewise.graph.captures import Captures
from lanewise.graph.grouping import grouped
from lanewise.graph.grouping.fusion import could_repeat_work
from lanewise.graph.nodes import Computed, Further, Input, Node, Trimmed, in_order


@dataclass
class Call:
    """One use of an operator by the traced function itself. Passes rewrite lists of these."""

    operator: Any
    arguments: dict[str, Any]
    result: Any


Rewrite = Callable[[list[Call], list[Array]], list[Array]]


@dataclass
class Trace:
    captures: Captures
    calls: list[Call] = field(default_factory=list)
    depth: int = 0
    """How many operators' bodies are running."""
    uses: Counter[Any] = field(default_factory=Counter)
    met: list[Any] = field(default_factory=list)  # Keeps the ids in `uses` taken.


_current: ContextVar[Trace | None] = ContextVar("trace", default=None)
_ESCAPED = "a traced value was kept, and used outside the function being compiled"


def current_trace() -> Trace:
    trace = _current.get()
    if trace is None:
        raise Error(_ESCAPED)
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
    node = trace.captures.node(item, data, trace.uses)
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
        own, trace = {x.node for x in arrays}, Trace(captures)
        token = _current.set(trace)
        try:
            result = body(arrays)
            outputs = [as_array(x, "the result") for x in leaves(result) if _is_output(x)]
            outputs = rewrite(trace.calls, outputs) if rewrite else outputs
        finally:
            _current.reset(token)
        self._template = mapped(lambda x: Array if _is_output(x) else x, result)
        # A trimmed output is stored whole, and its count after all that the function returns.
        cut = {i: y.node.operands for i, y in enumerate(outputs) if isinstance(y.node, Trimmed)}
        counts = list(dict.fromkeys(count for _, count in cut.values()))
        self.counts = {i: len(outputs) + counts.index(count) for i, (_, count) in cut.items()}
        """For each trimmed output's position, that of its count."""
        wanted = [cut[i][0] if i in cut else y.node for i, y in enumerate(outputs)] + counts
        self.quantizations = [y.quantization for y in outputs] + [None] * len(counts)
        self.returns_one = self._template is Array and not cut
        wanted = _stored(wanted)
        self._fuse(wanted, repeats_work=False)
        self.with_fewer_kernels: Program | None = None
        """The same program, for where a launch costs more than some repeated work."""
        # It cannot wait until a GPU wants it: fusing compares extents, which changes `sizes`.
        if could_repeat_work(wanted):
            self.with_fewer_kernels = copy.copy(self)
            self.with_fewer_kernels._fuse(wanted, repeats_work=True)
        if any(isinstance(node, Input) and node not in own for node in self.nodes):
            raise Error(_ESCAPED)
        if any(isinstance(node, Trimmed) for node in self.nodes):
            raise Error("a result whose size depends on data can be returned, but not used further")

    def _fuse(self, outputs: Sequence[Node], repeats_work: bool) -> None:
        self.outputs = grouped(outputs, repeats_work)
        self.nodes = in_order(self.outputs)

    def sizes(self, inputs: Sequence[Tensor | TensorInfo]) -> Sizes | None:
        return self._symbols.replay([extent for x in inputs for extent in x.shape])

    def result(self, outputs: Sequence[Any], sizes: Sizes) -> Any:
        """Arrange `outputs` as the function returned them."""
        outputs = list(outputs)
        if self.counts and not isinstance(outputs[0], TensorInfo):  # An info gives the most rows.
            counts = {at: int(np.asarray(outputs[at])) for at in set(self.counts.values())}
            for i, at in self.counts.items():
                outputs[i] = _first_rows(outputs[i], counts[at])
        remaining = iter(outputs)
        return mapped(lambda x: next(remaining) if x is Array else sizes.of(x), self._template)

    def arranger(self, sizes: Sizes) -> Callable[[tuple[Any, ...]], Any] | None:
        """The quickest function that does what `result` does, or None if nothing needs doing."""
        if self.returns_one:
            return None
        if isinstance(self._template, tuple) and self._template == (Array,) * len(self.outputs):
            kind = type(self._template)
            return tuple if kind is tuple else partial(tuple.__new__, kind)  # A named one.
        return partial(self.result, sizes=sizes)

    def infos(self, sizes: Sizes) -> list[TensorInfo]:
        described = zip(self.outputs, self.quantizations)
        return [TensorInfo(sizes.of(node.shape), node.dtype, q) for node, q in described]


def _first_rows(whole: Any, count: int) -> Any:
    """A copy if they are few, since a view would keep the memory of all the others alive."""
    rows = whole[:count]
    if 4 * count >= len(whole):
        return rows
    if not isinstance(rows, Tensor):
        return rows.copy()
    if rows.device == "cpu":
        return Tensor(rows.numpy().copy(), rows.quantization)
    copied = rows.memory.head(rows.size * rows.element.itemsize)
    return Tensor.over(copied, rows.element, rows.quantization, rows.layout)


def _stored(outputs: Sequence[Node]) -> list[Node]:
    """Give each output memory of its own, and a kernel that writes it."""
    stored: list[Node] = []
    for node in outputs:
        is_written = isinstance(node, Computed) or (isinstance(node, Further) and len(outputs) > 1)
        is_new = is_written and node not in stored
        stored.append(node if is_new else primitives.elementwise(lambda v: v, Array(node)).node)
    return stored


def _is_output(item: Any) -> bool:
    return isinstance(item, Array) or is_array(item)
