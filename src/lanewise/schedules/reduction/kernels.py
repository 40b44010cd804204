"""The kernels of the reduce schedule on a CPU.

A task takes one chunk of the reduced elements, for a range of outputs. With a single chunk, and
sinks to write, it finishes the outputs itself; otherwise it leaves its totals for the second stage.
"""

from collections.abc import Callable, Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i32, i64, integer
from lanewise.lang import Value, Variable, at_most, loop, when
from lanewise.schedules import loops
from lanewise.schedules.operands import Ref, Source
from lanewise.schedules.reduction.reducer import Accumulator, Reducer, Reduction, State

_CHAINS = 4  # Independent accumulators, to hide the latency of a step.
_STRIP = 4096  # Outputs whose totals `reduce_across` keeps at once.
_SHORT_STRIP = 512  # With a single block of rows, it can stay in the first-level cache for free.
_BATCH = 8  # Short rows whose vectors `reduce_along` folds together.
_ROWS = 8  # Rows that `reduce_across` reads side by side: as many as a cache set holds.
# On Zen 5, gathering across rows up to these lengths beats folding each, or folding and searching.
_TINY_ROW, _TINY_SEARCH = 8, 40


class _Batch:
    """The partials of some rows, each a state of vectors."""

    def __init__(self, reducer: Reducer, rows: int, lanes: int) -> None:
        self._reducer, self._rows, self._lanes = reducer, rows, lanes
        self._places = [lang.private(part.dtype, rows * lanes) for part in reducer.empty()]
        for row in range(rows):
            self.put(row, reducer.empty())

    def put(self, row: lang.Index, partial: State) -> None:
        for place, part in zip(self._places, partial):
            (place + row * self._lanes).store(lang.splat(part, self._lanes))

    def folded(self, count: Value) -> State:
        """A lane for each of the first `count` rows. Its bits do not depend on the count."""
        result = Accumulator(self._reducer.empty(), self._rows)
        with when(count == 1):
            result.state = lang.fold_lanes(self._reducer.merge, self._row(0))
        if self._rows > 1:
            with when(count != 1):
                result.state = self._fold_all()
        return result.state

    def _row(self, row: int) -> State:
        return [(place + row * self._lanes).load(self._lanes) for place in self._places]

    def _fold_all(self) -> State:
        """Halve each row again and again, packing two states into one while there are two."""
        states, width = [self._row(row) for row in range(self._rows)], self._lanes
        while width := width // 2:
            pairs = list(zip(states[::2], states[1::2])) or [(states[0], states[0])]
            lower = [i for i in range(states[0][0].lanes * min(len(states), 2)) if not i & width]
            sides = lower, [i + width for i in lower]
            states = [
                self._reducer.merge(
                    *([lang.shuffle(*x, side) for x in zip(*pair)] for side in sides)
                )
                for pair in pairs
            ]
        return states[0]


class _Task:
    """The parameters that both forms have, and this task's part of the work."""

    def __init__(
        self,
        reduction: Reduction,
        *,
        inputs: list[Source],
        sinks: list[Any],
        totals: list[Ref],
        kept: list[Value],
        reduced: list[Value],
        split: list[Value],
    ) -> None:
        self.reduction, self.inputs, self.sinks, self.totals = reduction, inputs, sinks, totals
        self.kept, self.reduced = kept, reduced
        self.chunks, chunk_length, share = split
        block, self.chunk = loops.unravel(lang.task(), [0, self.chunks])
        self.outputs = block * share, at_most((block + 1) * share, loops.product(kept))
        first = self.chunk * chunk_length
        self.elements = first, at_most(first + chunk_length, loops.product(reduced))

    def element(self, loaded: Sequence[Value], lanes: int = 1) -> State:
        formula = self.reduction.element
        return [lang.splat(x, lanes) for x in (loaded if formula is None else [formula(*loaded)])]

    def column(
        self, index: Sequence[Value], at: Value, lanes: int, count: Value | None
    ) -> Callable[[Value], State]:
        """Reads the vector at column `at`, so many rows below the row that has `index`."""
        *outer, top = index
        return lambda row: self.element(
            [x.at(*outer, top + row).load(at, lanes, count) for x in self.inputs], lanes
        )

    def batch(self, output: Sequence[Value], count: Value) -> Callable[[Value], State]:
        """Reads one element for each of `count` outputs. Spare lanes repeat the last."""
        *outer, first = output
        zeros = [lang.as_value(0)] * (len(self.reduced) - 1)
        starts = [[*outer, first + at_most(count - 1, i), *zeros] for i in range(_BATCH)]
        rows = [[x.at(*start) for start in starts] for x in self.inputs]
        return lambda at: self.element(
            [lang.vector([row.element(at) for row in own]) for own in rows], _BATCH
        )

    def lanes(self) -> int:
        strided = any(isinstance(x, Ref) and isinstance(x.strides[-1], Value) for x in self.inputs)
        lanes = lang.current_target().lanes(self.reduction.reducer.dtype)
        return min(lanes, 8) if strided else lanes

    def deliver(self, total: State, index: Sequence[Value], count: Value | None = None) -> None:
        *outer, at = index

        def leave_total() -> None:
            for place, part in zip(self.totals, total):
                place.at(self.chunk, *outer).store(at, part, count)

        if not self.sinks:
            leave_total()
            return
        (out, *extras), lanes = self.sinks, total[0].lanes
        with when(self.chunks == 1):
            loaded = [x.at(*outer).load(at, lanes, count) for x in extras]
            result = self.reduction.finish(*total, *loaded)
            out.at(*outer).store(at, lang.splat(result, lanes), count)
        with when(self.chunks != 1):
            leave_total()


def reduce_along(reduction: Reduction, **parameters: Any) -> None:
    """The CPU's form for outputs whose elements are neighbours."""
    task = _Task(reduction, **parameters)
    # With a formula, the code for tiny rows would slow a norm's kernel, and its compiling.
    if reduction.element and reduction.element.steps:
        _along_in_vectors(task)
        return
    length, longest = task.reduced[-1], _TINY_SEARCH if reduction.reducer.locates else _TINY_ROW
    is_tiny = (length <= longest) & (length == loops.product(task.reduced))
    with when(is_tiny):
        _along_tiny_rows(task)
    with when(~is_tiny):
        _along_in_vectors(task)


def _along_tiny_rows(task: _Task) -> None:
    """Each row of a batch has a lane, into which its elements are gathered. Nothing is folded."""
    reducer, length = task.reduction.reducer, task.reduced[-1]
    for (*outer, top), _, height in loops.runs(task.kept, *task.outputs):
        for first in loop(top, top + height, _BATCH):
            count = at_most(top + height - first, _BATCH)
            read = task.batch([*outer, first], count)
            total = _stepped(reducer, read, length, lang.as_value(0), _BATCH)
            task.deliver([lang.splat(part, _BATCH) for part in total], [*outer, first], count)


def _along_in_vectors(task: _Task) -> None:
    """Vectors lie along the last reduced axis, and are folded at the end of each block.

    Outputs of a single block go in batches, which share the cost of folding and of finishing.
    """
    reducer, lanes = task.reduction.reducer, task.lanes()
    group = reducer.group if lanes == lang.current_target().lanes(reducer.dtype) else 1

    def reader(index: Sequence[Value], lanes: int) -> Callable[[Value, Value | None], State]:
        rows = [x.row(*index[:-1]) for x in task.inputs]

        def read(at: Value, count: Value | None) -> State:
            [x] = task.element([row.load(index[-1] + at, lanes, count) for row in rows], lanes)
            if count is None:
                return [x]
            counter = integer(min(x.dtype.itemsize, 4), signed=True)
            inside = lang.iota(counter, lanes) < lang.convert(count, counter)
            return [lang.select(inside, x, reducer.neutral)]

        return read

    def block_partial(read: Callable[[Value, Value | None], State], length: Value) -> State:
        first = Accumulator(reducer.empty(), lanes // group)
        unrolled = length & -(_CHAINS * lanes)
        with when(unrolled > 0):
            chains = [Accumulator(reducer.empty(), lanes // group) for _ in range(_CHAINS)]
            for at in loop(0, unrolled, _CHAINS * lanes):
                for i, chain in enumerate(chains):
                    chain.state = reducer.step(chain.state, read(at + i * lanes, None))
            a, b, c, d = (chain.state for chain in chains)
            first.state = reducer.merge(reducer.merge(a, b), reducer.merge(c, d))
        for at, count in loops.vectors(length, lanes, unrolled):
            first.state = reducer.step(first.state, read(at, count))
        return first.state

    block = reducer.steps * _CHAINS * lanes

    def in_batches(batch: int, longest: lang.Index) -> None:
        staged = _Batch(reducer, batch, lanes // group)
        for (*outer, top), _, height in loops.runs(task.kept, *task.outputs, longest=longest):
            total = Accumulator(reducer.nothing(), batch)
            for index, position, length in loops.runs(task.reduced, *task.elements, longest=block):
                for row in loop(height):
                    staged.put(
                        row, block_partial(reader([*outer, top + row, *index], lanes), length)
                    )
                partials = reducer.widen(staged.folded(height), position)
                total.state = reducer.combine(total.state, partials)
            if reducer.locates:
                total.state = located(total.state, [*outer, top], height)
            task.deliver(total.state, [*outer, top], height if batch > 1 else None)

    def located(total: State, output: Sequence[Value], height: Value) -> State:
        """Only a winning block's start is known. Its element is the first equal from there."""
        (*outer, top), batch, wide = output, total[0].lanes, min(_CHAINS * lanes, 64)
        best, starts = (lang.private(part.dtype, batch) for part in total)
        best.store(total[0])
        starts.store(total[1])
        offsets = Variable(0, batch)
        for row in loop(height):
            index = loops.unravel(starts[row], task.reduced)
            length = at_most(task.reduced[-1] - index[-1], block)
            found = _search(reader([*outer, top + row, *index], wide), best[row], length, wide)
            offsets.value = lang.select(lang.iota(i64, batch) == row, found, offsets.value)
        return [total[0], total[1] + offsets.value]

    batch, is_short = min(_BATCH, lanes // group), loops.product(task.reduced) <= block
    if reducer.locates:  # Joining such totals in vectors would cost a long row a tenth.
        with when(is_short):
            in_batches(batch, batch)
        with when(~is_short):
            in_batches(1, 1)
    else:
        in_batches(batch, lang.select(is_short, batch, 1))


def _search(
    read: Callable[[Value, Value | None], State], wanted: Value, length: Value, lanes: int
) -> Value:
    """The position of the first element that equals `wanted`, or is NaN as it is. There is one."""
    whole = length & -lanes
    first = Variable(whole)

    def scan(matches: Callable[[Value], Value]) -> None:
        # Backwards, with no early exit: a mispredicted branch costs more than a short row.
        with when(whole < length):
            first.value = whole + lang.first_true(matches(read(whole, length - whole)[0]))
        for back in loop(lanes, whole + 1, lanes):
            lane = lang.first_true(matches(read(whole - back, None)[0]))
            first.value = lang.select(lane < lanes, whole - back + lane, first.value)

    scan(lambda x: x == wanted)
    with when(lang.is_nan(wanted)):
        scan(lang.is_nan)
    return first.value


def _stepped(
    reducer: Reducer, read: Callable[[Value], State], steps: Value, position: Value, lanes: int
) -> State:
    """The total of a block that starts at `position`, with an output in each lane."""
    partial = Accumulator(reducer.empty(), lanes)
    where = Variable(lang.constant(0, i32), lanes)
    for step in loop(steps):
        old, partial.state = partial.state, reducer.step(partial.state, read(step))
        if reducer.locates:
            moved = (partial.state[0] != old[0]) & ~lang.is_nan(old[0])
            where.value = lang.select(moved, lang.convert(step, i32), where.value)
    return reducer.widen(partial.state, position + lang.convert(where.value, position.dtype))


def reduce_across(reduction: Reduction, **parameters: Any) -> None:
    """The CPU's form with a vector of neighbouring outputs, stepping from row to row.

    Its two ways add in the same order, since a window may make a wide row narrow.
    """
    task = _Task(reduction, **parameters)
    widest = max(part.dtype.itemsize for part in reduction.reducer.nothing())
    register = lang.current_target().vector_bytes // widest
    narrow = min(task.lanes(), max(register, 4), 16)
    with when(task.kept[-1] < 2 * narrow):
        _across_in_registers(task, narrow)
    with when(task.kept[-1] >= 2 * narrow):
        _across_in_strips(task, min(2 * task.lanes(), 4 * register, 64))


def _across_in_registers(task: _Task, lanes: int) -> None:
    """For rows of less than two vectors. These are never shared between tasks."""
    reducer, (*rows, width) = task.reduction.reducer, task.kept

    def column_total(output: Sequence[Value], at: Value, count: Value) -> State:
        total = Accumulator(reducer.nothing(), lanes)
        for (*upper, top), position, height in loops.runs(task.reduced, *task.elements):
            for row in loop(0, height, _ROWS):
                read = task.column([*output, *upper, top + row], at, lanes, count)
                block = _stepped(reducer, read, at_most(height - row, _ROWS), position + row, lanes)
                total.state = reducer.combine(total.state, block)
        return total.state

    for (*outer, first), _, length in loops.runs(rows, *(end // width for end in task.outputs)):
        for y in loop(first, first + length):
            for at in loop(0, width, lanes):
                count = at_most(width - at, lanes)
                task.deliver(column_total([*outer, y], at, count), [*outer, y, at], count)


def _across_in_strips(task: _Task, lanes: int) -> None:
    reducer = task.reduction.reducer
    strip = [lang.private(part.dtype, _STRIP) for part in reducer.nothing()]
    longest = lang.select(loops.product(task.reduced) <= _ROWS, _SHORT_STRIP, _STRIP)
    for (*outer, first), _, width in loops.runs(task.kept, *task.outputs, longest=longest):
        for at in loop(0, width, lanes):
            for place, part in zip(strip, reducer.nothing()):
                (place + at).store(lang.splat(part, lanes))
        for index, position, height in loops.runs(task.reduced, *task.elements, longest=_ROWS):
            for at, count in loops.vectors(width, lanes):
                read = task.column([*outer, *index], first + at, lanes, count)
                block = _stepped(reducer, read, height, position, lanes)
                total = [(place + at).load(lanes) for place in strip]
                for place, part in zip(strip, reducer.combine(total, block)):
                    (place + at).store(part)
        for at, count in loops.vectors(width, lanes):
            task.deliver([(place + at).load(lanes) for place in strip], [*outer, first + at], count)
