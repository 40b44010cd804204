"""Cuts a network where a size depends on data. Most networks are one segment.

A segment is compiled as a whole. The next one binds once its inputs' sizes are known.
"""

from collections.abc import Iterable
from typing import NamedTuple

from lanewise.formats import limits
from lanewise.formats.network import ABSENT, Network, Step


class Segment(NamedTuple):
    steps: list[Step]
    arrays: list[str]
    """What it reads of the inputs and of earlier segments' results."""
    numbers: list[str]
    """Those of them whose values it is traced for."""
    results: list[str]


def data_values(network: Network) -> set[str]:
    """The values that depend on more of the inputs than their shapes."""
    data = set(network.inputs)
    for step in network.steps:
        if step.varies or (not step.reads_shape and not data.isdisjoint(step.inputs)):
            data.update(step.outputs)
    return data - {ABSENT}


def wanted_by_value(network: Network, data: set[str], also: Iterable[str] = ()) -> set[str]:
    """The values that must be known while tracing, and those from which they are worked out."""
    wanted = set(also)
    for step in reversed(network.steps):
        wanted.update(x for i, x in enumerate(step.inputs) if i in step.by_value)
        if not step.reads_shape and any(x in wanted and x not in data for x in step.outputs if x):
            wanted.update(step.inputs)
    return wanted - {ABSENT}


def cut(network: Network) -> list[Segment]:
    data = data_values(network)
    made = dict.fromkeys(network.inputs, -1)
    """The segment that makes each value of data."""
    ready: dict[str, int] = {}
    """The first segment that can read each value."""
    for step in network.steps:
        level = max(
            (
                max(ready.get(x, 0), made[x] + 1 if i in step.by_value and x in data else 0)
                for i, x in enumerate(step.inputs)
            ),
            default=0,
        )
        for name in set(step.outputs) - {ABSENT}:
            ready[name] = level + step.varies
            if name in data:
                made[name] = level

    # Values that are no data cost nothing to work out again in each segment that needs them.
    due = {x: max(made.get(x, ready.get(x, 0)), 0) for x in network.outputs}
    segments: list[Segment] = []
    last = max(due.values(), default=0)
    limits.require_at_most(last + 1, limits.MOST_SEGMENTS, "segments")
    for level in range(last, -1, -1):
        results = [x for x, when in due.items() if when == level]
        earlier = {x for x, when in made.items() if when < level}
        steps = network.needed_steps(results, earlier.__contains__)
        read = [x for step in steps for x in step.inputs] + results
        arrays = list(dict.fromkeys(x for x in read if x in earlier))
        numbers = {x for step in steps for i, x in enumerate(step.inputs) if i in step.by_value}
        due |= {x: made[x] for x in arrays if made[x] >= 0}
        if results:
            segments.insert(0, Segment(steps, arrays, [x for x in arrays if x in numbers], results))
    return segments
