"""Keeps the type of shapes that a model casts to int32, as those from TensorFlow do.

On the host a symbolic extent has no type. So what follows from such a cast is worked out twice:
there for the steps that need it by value, and in the graph for all others.
"""

from collections.abc import Set
from dataclasses import replace

from lanewise.formats.network import ABSENT, Network, Step
from lanewise.formats.segments import data_values


def with_host_copies(network: Network, narrowed: Set[str]) -> list[Step]:
    """`narrowed` are the results of those casts. A copy that nothing needs never runs."""
    data, copies, steps = data_values(network), dict[str, str](), []
    for step in network.steps:
        on_host = [copies.get(x, x) for x in step.inputs]
        inputs = [on_host[i] if i in step.by_value else x for i, x in enumerate(step.inputs)]
        steps.append(replace(step, inputs=inputs))
        is_narrow = inputs != on_host or not narrowed.isdisjoint(step.outputs)
        if is_narrow and not step.reads_shape and data.isdisjoint(step.outputs):
            copies |= {x: f"{x} (on the host)" for x in step.outputs if x != ABSENT}
            outputs = [copies.get(x, x) for x in step.outputs]
            steps.append(replace(step, inputs=on_host, outputs=outputs))
    return steps
