"""Takes a recurrent cell through whole sequences, in one launch whatever their length.

A task is one sequence in one direction. Its state alternates between two copies, so that a step
reads all of the old one while it writes the new. A GPU's work-items share out the cells.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from lanewise import lang
from lanewise.core.dtypes import i64
from lanewise.lang import Pointer, Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.lanes import zeros
from lanewise.schedules.map import contiguous
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan

BLOCK = 16
"""Cells come in whole blocks of this many. Those that fill up the last one are never read."""
_SLOTS = 2  # Of a state. The first is the output.
_PRODUCTS_PER_NS = 10


@dataclass(frozen=True)
class Cells:
    """Some neighbouring cells during one step."""

    at: Value
    lanes: int
    depth: int
    old: Sequence[Pointer]
    new: Sequence[Pointer]
    inputs: Ref
    weights: Ref
    vectors: Ref

    def state(self, slot: int) -> Value:
        return (self.old[slot] + self.at).load(self.lanes)

    def input(self, gate: int) -> Value:
        return self.inputs.at(gate).load(self.at, self.lanes)

    def vector(self, row: int) -> Value:
        return self.vectors.at(row).load(self.at, self.lanes)

    def products(self, source: Pointer, *gates: int) -> list[Value]:
        """The weights of some gates, times a slot of the `old` or the `new` state."""
        sums = [Variable(lang.constant(0, source.dtype), self.lanes) for _ in gates]
        block, lane = self.weights.at(self.at // BLOCK), self.at % BLOCK
        for k in lang.loop(self.depth):
            for total, gate in zip(sums, gates):
                weight = block.at(k, gate).load(lane, self.lanes)
                total.value = lang.multiply_add(weight, source[k], total.value)
        return [total.value for total in sums]


Phase = Callable[[Cells], dict[int, Value]]
"""Gives some slots of the new state. A later phase of the step can read all cells of those."""


class Cell(Hashable, Protocol):
    @property
    def is_backward(self) -> bool: ...

    @property
    def phases(self) -> Sequence[Phase]: ...


def recur(
    plan: Plan, results: Sequence[View], operands: Sequence[Operand], cells: tuple[Cell, ...]
) -> None:
    """Fill the outputs (time, directions, batch, width) and the last state.

    The operands are the inputs of the gates (time, batch, directions, gates, width), the weights
    (directions, blocks, depth, gates, BLOCK), further vectors (directions, rows, width), the first
    state (slots, directions, batch, width), and each sequence's length. Past that, outputs are 0.
    """
    (steps, directions, batch, width), weights = results[0].shape, operands[1]
    assert isinstance(weights, View)
    work, scratch = weights.dtype, 2 * _SLOTS * width
    packed = contiguous(plan, weights)
    plan.launch(
        _recur,
        cells,
        (results[1].shape[0], weights.shape[2], width),
        tasks=directions * batch,
        ns=steps * batch * weights.size / _PRODUCTS_PER_NS,
        results=results,
        operands=[operands[0], packed, *operands[2:]],
        scratch=plan.temporary((directions * batch, scratch), work),
        sizes=(steps, batch),
    )


def _recur(
    cells: tuple[Cell, ...],
    shape: tuple[int, int, int],
    *,
    results: list[Ref],
    operands: list[Ref],
    scratch: Ref,
    sizes: list[Value],
) -> None:
    (out, last), (inputs, weights, vectors, first, lengths) = results, operands
    (slots, depth, width), (steps, batch) = shape, sizes
    target, work = lang.current_target(), out.pointer.dtype
    lanes, size = 1 if target.is_gpu else BLOCK, 2 * _SLOTS * width
    is_local = size * work.itemsize <= target.local_bytes
    memory = lang.local(work, size) if is_local else scratch.at(lang.task()).pointer
    direction, row = loops.unravel(lang.task(), [0, batch])
    length = lang.clamp(lang.convert(lengths.element(row), i64), 0, steps)

    def state(step: Value) -> list[Pointer]:
        return [memory + ((step & 1) * _SLOTS + slot) * width for slot in range(_SLOTS)]

    def places() -> Iterator[Value]:
        if target.is_gpu:
            yield from lang.loop(lang.item(), width, target.group_size)
        else:
            yield from lang.loop(0, width, lanes)

    def advance(cell: Cell, number: int, step: Value) -> None:
        time = length - 1 - step if cell.is_backward else step
        old, new = state(step), state(step + 1)
        given = inputs.at(time, row, direction), weights.at(direction), vectors.at(direction)
        for at in places():
            # Every other step starts from the far end, whose weights are still in the cache.
            at = at if target.is_gpu else lang.select(step & 1 == 0, at, width - lanes - at)
            made = cell.phases[number](Cells(at, lanes, depth, old, new, *given))
            for slot, value in made.items():
                (new[slot] + at).store(value)
                if slot == 0:
                    out.at(time, direction, row).store(at, value)

    for at in places():
        for slot, pointer in enumerate(state(lang.as_value(0))[:slots]):
            (pointer + at).store(lang.splat(first.at(slot, direction, row).load(at, lanes), lanes))
    for step in lang.loop(length):
        for number in range(len(cells[0].phases)):
            if target.is_gpu:
                lang.barrier(is_global=not is_local)
            for index, cell in enumerate(cells):
                with lang.when(direction == index):
                    advance(cell, number, step)
    for at in places():
        for slot, pointer in enumerate(state(length)[:slots]):
            last.at(slot, direction, row).store(at, (pointer + at).load(lanes))
        for time in lang.loop(length, steps):
            out.at(time, direction, row).store(at, zeros(work, lanes))
