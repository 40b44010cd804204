"""Lays the two branches of an If out as steps of the network around it.

Each such step also reads the condition by value, and does nothing if its branch is not taken. So
a segment may end inside a branch, and shapes pass through one without losing their symbols.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lanewise.formats.network import ABSENT, Network, Step
from lanewise.formats.values import Known


def add_branch(
    network: Network, step: Step, when: bool, branch: Network, results: Sequence[str]
) -> list[str]:
    """Add a branch of the If that is `step`, and return the new names of its `results`."""
    own = {*branch.constants, *(x for inner in branch.steps for x in inner.outputs)} - {ABSENT}

    def renamed(names: Sequence[str]) -> list[str]:
        return [f"{x} (for {step.outputs} if {when})" if x in own else x for x in names]

    network.constants.update(zip(renamed(list(branch.constants)), branch.constants.values()))
    for inner in branch.steps:
        count = len(inner.outputs)
        guarded = replace(
            inner,
            inputs=[step.inputs[0], *renamed(inner.inputs)],
            outputs=renamed(inner.outputs),
            by_value=frozenset({0, *(i + 1 for i in inner.by_value)}),
            convert=_guarded(inner.convert, when, count),
            on_host=inner.on_host and _guarded(inner.on_host, when, count),
        )
        network.steps.append(guarded)
    return renamed(results)


def _guarded(function: Callable[..., Any], when: bool, outputs: int) -> Callable[..., Any]:
    def run(condition: Known, *inputs: Any) -> Any:
        return (
            function(*inputs) if bool(condition.item()) is when else [np.zeros((), bool)] * outputs
        )

    return run
