"""Attention in one CPU kernel, with a query in each lane.

Keys and values are then only broadcast, so they are read where they lie and never packed, and the
softmax needs no work across lanes. A task turns a few queries, goes through the keys in blocks
whose scores stay in the first-level cache, and turns its results back.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.lang import Formula, Pointer, Target, Value, Variable, at_most, loop, when
from lanewise.schedules import loops
from lanewise.schedules.attention.work import (
    Work,
    finite_peak,
    guarded,
    inverse_total,
    over_batch,
    weight,
)
from lanewise.schedules.axes import ceil_div, round_up
from lanewise.schedules.contraction.terms import Floats
from lanewise.schedules.contraction.tiles import Sums, choose_tile
from lanewise.schedules.lanes import zeros
from lanewise.schedules.map import copy
from lanewise.schedules.operands import Operand, Ref, Source, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import PRODUCTS_PER_NS

_VECTORS = 2  # Of queries, in a task.
_MOST_KEYS = 128  # In a block.
LONGEST_ROWS = 512  # A query's and a result's together. Tasks keep them on the stack.
_TASK_NS = 300


def attend_into(plan: Plan, work: Work) -> bool:
    """Unless the rows are too long."""
    out, q, k, v, score, extras, diagonal, is_guarded = work
    (*batch, queries, width), (keys, depth) = out.shape, k.shape[-2:]
    if depth + width > LONGEST_ROWS:
        return False
    lanes, height = plan.target.lanes(q.dtype), _tile_height(plan.target)
    if v.strides[-1] != 1 or width % height:
        v = _with_room(plan, v, height)
    if q.strides[-1] != 1:
        q = _with_room(plan, q, 1)
    rows = out if out.strides[-1] == 1 else plan.temporary(out.shape, out.dtype)
    arrays = [rows, q, k, v, *(_by_key(plan, x, q.dtype) for x in extras)]
    loop_axes, arrays = over_batch(arrays, batch)
    blocks = max(ceil_div(keys, _MOST_KEYS), 1)
    tasks = math.prod(batch) * ceil_div(queries, _VECTORS * lanes)
    products = math.prod(batch) * max(queries, lanes) * keys * (depth + width)
    plan.launch(
        _attend,
        score,
        is_guarded,
        tasks=tasks,
        ns=products / PRODUCTS_PER_NS + tasks * _TASK_NS,
        arrays=arrays,
        batch=loop_axes,
        sizes=(queries, keys, depth, width),
        block=max(ceil_div(keys, blocks * height), 1) * height,
        diagonal=diagonal,
    )
    copy(plan, out, rows)
    return True


def _tile_height(target: Target) -> int:
    """The keys, or the columns of the values, whose sums take half of the registers."""
    return target.registers // 2 // _VECTORS


def _with_room(plan: Plan, x: View, multiple: int) -> View:
    """A copy with dense rows, which may be read up to a multiple of that many elements."""
    *lead, length = x.shape
    distinct = [n if stride else min(n, 1) for n, stride in zip(lead, x.strides)]
    room = plan.temporary((*distinct, round_up(length, multiple)), x.dtype)
    copied = room.cropped(-1, 0, length)
    copy(plan, copied, x.restrided(copied.shape, x.strides))
    return copied.broadcast(x.shape)


def _by_key(plan: Plan, extra: Operand, dtype: DType) -> Operand:
    """An operand of the scores, turned so that it has a row for each key."""
    if not isinstance(extra, View):
        return extra
    turned = extra.permuted([*range(extra.ndim - 2), -1, -2])
    if turned.shape[-1] == 1 or turned.strides[-1] == 0:
        return turned.restrided(turned.shape, [*turned.strides[:-1], 0])
    is_used_once = extra.nbytes == extra.size * dtype.itemsize
    if is_used_once and extra.dtype is dtype and extra.strides[-1] == 1 != extra.strides[-2]:
        return turned  # Tasks move their own parts of it, in `_staged`.
    return _with_room(plan, turned, plan.target.lanes(dtype))


def _attend(
    score: Formula,
    is_guarded: bool,
    *,
    arrays: list[Ref],
    batch: list[Value],
    sizes: list[Value],
    block: Value,
    diagonal: Value,
) -> None:
    (queries, keys, depth, width), dtype = sizes, score.dtype
    lanes = lang.current_target().lanes(dtype)
    most = _VECTORS * lanes
    *index, part = loops.unravel(lang.task(), [*batch, ceil_div(queries, most)])
    out, q, k, v, *extras = (x.at(*index) for x in arrays)
    first = part * most
    count = at_most(queries - first, most)
    turned, mixed = (_Columns(dtype, length, most) for length in (depth, width))
    turned.read(q, first, count, depth)
    mixed.clear()
    scores, inverse = lang.private(dtype, _MOST_KEYS * most), lang.private(dtype, most)
    seen = at_most(first + count + diagonal, keys)
    for wide in range(lanes, most + 1, lanes):
        with when(round_up(count, lanes) == wide):
            softmax = _Softmax(scores, wide, k, v, is_guarded)
            for start in loop(0, seen, block):
                length = at_most(seen - start, block)
                ready = [_staged(x, first, count, start, length, most) for x in extras]
                softmax.take(score, turned, ready, first, start, length)
                softmax.mix(mixed, start, length)
            inverse.store(softmax.inverse())
    mixed.write(out, first, count, inverse)


def _staged(
    extra: Source, first: Value, count: Value, start: Value, length: Value, most: int
) -> Source:
    """`extra` for `count` queries and `length` keys, with neighbouring queries side by side."""
    if not isinstance(extra, Ref) or isinstance(extra.strides[-1], int):
        return extra
    columns = _Columns(extra.pointer.dtype, _MOST_KEYS, most)
    columns.read(Ref(extra.pointer + start, [extra.strides[-1], 1]), first, count, length)
    return Ref(columns[-start] + -first, [most, 1])


class _Columns:
    """A task's rows of a matrix, turned so that each has a lane."""

    def __init__(self, dtype: DType, length: lang.Index, rows: int) -> None:
        self.length, self.pitch = lang.as_value(length), rows
        self._lanes = lang.current_target().lanes(dtype)
        step = math.lcm(rows, _tile_height(lang.current_target()))  # Tiles are written whole.
        self._room = round_up(length, step)
        self._memory = lang.private(dtype, self._room * rows)

    def __getitem__(self, column: lang.Index) -> Pointer:
        return self._memory + column * self.pitch

    def clear(self) -> None:
        for column in loop(self._room):
            self[column].store(zeros(self._memory.dtype, self.pitch))

    def read(self, source: Ref, first: Value, count: Value, length: Value) -> None:
        """Lanes after the last row repeat it."""
        lanes = self._lanes
        for top in loop(0, count, lanes):
            for at, some in loops.vectors(length, lanes):
                rows = (source.at(first + at_most(top + i, count - 1)) for i in range(lanes))
                square = [row.load(at, lanes, some) for row in rows]
                for i, column in enumerate(lang.transpose_blocks(square)):
                    (self[at + i] + top).store(column)

    def write(self, out: Ref, first: Value, count: Value, factors: Pointer) -> None:
        lanes = self._lanes
        staged = lang.private(self._memory.dtype, lanes * lanes)
        for top in loop(0, count, lanes):
            factor = (factors + top).load(lanes)
            for at, some in loops.vectors(self.length, lanes):
                square = [(self[at + i] + top).load(lanes) * factor for i in range(lanes)]
                for i, row in enumerate(lang.transpose_blocks(square)):
                    (staged + i * lanes).store(row)
                for y in loop(at_most(count - top, lanes)):
                    row = lang.convert((staged + y * lanes).load(lanes), out.pointer.dtype)
                    out.at(first + top + y).store(at, row, some)


class _Softmax:
    """Weights are relative to the highest score so far. When that rises, earlier sums shrink."""

    def __init__(self, scores: Pointer, lanes: int, k: Ref, v: Ref, is_guarded: bool) -> None:
        self._scores, self._lanes, self._k, self._v = scores, lanes, k, v
        self._height, self._is_guarded = _tile_height(lang.current_target()), is_guarded
        self._peak, self._total = self._variable(-math.inf), self._variable(0)
        self._shrinking = self._variable(0)

    def _variable(self, initial: float) -> Variable:
        return Variable(lang.constant(initial, self._scores.dtype), self._lanes)

    def _of(self, key: Value) -> Pointer:
        return self._scores + key * self._lanes

    def _products(
        self,
        numbers: Sequence[Ref],
        vectors: Pointer,
        pitch: int,
        length: Value,
        fetch: Callable[[Value], None] = lambda _: None,
    ) -> list[Value]:
        """For each row of `numbers`, the sum of its elements times the vectors."""
        tile = choose_tile(lang.current_target(), Floats(vectors.dtype), self._lanes)
        sums = Sums(tile, len(numbers))
        sums.add(numbers, vectors, pitch, length, fetch)
        return [total.value for [total] in sums.totals()]

    def _fetch(self, key: Value, i: Value) -> None:
        """While column `i` is multiplied, this tile's values and the next keys draw near."""
        key += i & self._height - 1
        (self._v.at(key).pointer + i).prefetch()
        (self._k.pointer + self._k.offset([key + self._height, i])).prefetch()

    def take(
        self,
        score: Formula,
        q: _Columns,
        extras: Sequence[Source],
        first: Value,
        start: Value,
        length: Value,
    ) -> None:
        """Make the weights of `length` keys from `start`, for the queries from `first`."""
        before = self._peak.value
        for top in loop(0, length, self._height):
            keys = [start + at_most(top + i, length - 1) for i in range(self._height)]
            rows, fetch = [self._k.at(key) for key in keys], partial(self._fetch, start + top)
            products = self._products(rows, q[0], q.pitch, q.length, fetch)
            for i, (key, product) in enumerate(zip(keys, products)):
                scores = score(product, *(x.at(key).load(first, self._lanes) for x in extras))
                self._of(top + i).store(scores)
                self._peak.value = lang.at_least(scores, self._peak.value)
        peak, total = finite_peak(self._peak.value), self._variable(0)
        for key in loop(length):
            weights = weight(self._of(key).load(self._lanes), peak)
            self._of(key).store(guarded(weights, self._is_guarded))
            total.value += weights
        self._shrinking.value = guarded(weight(before, peak), self._is_guarded)
        self._total.value = lang.multiply_add(self._total.value, self._shrinking.value, total.value)

    def mix(self, mixed: _Columns, start: Value, length: Value) -> None:
        """Add the values of those keys, weighted."""
        for left in loop(0, mixed.length, self._height):
            corner = self._v.at(start).pointer + left
            columns = [Ref(corner + i, self._v.strides[:1]) for i in range(self._height)]
            for i, sums in enumerate(self._products(columns, self._scores, self._lanes, length)):
                earlier = mixed[left + i].load(self._lanes)
                mixed[left + i].store(lang.multiply_add(earlier, self._shrinking.value, sums))

    def inverse(self) -> Value:
        return guarded(inverse_total(self._total.value), self._is_guarded)
