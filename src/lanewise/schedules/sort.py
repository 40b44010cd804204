"""Sort: the indices of the first `k` elements of each row, in order. Equal ones keep theirs.

Rows are cut into runs, which are sorted and then merged. A CPU's run is long: it streams past a
limit that tightens as better elements turn up, so that few are ever sorted. A GPU's run fits local
memory. In a merge each element finds its own place by binary search, which needs no barrier.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType, i32, i64, u32, u64
from lanewise.lang import Value, Variable
from lanewise.schedules import bitonic, loops
from lanewise.schedules.axes import ceil_div, round_up
from lanewise.schedules.bitonic import Entries, Store
from lanewise.schedules.gpu import sort as on_gpu
from lanewise.schedules.map import reshaped, with_dense_rows
from lanewise.schedules.operands import Operand, Ref, Scalar, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units

_FAN = 8  # Runs that one launch merges.
_SHORTEST_RUN, _RUN_PER_K = 1 << 17, 2048  # Shorter runs would sort too much of what they read.
_BLOCK_VECTORS = 2  # Between two chances to sort.


class Runs(NamedTuple):
    """The sorted runs of all rows, one after another, and the number of entries in each."""

    keys: View
    indices: View
    counts: View


def sort(plan: Plan, results: Sequence[View], operands: Sequence[Operand], largest: bool) -> None:
    """Fill dense int32 `results`: indices of shape (..., k), and how many each row has.

    The operands are rows, and optionally a scalar that an element must reach to take part.
    """
    (order, counts), (source, *least) = results, operands
    assert isinstance(source, View)
    rows, length, k = counts.size, source.shape[-1], order.shape[-1]
    source = with_dense_rows(plan, reshaped(plan, source, (rows, length)))
    key = _key_type(source.dtype)

    def new_runs(each: int, width: int) -> Runs:
        shape = (rows * each, min(k, width) if each > 1 else k)
        if each == 1:
            last = reshaped(plan, order, shape), reshaped(plan, counts, shape[:1])
            return Runs(plan.temporary(shape, key), *last)
        planes = plan.temporary(shape, key), plan.temporary(shape, i32)
        return Runs(*planes, plan.temporary(shape[:1], i32))

    assert all(isinstance(x, Scalar) for x in least)
    if plan.target.is_gpu:
        runs, each, width = _runs_on_gpu(plan, new_runs, source, least, largest, k)
    else:
        width = max(_SHORTEST_RUN, _RUN_PER_K * k, ceil_div(length, _FAN), rows * length // _FAN)
        each = max(ceil_div(length, width), 1)
        runs = new_runs(each, width)
        _start_runs(plan, runs, source, least, largest, (length, width, each, k))
    while True:  # With one run this has no tasks, but a longer row then finds it compiled.
        width, merged_each = width * _FAN, ceil_div(each, _FAN)
        merged, entries = new_runs(merged_each, width), runs.keys.size * (each > 1)
        sizes = each, merged_each, runs.keys.shape[1], k
        work = shared_out(plan, entries, 50 * entries)
        plan.launch(_merge_runs, **work, out=merged, runs=runs, sizes=sizes)
        if merged_each == 1:
            return
        runs, each = merged, merged_each


def _start_runs(
    plan: Plan,
    runs: Runs,
    source: View,
    least: Sequence[Operand],
    largest: bool,
    sizes: tuple[int, int, int, int],
) -> None:
    (length, width, _, k), count = sizes, runs.counts.size
    ns = source.size / 16 + count * (100 + 4 * min(k, length) * math.log2(k + 2))
    given = shared_out(plan, count, ns)
    given.update(runs=runs, source=source, least=least)
    lanes = plan.target.lanes(runs.keys.dtype)
    room = round_up(min(length, width, 2 * k), lanes) + (_BLOCK_VECTORS + 2) * lanes
    scratch = [plan.temporary((given["tasks"], room), x.dtype) for x in runs[:2]]
    plan.launch(_start_on_cpu, largest, **given, sizes=sizes, scratch=scratch)


def _runs_on_gpu(
    plan: Plan,
    new_runs: Callable[[int, int], Runs],
    source: View,
    least: Sequence[Operand],
    largest: bool,
    k: int,
) -> tuple[Runs, int, int]:
    """Sorted runs, how many each row has, and their width. Few survivors are sorted again."""
    rows, sizes = source.shape[0], on_gpu.Sizes.of(source.shape, k)
    runs = new_runs(sizes.each, on_gpu.CAPACITY)
    given: dict[str, Any] = {"source": source, "least": least}
    plan.launch(_start_on_gpu, largest, tasks=sizes.tasks, ns=0, runs=runs, sizes=sizes, **given)
    while 4 * k <= on_gpu.CAPACITY:  # With one run this has no tasks, as a merge has not.
        survivors = [reshaped(plan, x, (rows, sizes.each * x.shape[1])) for x in runs[:2]]
        is_done, sizes = sizes.each == 1, on_gpu.Sizes.of(survivors[0].shape, k)
        runs, tasks = new_runs(sizes.each, on_gpu.CAPACITY), sizes.tasks * (not is_done)
        plan.launch(_sort_again, tasks=tasks, ns=0, runs=runs, sizes=sizes, survivors=survivors)
        if sizes.each == 1:
            break
    return runs, sizes.each, on_gpu.CAPACITY


def _key_type(dtype: DType) -> DType:
    return i64 if dtype.bits == 64 else i32


def sort_keys(x: Value, largest: bool) -> Value:
    """Signed integers that rise in the wanted order. As in NumPy, NaN is above everything."""
    key = _key_type(x.dtype)
    if x.dtype.is_float:
        x = lang.convert(x, x.dtype.arithmetic)
        bits = lang.bitcast(x, key)
        size = bits & key.highest
        keys = lang.select(lang.is_nan(x), key.highest, lang.select(bits < 0, -size, size))
    elif x.dtype in (u32, u64):
        keys = lang.bitcast(x, key) ^ key.lowest
    else:
        keys = lang.convert(x, key)
    return ~keys if largest else keys


def _taking_part(x: Value, least: list[Uniform], chosen: Value) -> Value:
    for bound in least:
        chosen &= x >= bound.value
    return chosen


def _start_on_cpu(
    largest: bool,
    *,
    runs: list[Ref],
    source: Ref,
    least: list[Uniform],
    sizes: list[Value],
    scratch: list[Ref],
    share: list[Value],
) -> None:
    length, width, each, k = sizes
    held = Store(*(plane.at(lang.task()).pointer for plane in scratch))
    key = held.keys.dtype
    lanes = lang.current_target().lanes(key)
    block = _BLOCK_VECTORS * lanes
    for unit in units(share):
        row, part = loops.unravel(unit, [0, each])
        stop = lang.at_most((part + 1) * width, length)
        count, limit = Variable(0), Variable(lang.constant(key.highest, key))
        for first in lang.loop(part * width, stop, block):
            end = lang.at_most(first + block, stop)
            for at, tail in loops.vectors(end, lanes, first):
                x, lane = source.at(row).load(at, lanes, tail), lang.iota(i32, lanes)
                keys = sort_keys(x, largest)
                chosen = _taking_part(x, least, keys <= limit.value)
                if tail is not None:
                    chosen &= lane < lang.convert(tail, i32)
                with lang.when(lang.first_true(chosen) < lanes):
                    _append(held, count, Entries(keys, lane + lang.convert(at, i32)), chosen)
            with lang.when((count.value >= 2 * k + lanes) | (end == stop)):
                bitonic.sort(held, count.value, lanes)
                with lang.when((count.value >= k) & (k > 0)):
                    limit.value = lang.saturating_sub(held.keys[k - 1], 1)
                count.value = lang.at_most(count.value, k)
        out = Store(*(plane.at(unit).pointer for plane in runs[:2]))
        for at, tail in loops.vectors(count.value, lanes):
            out.store(at, held.load(at, lanes), tail)
        runs[2].pointer[unit] = lang.convert(count.value, i32)


def _append(store: Store, count: Variable, entries: Entries, chosen: Value) -> None:
    """Add the chosen lanes after `count` entries. Writing every lane spares the branches."""
    staged = [lang.private(x.dtype, x.lanes) for x in (*entries, entries.indices)]
    for place, x in zip(staged, (*entries, lang.convert(chosen, i32))):
        place.store(x)
    for lane in range(chosen.lanes):
        store.store(count.value, Entries(staged[0][lane], staged[1][lane]))
        count.value += lang.convert(staged[2][lane], i64)


def _start_on_gpu(
    largest: bool, *, runs: list[Ref], sizes: on_gpu.Sizes, source: Ref, least: list[Uniform]
) -> None:
    def read(row: Value, at: Value) -> Entries:
        x = source.element(row, at)
        entry = Entries(sort_keys(x, largest), lang.convert(at, i32))
        return entry.where(_taking_part(x, least, at >= 0), on_gpu.absent(entry.keys.dtype))

    on_gpu.sort_runs(runs, sizes, read)


def _sort_again(*, runs: list[Ref], sizes: on_gpu.Sizes, survivors: list[Ref]) -> None:
    on_gpu.sort_runs(runs, sizes, lambda *at: Entries(*(x.element(*at) for x in survivors)))


def _merge_runs(*, out: list[Ref], runs: list[Ref], sizes: list[Value], share: list[Value]) -> None:
    (each, merged_each, width, k), (keys, indices, counts) = sizes, runs
    for unit in units(share):
        row, own, at = loops.unravel(unit, [0, each, width])
        run, group = row * each + own, own // _FAN
        is_entry = at < lang.convert(counts.element(run), i64)
        key, place, total = keys.element(run, at), Variable(at), Variable(0)
        for other in lang.loop(group * _FAN, lang.at_most((group + 1) * _FAN, each)):
            count = lang.convert(counts.element(row * each + other), i64)
            total.value += count
            with lang.when(is_entry & (other != own) & (place.value < k)):
                place.value += count_before(keys.at(row * each + other), count, key, other < own)
        merged = row * merged_each + group
        with lang.when(is_entry & (place.value < k)):
            out[0].at(merged).store(place.value, key)
            out[1].at(merged).store(place.value, indices.element(run, at))
        with lang.when((at == 0) & (own == group * _FAN)):
            out[2].store(merged, lang.convert(lang.at_most(total.value, k), i32))


def count_before(keys: Ref, count: Value, key: Value, equals_too: Value) -> Value:
    """How many of `count` sorted keys are under `key`."""
    low, high = Variable(0), Variable(count)
    with lang.forever():
        lang.leave(low.value >= high.value)
        middle = (low.value + high.value) >> 1
        found = keys.element(middle)
        is_before = (found < key) | (equals_too & (found == key))
        low.value = lang.select(is_before, middle + 1, low.value)
        high.value = lang.select(is_before, high.value, middle)
    return low.value
