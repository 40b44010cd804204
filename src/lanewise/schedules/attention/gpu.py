"""Attention in one GPU kernel, which never writes the scores to global memory.

A group keeps some queries in local memory, and passes blocks of keys and of values by them. The
items that share a query are a team: each takes some keys of a block, and some columns of the
result. While one block is multiplied, the next is on its way into registers.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import reduce
from itertools import product

from lanewise import lang
from lanewise.core.dtypes import DType, i32, unsigned
from lanewise.core.shapes import Shape
from lanewise.lang import Formula, Pointer, Value, Variable, at_most, groups, loop, select
from lanewise.schedules import loops
from lanewise.schedules.attention.tiling import LANES, Tiling, choose
from lanewise.schedules.attention.work import (
    Work,
    finite_peak,
    guarded,
    inverse_total,
    over_batch,
    weight,
)
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.gpu import wide
from lanewise.schedules.operands import Ref, Source, View
from lanewise.schedules.plan import Plan

_UNROLLED = 8  # Of the depth.


def attend_into(plan: Plan, work: Work, scores: Shape) -> bool:
    """Unless a chain of kernels is better. `scores` is their shape, also outside the window."""
    out, q, k, v, score, extras, diagonal, is_guarded = work
    (*batch, queries, width), (keys, depth) = out.shape, k.shape[-2:]
    tiling = choose(plan.target, score.dtype, scores, max(depth, width))
    if tiling is None or keys == 0:
        return False
    loop_axes, arrays = over_batch([out, q, k, v, *extras], batch)
    plan.launch(
        _attend,
        tiling,
        all(map(_has_vectors, [out, q, k, v])),
        score,
        is_guarded,
        tasks=math.prod(batch) * ceil_div(queries, tiling.queries),
        ns=0,
        arrays=arrays,
        batch=loop_axes,
        sizes=(queries, keys, depth, width),
        diagonal=diagonal,
    )
    return True


def _has_vectors(x: View) -> bool:
    return x.strides[-1] == 1 and x.shape[-1] % LANES == 0 and wide.is_aligned(x, LANES)


def _attend(
    tiling: Tiling,
    is_wide: bool,
    score: Formula,
    is_guarded: bool,
    *,
    arrays: list[Ref],
    batch: list[Value],
    sizes: list[Value],
    diagonal: Value,
) -> None:
    (queries, keys, depth, width), dtype = sizes, score.dtype
    parts = ceil_div(queries, tiling.queries)
    turn, *index = loops.unravel(lang.task(), [parts, *batch])
    out, q, k, v, *extras = (x.at(*index) for x in arrays)
    first = (parts - 1 - turn) * tiling.queries  # The last queries may see most, so they go first.
    seen = at_most(first + tiling.queries + diagonal, keys)

    held, block = (lang.local(dtype, n * tiling.pitch) for n in (tiling.queries, tiling.keys))
    own_queries = _Rows(tiling, held, tiling.queries, q, (queries, depth), is_wide)
    next_keys = _Rows(tiling, block, tiling.keys, k, (keys, depth), is_wide)
    values = _Rows(tiling, block, tiling.keys, v, (keys, width), is_wide)
    share = _Share(tiling, dtype, first, queries, is_guarded)
    own_queries.fetch(first)
    next_keys.fetch(0)
    own_queries.put()
    for start in loop(0, seen, tiling.keys):
        next_keys.put()
        values.fetch(start)
        lang.barrier()
        share.weigh(score, share.products(own_queries, next_keys, depth), extras, start, keys)
        lang.barrier()
        values.put()
        next_keys.fetch(start + tiling.keys)
        lang.barrier()
        share.mix(values)
        lang.barrier()
    share.write(out, width, is_wide)


class _Rows:
    """Brings `count` rows of a matrix into local memory, with zeros beyond its edges."""

    def __init__(
        self,
        tiling: Tiling,
        memory: Pointer,
        count: int,
        matrix: Ref,
        shape: tuple[Value, Value],
        is_wide: bool,
    ) -> None:
        self._memory, self._count, self._pitch = memory, count, tiling.pitch
        self._matrix, self._shape, self._is_wide = matrix, shape, is_wide
        item, across = lang.item(tiling.items), tiling.length // LANES
        self._top, self._column = item // across, item % across * LANES
        self._step = tiling.items // across
        self._bits = unsigned(matrix.pointer.dtype)  # Widening at once would wait for the load.
        zeros = lang.constant(0, self._bits)
        self._fetched = {row: Variable(zeros, LANES) for row in range(0, count, self._step)}

    def __getitem__(self, row: lang.Index) -> Pointer:
        return self._memory + row * self._pitch

    def fetch(self, first: lang.Index) -> None:
        """Start reading the rows from `first`."""
        (height, width), (down, along) = self._shape, self._matrix.strides
        source = self._matrix.at(first + self._top, self._column).pointer.to(self._bits)
        room = width - self._column
        left = select(room > 0, at_most(height - first, self._count) - self._top, 0)
        left = lang.convert(left, i32)
        for row, vector in self._fetched.items():
            vector.value = 0
            with lang.when(left > row):
                if self._is_wide:
                    vector.value = source.load_aligned(LANES)
                else:
                    read = [source[at_most(room - 1, i) * along] for i in range(LANES)]
                    vector.value = lang.vector([select(room > i, x, 0) for i, x in enumerate(read)])
            source += self._step * down

    def put(self) -> None:
        for row, vector in self._fetched.items():
            stored = lang.bitcast(vector.value, self._matrix.pointer.dtype)
            with lang.when(self._top < self._count) if self._step > self._count else nullcontext():
                place = self[self._top + row] + self._column
                place.store_aligned(lang.convert(stored, place.dtype))


class _Share:
    """An item's part of a running softmax, which works as the CPU's does."""

    def __init__(
        self, tiling: Tiling, dtype: DType, first: Value, queries: Value, is_guarded: bool
    ) -> None:
        self._tiling, self._dtype, self._first, self._queries = tiling, dtype, first, queries
        self._is_guarded = is_guarded
        item = lang.item(tiling.items)
        self._member, team = item % tiling.team, item // tiling.team
        self._rows = [team + i * tiling.teams for i in range(tiling.own_queries)]
        weights = lang.local(dtype, tiling.queries * tiling.weights_pitch)
        self._weights = [weights + row * tiling.weights_pitch for row in self._rows]
        self._lanes = min(tiling.length // tiling.team, LANES)
        step = tiling.team * self._lanes
        self._columns = [self._member * self._lanes + i for i in range(0, tiling.length, step)]
        self._peaks = [self._variable(-math.inf) for _ in self._rows]
        self._totals = [self._variable(0) for _ in self._rows]
        self._mixed = [[self._variable(0, self._lanes) for _ in self._columns] for _ in self._rows]

    def _variable(self, initial: float, lanes: int = 1) -> Variable:
        return Variable(lang.constant(initial, self._dtype), lanes)

    def _keys_of(self, member: Value) -> list[Value]:
        return [member + j * self._tiling.team for j in range(self._tiling.own_keys)]

    def products(self, q: _Rows, k: _Rows, depth: Value) -> list[list[Value]]:
        keys = self._keys_of(self._member)
        sums = [[self._variable(0) for _ in keys] for _ in self._rows]
        for start in loop(0, depth, _UNROLLED):
            for at in (start + i for i in range(0, _UNROLLED, LANES)):
                left = [(q[row] + at).load_aligned(LANES) for row in self._rows]
                right = [(k[key] + at).load_aligned(LANES) for key in keys]
                for lane, (totals, a) in product(range(LANES), zip(sums, left)):
                    for total, b in zip(totals, right):
                        terms = lang.take(a, [lane]), lang.take(b, [lane])
                        total.value = lang.multiply_add(*terms, total.value)
        return [[total.value for total in totals] for totals in sums]

    def weigh(
        self,
        score: Formula,
        products: list[list[Value]],
        extras: Sequence[Source],
        start: Value,
        count: Value,
    ) -> None:
        """Leave the weights of the block from `start` for the team, and shrink the earlier sums."""
        keys = [start + key for key in self._keys_of(self._member)]

        def scored(row: Value, key: Value, product: Value) -> Value:
            place = at_most(self._first + row, self._queries - 1), at_most(key, count - 1)
            return select(
                key < count, score(product, *(x.element(*place) for x in extras)), -math.inf
            )

        scores = [
            [scored(row, *pair) for pair in zip(keys, own)]
            for row, own in zip(self._rows, products)
        ]
        highest = [reduce(_higher, own, peak.value) for own, peak in zip(scores, self._peaks)]
        for i, peak in enumerate(self._over_team(_higher, highest)):
            weights = [weight(x, finite_peak(peak)) for x in scores[i]]
            kept = [guarded(x, self._is_guarded) for x in weights]
            (self._weights[i] + self._member * len(keys)).store_aligned(lang.vector(kept))
            shrinking = guarded(weight(self._peaks[i].value, finite_peak(peak)), self._is_guarded)
            total = reduce(Value.__add__, weights)
            self._totals[i].value = lang.multiply_add(self._totals[i].value, shrinking, total)
            self._peaks[i].value = peak
            for sums in self._mixed[i]:
                sums.value *= shrinking

    def mix(self, v: _Rows) -> None:
        own = self._tiling.own_keys
        for member in loop(self._tiling.team):
            weights = [(row + member * own).load_aligned(own) for row in self._weights]
            for j, key in enumerate(self._keys_of(member)):
                values = [(v[key] + column).load_aligned(self._lanes) for column in self._columns]
                for row, mixed in zip(weights, self._mixed):
                    for sums, vector in zip(mixed, values):
                        sums.value = lang.multiply_add(lang.take(row, [j]), vector, sums.value)

    def write(self, out: Ref, width: Value, is_wide: bool) -> None:
        totals = self._over_team(Value.__add__, [total.value for total in self._totals])
        for row, total, mixed in zip(self._rows, totals, self._mixed):
            query, inverse = self._first + row, guarded(inverse_total(total), self._is_guarded)
            for column, sums in zip(self._columns, mixed):
                result = lang.convert(sums.value * inverse, out.pointer.dtype)
                with lang.when((query < self._queries) & (column < width)):
                    if is_wide:
                        out.at(query, column).pointer.store_aligned(result)
                    else:
                        out.at(query).store(column, result, at_most(width - column, self._lanes))

    def _over_team(self, combine: Callable[[Value, Value], Value], own: list[Value]) -> list[Value]:
        """Combine a number for each query. The weights must not be in use."""
        size = self._tiling.team
        if "exchange" in lang.current_target().instructions:
            for bit in range(size.bit_length() - 1):
                own = [combine(x, groups.exchange(x, 1 << bit)) for x in own]
            return own
        for row, x in zip(self._weights, own):
            row[self._member] = x
        lang.barrier()
        combined = [reduce(combine, (row[i] for i in range(size))) for row in self._weights]
        lang.barrier()
        return combined


def _higher(peak: Value, score: Value) -> Value:
    return lang.at_least(score, peak)
