"""The stencil kernel for small windows over many channels on a CPU.

A vector of channels sweeps along a row. Each column is loaded once, and goes into all the windows
that are open there, while the weights stay in registers.
"""

from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.lang import Pointer, Value, Variable, loop, select
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.reduction.reducer import Accumulator, State
from lanewise.schedules.stencil.columns import Columns, columns_for
from lanewise.schedules.stencil.fold import Stencil
from lanewise.schedules.stencil.kernels import BAND, Job

_LARGEST = 7


def can_sweep(stencil: Stencil) -> bool:
    if len(stencil.spans) != 2 or stencil.fold.locates:
        return False
    across = stencil.spans[1]
    is_small = all(span.size <= _LARGEST for span in stencil.spans)
    overlaps = across.stride < across.size or across.stride == across.size == 2
    return is_small and overlaps and 1 in (across.stride, across.dilation)


def by_sweeps(stencil: Stencil, lanes: int, fixed: Sequence[bool], **arguments: Any) -> None:
    """`fixed` says which extras are the same in every pixel."""
    job = Job(stencil, lanes, **arguments)
    padding = lang.private(job.fill.value.dtype, lanes)
    padding.store(lang.splat(job.fill.value, lanes))
    down, across = stencil.spans
    band, strip = loops.unravel(lang.task(), [0, ceil_div(job.shape[-1], job.share[2])])
    blocks = loops.row_blocks(job.shape[:-1], job.share, BAND, band)
    for (*outer, top), height, first, end in blocks:
        for channel in job.channels(strip * job.share[2]):
            weights = [
                [[w.at(i, j).load(channel, lanes) for w in job.weights] for i in range(down.size)]
                for j in range(across.size)
            ]
            columns = columns_for(stencil.fold, weights, job.fill.value, lanes)
            extras = [
                x.at(*outer, top, 0).load(channel, lanes) if is_fixed else None
                for x, is_fixed in zip(job.extras, fixed)
            ]
            for y in loop(top, top + height):
                sweep = _Sweep(job, [*outer, y], channel, columns, extras, padding)
                # Dilated windows share columns with those a whole gap away.
                phases = lang.at_most(end - first, across.dilation)
                for phase in loop(phases) if across.dilation > 1 else [0]:
                    sweep.run(first + phase, end)


class _Sweep:
    def __init__(
        self,
        job: Job,
        index: Sequence[Value],
        channel: Value,
        columns: Columns,
        extras: Sequence[Value | None],
        padding: Pointer,
    ) -> None:
        self.job, self.index, self.channel = job, index, channel
        self.columns, self.extras, self.padding = columns, extras, padding
        down, self.span = job.stencil.spans
        self.rows: list[tuple[Pointer, Value]] = []
        """Each row of the window and its stride. One in the padding stays on a vector of that."""
        for i in range(down.size):
            y = index[-1] * down.stride - job.before[0] + i * down.dilation
            row, is_inside = job.source.at(*index[:-1], y), (y >= 0) & (y < job.extents[0])
            start = (row.pointer + channel).where(is_inside, padding)
            self.rows.append((start, select(is_inside, lang.as_value(row.strides[0]), 0)))

    def _take(self, states: list[State], x: Value, j: int, is_edge: bool) -> None:
        """Put column `j` of the window of pixel `x` into its state, and into those that follow."""
        job, span = self.job, self.span
        column = x * span.stride - job.before[1] + j * span.dilation
        places = [Pointer(cursor.value, self.padding.dtype) for cursor in self.cursors]
        for cursor, place, (_, stride) in zip(self.cursors, places, self.rows):
            cursor.value = (place + span.dilation * stride).address
        if is_edge:
            is_inside = (column >= 0) & (column < job.extents[1])
            places = [place.where(is_inside, self.padding) for place in places]
        values = self.columns.column([place.load(job.lanes) for place in places])
        for later, own in enumerate(range(j, -1, -span.stride)):
            states[later] = self.columns.step(states[later], values, own)

    def run(self, first: Value, end: Value) -> None:
        job, span, start = self.job, self.span, self.columns.start
        shared, step = span.size - span.stride, span.dilation
        # Columns come in order. Stepping to each spares a multiplication, which is slow on Arm.
        column = first * span.stride - job.before[1]
        self.cursors = [Variable((row + column * stride).address) for row, stride in self.rows]
        states = [start] * ceil_div(span.size, span.stride)
        for j in range(shared):
            self._take(states, first, j, is_edge=True)
        opened = [Accumulator(state, job.lanes) for state in states[:-1]]
        at = Variable(first)

        def sweep(stop: Value, is_edge: bool) -> None:
            for x in loop(at.value, lang.at_most(stop, end), step):
                states = [*(window.state for window in opened), start]
                for j in range(shared, span.size):
                    self._take(states, x, j, is_edge)
                self._store(x, states[0])
                for window, state in zip(opened, states[1:]):
                    window.state = state
                at.value = x + step

        # Only a padding wider than what windows share is still met after the first columns.
        starts_inside = first * span.stride + shared * step >= job.before[1]
        room = job.extents[1] + job.before[1] - span.reach
        sweep(select(starts_inside & (room >= 0), room // span.stride + 1, 0), is_edge=False)
        sweep(end, is_edge=True)

    def _store(self, x: Value, state: State) -> None:
        job, index = self.job, [*self.index, x]
        extras = (
            source.at(*index).load(self.channel, job.lanes) if known is None else known
            for source, known in zip(job.extras, self.extras)
        )
        result = job.stencil.epilogue(*self.columns.result(state), *extras)
        job.out.at(*index).store(self.channel, lang.splat(result, job.lanes))
