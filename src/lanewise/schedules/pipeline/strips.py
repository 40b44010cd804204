"""On a CPU, cuts a pipeline's images into strips, whose rows in flight fit the nearest cache."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.lang import Target
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, ceil_power_of_two, round_up
from lanewise.schedules.pipeline import sampled
from lanewise.schedules.pipeline.order import Axis, Loop, Order, Span
from lanewise.schedules.pipeline.stages import COLUMNS, ROWS, SAMPLED, Near, Sampling, Stage
from lanewise.schedules.pipeline.vectors import form_of

_CACHE_BYTES = 28 << 10
_NARROWEST_BYTES = 1024  # Shorter runs of the output cost more in memory than they gain in cache.


class Strips(NamedTuple):
    columns: NDArray[Any]
    """For each strip, the span of each loop, and then that of each kept stage with its margins."""
    rings: list[tuple[int, int, int]]
    """For each kept stage: where its rows are in bytes, how many elements apart, and how many."""
    nbytes: int


def fewest_pixels(loop: Loop, target: Target) -> int:
    if loop.head.is_sampled(COLUMNS):
        return 1
    return form_of(loop, target).pixels


def ring_rows(order: Order, stage: Stage) -> int | None:
    """How many rows of a stage are in use at once, unless a `Sampling` says so."""
    rows = 1
    for reader, read in order.readers[stage]:
        if read.rows is SAMPLED:
            return None
        low, high = read.hull(ROWS)
        ahead = order.loop[stage].lead - order.loop[reader].lead
        rows = max(rows, ahead - low + 1 if read.keeps_pace(ROWS) else high - low + 2)
    return rows


def cut(
    order: Order, target: Target, widths: Sequence[int], samplings: Mapping[Stage, Sampling]
) -> Strips:
    """`widths` are those of the grids."""
    last = order.outputs[0]
    width = widths[last.grid]
    whole = _strips(order, target, widths, samplings, 1)
    weights = sum(
        x.weights.nbytes * stage.channels
        for stage, x in samplings.items()
        if stage.is_sampled(COLUMNS)
    )
    most = min(width * last.channels * last.dtype.itemsize // _NARROWEST_BYTES, width // 128)
    count = min(ceil_div(whole.nbytes + weights, _CACHE_BYTES), most)
    return whole if count <= 1 else _strips(order, target, widths, samplings, count)


def _strips(
    order: Order,
    target: Target,
    widths: Sequence[int],
    samplings: Mapping[Stage, Sampling],
    count: int,
) -> Strips:
    def by_sampling(stage: Stage, first: Any, end: Any) -> Span:
        starts = samplings[stage].starts
        return starts[first], starts[end - 1] + samplings[stage].taps

    def widened(loop: Loop, first: Any, end: Any) -> Span:
        """To whole vectors, and to whole pixels of a source that has fewer."""
        reaches = [read.columns for stage in loop.stages for read in stage.reads]
        unit = max((x.step.denominator for x in reaches if isinstance(x, Near)), default=1)
        pixels = fewest_pixels(loop, target)
        if loop.head.is_sampled(COLUMNS):
            return first - first % sampled.lanes_for(target), end
        end = np.minimum(np.maximum(round_up(end, unit), pixels), widths[loop.head.grid])
        return np.maximum(np.minimum(first // unit * unit, end - pixels), 0), end

    axis = Axis(COLUMNS, widths, np.minimum, np.maximum, by_sampling)
    width = widths[order.outputs[0].grid]
    edges = np.arange(count + 1) * width // count // loops.LINE_BYTES * loops.LINE_BYTES
    spans = order.spans(order.loops, axis, (edges[:-1], np.append(edges[1:-1], width)), widened)
    columns, rings, nbytes = [spans[loop] for loop in order.loops], [], 0
    for stage in order.kept:
        own, readers = spans[order.loop[stage]], order.readers[stage]
        reached = [axis.reached(x, read, *spans[order.loop[x]]) for x, read in readers]
        columns.append(axis.union([own, *reached]))
        size, (low, high) = stage.channels * stage.dtype.itemsize, columns[-1]
        before = _whole_lines(int((own[0] - low).max()) * size)
        # A vector may be written past a short row's end, and be read there.
        after = fewest_pixels(order.loop[stage], target) * size
        pitch = before + _whole_lines(int((high - own[0]).max()) * size + after) | loops.LINE_BYTES
        rows = ring_rows(order, stage) or ceil_power_of_two(samplings[readers[0][0]].taps)
        rings.append((nbytes + before, pitch // stage.dtype.itemsize, rows))
        nbytes += pitch * (rows + any(read.border == "constant" for _, read in readers))
    return Strips(np.array(columns).transpose(2, 0, 1), rings, nbytes)


def overrun(order: Order, target: Target, tables: Mapping[Stage, sampled.Tables]) -> int:
    """The most bytes that a vector reads beyond the end of a ring."""
    most = 0
    for stage in order.kept:
        for reader, read in order.readers[stage]:
            if read.columns is SAMPLED:
                elements = tables[reader].pieces * sampled.piece_for(target, stage.dtype)
            else:
                pixels = read.columns.centre(fewest_pixels(order.loop[reader], target)) + 1
                elements = pixels * stage.channels
            most = max(most, elements * stage.dtype.itemsize)
    return _whole_lines(most)


def _whole_lines(nbytes: int) -> int:
    return int(round_up(nbytes, loops.LINE_BYTES))
