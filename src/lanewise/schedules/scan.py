"""Scan: each output element is the sum of the elements up to its own, along one axis.

A few long rows are cut into chunks: one launch totals them, and the next starts each from the
totals before it. Chunks depend on the shape alone, so threads do not change a result.
"""

import math
from collections.abc import Sequence

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.lang import Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.gpu.scan import nothing, scan_lines
from lanewise.schedules.map import reshaped, with_dense_rows
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.work import estimate

_CHUNK, _MOST_CHUNKS = 1 << 16, 256
_MANY_ROWS = 8  # These keep a CPU's threads busy without a second pass.
_TINY_ROW = 7  # Up to this length, adding one by one beats the shuffles of a vector.
_AHEAD = 256  # Elements.
_STRIP_BYTES = 16 << 10  # Of running totals, which stay in the first-level cache.


def scan(
    plan: Plan, results: Sequence[View], operands: Sequence[Operand], axis: int, work: DType
) -> None:
    """Fill a dense result with running sums along `axis`, made in `work` and then saturated."""
    [out], [source] = results, operands
    assert isinstance(source, View)
    length, columns = out.shape[axis], math.prod(out.shape[axis + 1 :])
    shape: tuple[int, ...] = (math.prod(out.shape[:axis]), length)
    if plan.target.is_gpu:
        stored = source if type(source) is View else with_dense_rows(plan, source)
        out, source = (reshaped(plan, x, (*shape, columns)) for x in (out, stored))
        scan_lines(plan, out, source, work)
        return
    if columns > 1:
        shape, schedule = (*shape, columns), _scan_columns
    else:
        schedule = _scan_rows
    ns = estimate(out.size, [out, source], 16) + math.prod(shape[:-1]) / 2
    rows = with_dense_rows(plan, reshaped(plan, source, shape))
    schedule(plan, reshaped(plan, out, shape), rows, work, ns)


def _strip(dtype: DType) -> int:
    """The columns in a unit of work."""
    return _STRIP_BYTES // dtype.itemsize


def _scan_columns(plan: Plan, out: View, source: View, work: DType, ns: float) -> None:
    strips = ceil_div(out.shape[2], _strip(work))
    split = shared_out(plan, out.shape[0] * strips, ns)
    plan.launch(_scan_across, work, **split, out=out, source=source, shape=out.shape)


def _scan_rows(plan: Plan, out: View, source: View, work: DType, ns: float) -> None:
    rows, length = out.shape
    shortest = _CHUNK if rows < _MANY_ROWS else length
    chunk = shortest * ceil_div(length, shortest * _MOST_CHUNKS)
    chunks = ceil_div(length, chunk)
    totals = plan.temporary((rows, chunks), work)
    split = shared_out(plan, rows * chunks, ns)
    for writes in (False, True):
        plan.launch(
            _scan_on_cpu,
            writes,
            **(split if writes or chunks > 1 else split | {"tasks": 0}),
            out=out,
            source=source,
            totals=totals,
            sizes=(length, chunk, chunks),
        )


def _prefetch(*rows: Ref) -> None:
    """Zen 5 does not fetch ahead of masked moves, which then take three times as long."""
    for row in rows:
        (row.pointer + _AHEAD).prefetch()


def _scan_in_register(
    out: Ref, source: Ref, length: Value, work: DType, lanes: int = 1, count: Value | None = None
) -> None:
    """Step along the first axis. Whatever follows it fits one vector."""
    total = Variable(nothing(work), lanes)
    for at in lang.loop(length):
        if count is not None:
            _prefetch(out.at(at), source.at(at))
        total.value += lang.convert(source.at(at).pointer.load(lanes, count), work)
        out.at(at).pointer.store(lang.saturate(total.value, out.pointer.dtype), count)


def _scan_across(
    work: DType, *, out: Ref, source: Ref, shape: list[Value], share: list[Value]
) -> None:
    _, length, columns = shape
    lanes = lang.current_target().lanes(work)
    with lang.when(columns <= lanes):
        for outer in units(share):
            for _, count in loops.vectors(columns, lanes):
                _scan_in_register(out.at(outer), source.at(outer), length, work, lanes, count)
    with lang.when(columns > lanes):
        _scan_strips(work, out, source, shape, share)


def _scan_strips(
    work: DType, out: Ref, source: Ref, shape: list[Value], share: list[Value]
) -> None:
    lanes, strip = lang.current_target().lanes(work), _strip(work)
    totals = lang.private(work, strip)
    for unit in units(share):
        outer, part = loops.unravel(unit, [0, ceil_div(shape[2], strip)])
        first = part * strip
        width = lang.at_most(shape[2] - first, strip)
        for at in lang.loop(0, width, lanes):
            (totals + at).store(lang.splat(nothing(work), lanes))
        for y in lang.loop(shape[1]):
            for at, count in loops.vectors(width, lanes):
                term = lang.convert(source.at(outer, y).load(first + at, lanes, count), work)
                total = (totals + at).load(lanes) + term
                (totals + at).store(total)
                out.at(outer, y).store(first + at, lang.saturate(total, out.pointer.dtype), count)


def _chunk(
    unit: Value, totals: Ref, sizes: list[Value], writes: bool
) -> tuple[Value, Value, Value, Value]:
    """A chunk's row, start and stop, and the sum from which it goes on."""
    length, chunk, chunks = sizes
    row, part = loops.unravel(unit, [0, chunks])
    before = Variable(nothing(totals.pointer.dtype))
    if writes:
        for earlier in lang.loop(part):
            before.value += totals.element(row, earlier)
    return row, part * chunk, lang.at_most((part + 1) * chunk, length), before.value


def scan_lanes(x: Value, apart: int = 1) -> Value:
    """The running sums of a vector's lanes that lie so far `apart`."""
    # With plain zeros LLVM picks vexpandpd, which on AMD waits for its last result.
    zeros = lang.splat(nothing(x.dtype), x.lanes)
    while apart < x.lanes:
        x += lang.shuffle(zeros, x, range(x.lanes - apart, 2 * x.lanes - apart))
        apart *= 2
    return x


def _scan_on_cpu(
    writes: bool, *, out: Ref, source: Ref, totals: Ref, sizes: list[Value], share: list[Value]
) -> None:
    length = sizes[0]
    if writes:
        with lang.when(length <= _TINY_ROW):
            for row in units(share):
                _scan_in_register(out.at(row), source.at(row), length, totals.pointer.dtype)
    with lang.when(length > _TINY_ROW):
        _scan_chunks(writes, out, source, totals, sizes, share)


def _scan_chunks(
    writes: bool, out: Ref, source: Ref, totals: Ref, sizes: list[Value], share: list[Value]
) -> None:
    work = totals.pointer.dtype
    lanes = lang.current_target().lanes(work)
    for unit in units(share):
        row, start, stop, before = _chunk(unit, totals, sizes, writes)
        carry = Variable(before, lanes)
        for at, count in loops.vectors(stop, lanes, start):
            if count is not None:
                _prefetch(out.at(row, at), source.at(row, at))
            terms = lang.convert(source.at(row).load(at, lanes, count), work)
            if writes:
                sums = scan_lanes(terms)
                out.at(row).store(at, lang.saturate(carry.value + sums, out.pointer.dtype), count)
                terms = lang.take(sums, [lanes - 1] * lanes)
            carry.value += terms
        if not writes:
            totals.pointer[unit] = lang.take(scan_lanes(carry.value), [lanes - 1])
