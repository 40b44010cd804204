"""Checks what candidates compute, layer by layer, against what was computed before tuning."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.backends.interface import Backend
from lanewise.core.tensor import Tensor
from lanewise.graph.nodes import Node
from lanewise.schedules.map import copy
from lanewise.schedules.operands import Buffer, View
from lanewise.schedules.plan import Plan
from lanewise.tuning.workload import Picks, Workload

# Of a layer's largest result: what another order of the sums may change. Integers must be equal.
_TOLERANCES = {"float64": 1e-13, "float32": 2e-5, "float16": 2e-3, "bfloat16": 2e-2}
_POISON = 0x7B


class Checker:
    def __init__(self, workload: Workload, nodes: Collection[Node]) -> None:
        self._workload = workload
        self._expected = self._results({x: {} for x in nodes}, {})

    def wrong(self, picks: Mapping[Node, Picks]) -> set[Node]:
        """Those of the nodes whose picks change their results."""
        return {
            node
            for node, results in self._results(picks, self._expected).items()
            if not all(map(_agree, results, self._expected[node]))
        }

    def _results(
        self, picks: Mapping[Node, Picks], expected: Mapping[Node, list[Tensor]]
    ) -> dict[Node, list[Tensor]]:
        """Each node then passes on its expected results, so that no error reaches the next."""
        backend, found = self._workload.backend, dict[Node, list[Tensor]]()

        def watch(plan: Plan, node: Node, results: Sequence[View]) -> None:
            if node in picks:
                found[node] = [backend.empty(x.shape, x.dtype) for x in results]
                for result, kept in zip(results, found[node]):
                    copy(plan, _view(kept), result)
                for result, right in zip(results, expected.get(node, ())):
                    copy(plan, result, _view(right))

        plans, _ = self._workload.plans(picks, np.inf, watch)
        for plan, (kernel, inputs) in zip(plans, self._workload.calls):
            outputs = [_poisoned(backend, x) for x in kernel.program.infos(kernel.sizes)]
            plan.link()([x.memory for x in (*inputs, *outputs)])
        return found


def _view(x: Tensor) -> View:
    return View.dense(Buffer(x.memory), x.shape, x.element)


def _poisoned(backend: Backend, info: lw.TensorInfo) -> Tensor:
    """Fresh memory often holds the last result, which would hide what a candidate leaves out."""
    array = np.empty(info.shape, info.dtype)
    array.reshape(-1).view(np.uint8).fill(_POISON)
    return backend.upload(array)


def _agree(got: Tensor, expected: Tensor) -> bool:
    if got.size == 0:
        return True
    got, expected = got.reshape(-1), expected.reshape(-1)
    if not got.element.is_float:
        return not _differences(got, expected).numpy()
    error, largest = (float(x.numpy()) for x in _error_and_largest(got, expected))
    return error <= _TOLERANCES[got.element.name] * largest


@lw.compile
def _differences(got: Any, expected: Any) -> Any:
    return lw.sum(lw.where(got != expected, 1, 0))


@lw.compile
def _error_and_largest(got: Any, expected: Any) -> Any:
    is_same = (got == expected) | ((got != got) & (expected != expected))
    error, size = lw.where(is_same, 0, abs(got - expected)), abs(expected)
    return lw.max(error), lw.max(lw.where(size < np.inf, size, 0))
