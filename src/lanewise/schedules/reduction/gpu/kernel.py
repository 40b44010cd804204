"""The kernel in which teams of work-items take rows through stages of maps and reductions."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import i32, i64
from lanewise.lang import Index, Value, at_most, convert, groups, select, when
from lanewise.lang.system import atomic_add
from lanewise.schedules.gpu.dividing import Divisor
from lanewise.schedules.gpu.places import Access, Place
from lanewise.schedules.lanes import lane
from lanewise.schedules.operands import Ref, Source
from lanewise.schedules.reduction.reducer import Accumulator, Reducer, Stage, State


class Form(NamedTuple):
    """What is compiled in. Operands have the axes that vectors lie along as their last."""

    along: int
    """The lanes of a vector within a row."""
    across: int
    """Or the rows that it spans."""
    is_along: bool
    pieces: int
    is_held: bool
    has_tail: bool
    is_narrow: bool
    """Whether rows are large and their pieces so short that checking each would slow them."""
    team: tuple[int, int] | None
    """`Split.team` and `Split.spacing`, if they are fixed."""
    accesses: tuple[Access, ...]
    """Of the inputs, the extras and the output."""


class Split(NamedTuple):
    """Its fields are ints in a schedule, and values in the kernel."""

    rows: Any
    length: Any
    chunk: Any
    """The part of a row that a team takes."""
    team: Any
    """The logarithm of its size."""
    spacing: Any
    """The logarithm of the distance between its items."""
    joined: Any
    """The number of chunks if this kernel joins their totals, and otherwise 0."""


class _Piece(NamedTuple):
    """One vector of an item's share of a row, and the values that are known there."""

    place: Place
    is_real: Value | None
    """Past the row's end it repeats the last vector. None if it cannot be there."""
    values: dict[int, Any]


def through_stages(stages: Sequence[Stage], form: Form, **parameters: Any) -> None:
    """A row that is not held is read again for each reduction, and then for the result."""
    _Item(stages, form, **parameters).run()


class _Item:
    def __init__(
        self,
        stages: Sequence[Stage],
        form: Form,
        *,
        inputs: list[Source],
        extras: list[Source],
        out: Ref,
        totals: list[Ref],
        tickets: list[Ref],
        kept: list[Divisor],
        reduced: list[Divisor],
        blocks: Divisor,
        split: Split,
    ) -> None:
        self.form, self.inputs, self.out, self.totals = form, inputs, out, totals
        self.stages = dict(enumerate(stages, len(inputs) + len(extras)))
        self.reduced, self.split, self.item = reduced, split, lang.item()
        team: tuple[Index, Index] = form.team or (split.team, split.spacing)
        self.levels, self.spacing = team
        self.size = lang.as_value(1) << self.levels
        self.member = (self.item >> self.spacing) & (self.size - 1)
        # The other bits of the item's index tell its row.
        below = self.item & ((lang.as_value(1) << self.spacing) - 1)
        own = (self.item >> (self.spacing + self.levels) << self.spacing) | below
        self.chunk, block = blocks.divide(lang.task())
        row = ((block * lang.current_target().group_size >> self.levels) + own) * form.across
        self.tickets = [x.pointer + block for x in tickets]
        self.shared: dict[Reducer, list[lang.Pointer]] = {}
        self.is_real = row < split.rows
        self.row = Place(at_most(row, split.rows - form.across), form.across, kept)
        self.start = lang.as_value(0) if form.is_held else self.chunk * split.chunk
        self.end = at_most(self.start + split.chunk, split.length)
        self.whole = self.end & -form.along
        self.row_values = {
            i: self.row.load(x, form.accesses[i]) for i, x in enumerate(extras, len(inputs))
        }
        self.held = self._pieces(self.start, form.pieces - 1) if form.is_held else []

    def run(self) -> None:
        *_, last = self.stages
        for number, stage in self.stages.items():
            if stage.is_per_row:
                total = self._joined(stage.reducer, self._total(stage)) if stage.reducer else []
                given = (self.row_values[i] for i in stage.arguments)
                self.row_values[number] = stage.formula(*total, *given)
        if self.stages[last].is_per_row:
            with when(self.is_real & (self.member == 0)):
                self._deliver(self.row_values[last], total)
            for tickets in self.tickets:
                with when(self.split.joined > 0):
                    with when(self._is_last_to_end(tickets)):
                        self._join_chunks(self.stages[last])
            return
        for pieces in self._rounds():
            for piece, result in [(piece, self._value(last, piece)) for piece in pieces]:
                with when(self.is_real if piece.is_real is None else self.is_real & piece.is_real):
                    outer, inner = self._nested(piece)
                    inner.store(self.out.at(*outer.index), self.form.accesses[-1], result)

    def _deliver(self, result: Value, total: State) -> None:
        """The result of a whole row, or else the total of this chunk."""
        with when(self.split.chunk >= self.split.length):
            self.row.store(self.out, self.form.accesses[-1], result)
        with when(self.split.chunk < self.split.length):
            for place, part in zip(self.totals, total):
                self.row.store(place.at(self.chunk), Access.FLAT, part)

    def _is_last_to_end(self, tickets: lang.Pointer) -> Value:
        """Of the groups with these rows. That one sees the others' totals, and resets the count."""
        ticket, last = lang.local(i32, 1), convert(self.split.joined - 1, i32)
        groups.fence_device()
        lang.barrier()
        with when(self.item == 0):
            ticket[0] = atomic_add(tickets, 1)
            with when(ticket[0] == last):
                tickets[0] = 0
            groups.fence_device()
        lang.barrier()
        return ticket[0] == last

    def _join_chunks(self, stage: Stage) -> None:
        reducer = stage.reducer
        assert reducer is not None
        total = Accumulator(reducer.nothing(), self.form.across)
        for chunk in lang.loop(self.member, self.split.joined, self.size):
            parts = [self.row.load(place.at(chunk), Access.FLAT) for place in self.totals]
            total.state = reducer.combine(total.state, parts)
        given = (self.row_values[i] for i in stage.arguments)
        result = stage.formula(*self._joined(reducer, total.state), *given)
        with when(self.is_real & (self.member == 0)):
            self.row.store(self.out, self.form.accesses[-1], result)

    def _pieces(self, start: Value, certain: int) -> list[_Piece]:
        """Those of a round. The first `certain` are known to lie in the row."""
        form, pieces = self.form, []
        for i in range(form.pieces):
            at, is_real = start + (self.member + i * self.size) * form.along, None
            if i >= certain:
                at, is_real = at_most(at, self.whole - form.along), at < self.whole
            pieces.append(_Piece(Place(at, form.along, self.reduced), is_real, {}))
        return pieces

    def _rounds(self) -> Iterator[list[_Piece]]:
        if self.form.is_held:
            yield self.held
            return
        start, step = self.start, self.size * self.form.along * self.form.pieces
        if self.form.is_narrow:  # Whole rounds have a loop of their own.
            start += (self.whole - start) & -step
            for at in lang.loop(self.start, start, step):
                yield self._pieces(at, self.form.pieces)
        for at in lang.loop(start, self.whole, step):
            yield self._pieces(at, 0)

    def _nested(self, piece: _Piece) -> tuple[Place, Place]:
        return (self.row, piece.place) if self.form.is_along else (piece.place, self.row)

    def _value(self, number: int, piece: _Piece) -> Any:
        if number in self.row_values:
            return self.row_values[number]
        if number not in piece.values:
            if stage := self.stages.get(number):
                value = stage.formula(*(self._value(i, piece) for i in stage.arguments))
            else:
                outer, inner = self._nested(piece)
                access = self.form.accesses[number]
                is_tail = piece.place.lanes < self.form.along
                value = inner.load(
                    self.inputs[number].at(*outer.index), Access.ROW if is_tail else access
                )
            piece.values[number] = value
        return piece.values[number]

    def _elements(self, stage: Stage, piece: _Piece) -> State:
        loaded = [self._value(i, piece) for i in stage.sources]
        return [stage.element(*loaded)] if stage.element else loaded

    def _with_lane(self, stage: Stage, best: Value, start: Value) -> State:
        """Only the winning vector's start is known. Its element is the first equal from there."""
        place = Place(at_most(start, self.whole - self.form.along), self.form.along, self.reduced)
        x = lang.splat(self._elements(stage, _Piece(place, None, {}))[0], place.lanes)
        found = lang.first_true((x == best) | lang.is_nan(x))
        return [best, select(start < self.whole, start + found, start)]

    def _total(self, stage: Stage) -> State:
        """Of this item's share of the row."""
        reducer, form = stage.reducer, self.form
        assert reducer is not None
        total = Accumulator(reducer.nothing(), form.across)

        def add(pieces: Sequence[_Piece]) -> None:
            elements = [self._elements(stage, piece) for piece in pieces]
            step = max(reducer.steps // form.along, 1)
            for i in range(0, len(pieces), step):
                block = self._block(reducer, pieces[i : i + step], elements[i : i + step])
                total.state = reducer.combine(total.state, block)

        for pieces in self._rounds():
            add(pieces)
        if reducer.locates and form.along > 1:
            total.state = self._with_lane(stage, *total.state)
        if form.has_tail:
            for at in lang.loop(self.whole + self.member, self.end, self.size):
                add([_Piece(Place(at, 1, self.reduced), None, {})])
        return total.state

    def _block(
        self, reducer: Reducer, pieces: Sequence[_Piece], elements: Sequence[State]
    ) -> State:
        """The total of as many pieces as a partial can take."""
        across, first = self.form.across, pieces[0]
        partial: State = [lang.splat(part, across) for part in reducer.empty()]
        found = lang.constant(0, i32)  # How far from the first the partial's vector lies.
        for i, (piece, vectors) in enumerate(zip(pieces, elements)):
            before = partial
            for n in range(piece.place.lanes):
                own = [lane(x, n) if across == 1 else lang.splat(x, across) for x in vectors]
                partial = reducer.step(partial, own)
            if piece.is_real is not None:
                partial = [select(piece.is_real, *pair) for pair in zip(partial, before)]
            if reducer.locates:
                moved = (partial[0] != before[0]) & ~lang.is_nan(before[0])
                found = select(moved, convert(self.size * (i * self.form.along), i32), found)
        start = first.place.first
        if first.is_real is not None:
            start = select(first.is_real, start, self.end)
        return reducer.widen(partial, start + convert(found, i64))

    def _joined(self, reducer: Reducer, own: State) -> State:
        """The whole team's total, in each of its items. Pairs join, then pairs of pairs."""
        target, lanes = lang.current_target(), self.form.across
        done: Index = 0
        if self.form.team and "exchange" in target.instructions:
            levels, spacing = self.form.team
            near = [1 << n for n in range(spacing, spacing + levels) if 1 << n < groups.SUBGROUP]
            for distance in near:
                own = reducer.combine(own, [groups.exchange(part, distance) for part in own])
            if (done := len(near)) == levels:
                return own
        total = Accumulator(own, lanes)
        if reducer not in self.shared:
            self.shared[reducer] = [lang.local(x.dtype, target.group_size * lanes) for x in own]
        shared = self.shared[reducer]
        for level in lang.loop(done, self.levels):
            for place, part in zip(shared, total.state):
                (place + self.item * lanes).store_aligned(part)
            lang.barrier()
            other = (self.item ^ (lang.as_value(1) << (level + self.spacing))) * lanes
            theirs = [(place + other).load_aligned(lanes) for place in shared]
            total.state = reducer.combine(total.state, theirs)
            lang.barrier()
        return total.state
