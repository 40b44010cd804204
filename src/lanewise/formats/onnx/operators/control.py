"""Branches and loops. They are decided while tracing, so loops are unrolled.

A condition or a count that depends on data ends a segment, and each value gets its own trace.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.core.errors import invalid
from lanewise.core.shapes import as_axis
from lanewise.formats import limits
from lanewise.formats.formulas import along
from lanewise.formats.onnx.registry import converts, on_host
from lanewise.formats.onnx.subgraphs import Body
from lanewise.formats.values import Known, known
from lanewise.graph.array import Array


@converts("If")
@on_host("If")
def branch(condition: Known, *results: Any, then_branch: None, else_branch: None) -> Any:
    """The branches have become steps of their own. The first one's `results` come first."""
    half = len(results) // 2
    return results[:half] if condition.item() else results[half:]


def _rounds(count: int | None, may_stop: bool = False) -> Iterator[int]:
    """The number of each round. A loop that is sure to be too long is refused after its first."""
    tally, is_sure = limits.tally(), count is not None and not may_stop
    before = tally.nodes
    for number in itertools.count() if count is None else range(count):
        least = count if count and is_sure else number + 1
        limits.require_few_rounds(least)
        if number == 1:
            limits.require_few_nodes(before + least * (tally.nodes - before))
        yield number


@converts("Loop")
def loop(
    count: Known | None = None, condition: Known | None = None, *state: Array, body: Body
) -> Any:
    def round_of(number: int, carried: Sequence[Array]) -> tuple[bool, list[Array], list[Array]]:
        goes_on, *made = body(np.array(number, np.int64), np.array(True), *carried)
        return condition is None or bool(known(goes_on)), made[: len(state)], made[len(state) :]

    carried, rounds = list(state), list[list[Array]]()
    goes_on = condition is None or bool(condition.item())
    most = None if count is None else count.item()
    for number in _rounds(most if goes_on else 0, may_stop=condition is not None):
        goes_on, carried, collected = round_of(number, carried)
        rounds.append(collected)
        if not goes_on:
            break
    if not rounds:  # A round whose results are dropped shows their shapes.
        return carried + [x[None][:0] for x in round_of(0, carried)[2]]
    return carried + [lw.stack(parts) for parts in zip(*rounds)]


@converts("Scan", since=9)
def scan(
    *inputs: Array,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: list[int] | None = None,
    scan_input_directions: list[int] | None = None,
    scan_output_axes: list[int] | None = None,
    scan_output_directions: list[int] | None = None,
    outputs: int,
) -> Any:
    held, zeros = len(inputs) - num_scan_inputs, [0] * max(len(inputs), outputs)
    carried, rounds = list(inputs[:held]), []
    sequences = [
        (lw.flip(x, axis) if is_reversed else x, as_axis(axis, x.ndim))
        for x, axis, is_reversed in zip(
            inputs[held:], scan_input_axes or zeros, scan_input_directions or zeros
        )
    ]
    length, *others = lengths = [x.shape[axis] for x, axis in sequences]
    if length == 0 or any(other != length for other in others):
        raise invalid("scan_inputs", f"have lengths {lengths}", "one length, of at least 1")
    for i in _rounds(length):
        made = body(*carried, *(along(x, {axis: i}) for x, axis in sequences))
        carried = made[:held]
        rounds.append(made[held:])
    each = zip(zip(*rounds), scan_output_axes or zeros, scan_output_directions or zeros)
    return carried + [
        lw.stack(x[::-1] if is_reversed else x, axis) for x, axis, is_reversed in each
    ]
