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
from lanewise.schedules.fold import Stencil, Tap
from lanewise.schedules.stencil_kernels import BAND, Job

_LARGEST = 7


def can_sweep(stencil: Stencil) -> bool:
    if len(stencil.spans) != 2 or stencil.fold.locates:
        return False
    across = stencil.spans[1]
    is_small = all(span.size <= _LARGEST for span in stencil.spans)
    return is_small and across.stride <= across.size and 1 in (across.stride, across.dilation)


def by_sweeps(stencil: Stencil, lanes: int, fixed: Sequence[bool], **arguments: Any) -> None:
    """`fixed` says which extras are the same in every pixel."""
    job = Job(stencil, lanes, **arguments)
    padding = lang.private(job.fill.value.dtype, lanes)
    padding.store(lang.splat(job.fill.value, lanes))
    down, across = stencil.spans
    for (*outer, top), height, first, end in loops.row_blocks(job.shape[:-1], job.share, BAND):
        for channel in job.channels():
            weights = [
                [[w.at(i, j).load(channel, lanes) for w in job.weights] for j in range(across.size)]
                for i in range(down.size)
            ]
            extras = [
                x.at(*outer, top, 0).load(channel, lanes) if is_fixed else None
                for x, is_fixed in zip(job.extras, fixed)
            ]
            for y in loop(top, top + height):
                sweep = _Sweep(job, [*outer, y], channel, weights, extras, padding)
                # Dilated windows share columns with those a whole gap away.
                for phase in loop(across.dilation) if across.dilation > 1 else [0]:
                    sweep.run(first + phase, end)


class _Sweep:
    def __init__(
        self,
        job: Job,
        index: Sequence[Value],
        channel: Value,
        weights: Sequence[Sequence[Sequence[Value]]],
        extras: Sequence[Value | None],
        padding: Pointer,
    ) -> None:
        self.job, self.index, self.channel = job, index, channel
        self.weights, self.extras, self.padding = weights, extras, padding
        down, self.span = job.stencil.spans
        self.rows: list[tuple[Pointer, Value]] = []
        """Each row of the window and its stride. One in the padding stays on a vector of that."""
        for i in range(down.size):
            y = index[-1] * down.stride - job.before[0] + i * down.dilation
            row, is_inside = job.source.at(*index[:-1], y), (y >= 0) & (y < job.extents[0])
            start = self._unless_padding(is_inside, row.pointer + channel)
            self.rows.append((start, select(is_inside, lang.as_value(row.strides[0]), 0)))

    def _unless_padding(self, is_inside: Value, pointer: Pointer) -> Pointer:
        address = lang.ir.emit(
            "select", pointer.address.dtype, is_inside, pointer.address, self.padding.address
        )
        return Pointer(address, pointer.dtype)

    def _take(self, states: list[Sequence[Value]], x: Value, j: int, is_edge: bool) -> None:
        """Put column `j` of the window of pixel `x` into its state, and into those that follow."""
        job, span = self.job, self.span
        column = x * span.stride - job.before[1] + j * span.dilation
        for (row, stride), weights in zip(self.rows, self.weights):
            place = row + column * stride
            if is_edge:
                place = self._unless_padding((column >= 0) & (column < job.extents[1]), place)
            value = place.load(job.lanes)
            for later, own in enumerate(range(j, -1, -span.stride)):
                tap = Tap(value, job.fill.value, weights[own], column)
                states[later] = job.stencil.fold.step(states[later], tap)

    def run(self, first: Value, end: Value) -> None:
        job, span, fold = self.job, self.span, self.job.stencil.fold
        shared, step = span.size - span.stride, span.dilation
        states = [fold.empty() for _ in range(ceil_div(span.size, span.stride))]
        for j in range(shared):
            self._take(states, first, j, is_edge=True)
        opened = [[Variable(part, job.lanes) for part in state] for state in states[:-1]]
        at = Variable(first)

        def sweep(stop: Value, is_edge: bool) -> None:
            for x in loop(at.value, lang.at_most(stop, end), step):
                states = [*([part.value for part in state] for state in opened), fold.empty()]
                for j in range(shared, span.size):
                    self._take(states, x, j, is_edge)
                self._store(x, states[0])
                for variables, state in zip(opened, states[1:]):
                    for variable, part in zip(variables, state):
                        variable.value = part
                at.value = x + step

        # Only a padding wider than what windows share is still met after the first columns.
        starts_inside = first * span.stride + shared * step >= job.before[1]
        room = job.extents[1] + job.before[1] - span.reach
        sweep(select(starts_inside & (room >= 0), room // span.stride + 1, 0), is_edge=False)
        sweep(end, is_edge=True)

    def _store(self, x: Value, state: Sequence[Value]) -> None:
        job, index = self.job, [*self.index, x]
        extras = (
            source.at(*index).load(self.channel, job.lanes) if known is None else known
            for source, known in zip(job.extras, self.extras)
        )
        result = job.stencil.epilogue(*state, *extras)
        job.out.at(*index).store(self.channel, lang.splat(result, job.lanes))
