"""Work on lists of points whose length only the device knows. None of it depends on their capacity.

A list is cut into a fixed number of parts, and each unit of work finds the bounds of its own.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i32
from lanewise.lang import Formula, Value, Variable
from lanewise.schedules import bitonic
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.bitonic import Entries, Store
from lanewise.schedules.gpu import sort as on_gpu
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.sort import count_before, sort_keys
from lanewise.schedules.units import shared_out, units

_GPU_PARTS = 16384
_FAN = 8  # Runs that one launch merges.


def part_count(target: lang.Target) -> int:
    return _GPU_PARTS if target.is_gpu else 1


def in_parts(plan: Plan, count: View) -> dict[str, Any]:
    """The keywords of a launch over a list. Its kernel hands `share` and `count` to `entries`."""
    return shared_out(plan, part_count(plan.target), 0) | {"count": count.broadcast((1,))}


def entries_of(part: Value, count: Ref) -> Iterator[Value]:
    """Loop over the places in one part of a list."""
    total = count.element(0)
    each = ceil_div(total, part_count(lang.current_target()))
    yield from lang.loop(part * each, lang.at_most((part + 1) * each, total))


def entries(share: list[Value], count: Ref) -> Iterator[Value]:
    """Loop over the places of this task or work-item."""
    for part in units(share):
        yield from entries_of(part, count)


def shift_points(
    plan: Plan, results: Sequence[View], operands: Sequence[Operand], by: int, formula: Formula
) -> None:
    """Given points, values and their count, add `by` to x and y, and take `formula` of values."""
    *lists, count = operands
    assert isinstance(count, View)
    plan.launch(_shift, formula, **in_parts(plan, count), outs=results, lists=lists, by=by)


def _shift(
    formula: Formula,
    *,
    share: list[Value],
    count: Ref,
    outs: list[Ref],
    lists: list[Ref],
    by: Value,
) -> None:
    for i in entries(share, count):
        outs[0].at(i).store(0, lists[0].at(i).load(0, 2) + lang.convert(by, i32))
        outs[1].store(i, formula(lists[1].element(i)))


def strongest_first(plan: Plan, strengths: View, count: View) -> View:
    """The places of float32 `strengths`, from the largest down. Equal ones keep order."""
    work, length = in_parts(plan, count), on_gpu.CAPACITY
    if not plan.target.is_gpu:
        room = strengths.size + plan.target.lanes(i32)
        runs = [plan.temporary((room,), i32) for _ in Store._fields]
        plan.launch(_sort_all, **work, runs=runs, strengths=strengths)
        return runs[1]
    tasks = ceil_div(strengths.size, length)
    runs = [plan.temporary((tasks * length,), i32) for _ in Store._fields]
    spare = [plan.temporary(x.shape, i32) for x in runs]
    planes = [
        *(x.restrided((tasks, length), (length, 1)) for x in runs),
        plan.temporary((tasks,), i32),
    ]
    plan.launch(
        _sort_runs, tasks=tasks, ns=0, count=work["count"], runs=planes, strengths=strengths
    )
    while True:
        plan.launch(_merge_runs, **work, out=spare, runs=runs, length=length)
        runs, spare, length = spare, runs, length * _FAN
        if length >= strengths.size:
            return runs[1]


def _entry(strengths: Ref, i: Value) -> Entries:
    return Entries(sort_keys(strengths.element(i), True), lang.convert(i, i32))


def _sort_all(*, share: list[Value], count: Ref, runs: list[Ref], strengths: Ref) -> None:
    store = Store(*(x.pointer for x in runs))
    for i in entries(share, count):
        store.store(i, _entry(strengths, i))
    bitonic.sort(store, count.element(0), lang.current_target().lanes(i32))


def _sort_runs(*, count: Ref, runs: list[Ref], strengths: Ref) -> None:
    """Groups beyond the end of the list get no entry, and take no step."""
    length, room = count.element(0), on_gpu.CAPACITY
    filled = ceil_div(length, room)
    bits = lang.select(lang.task() < filled, room.bit_length() - 1, 0)
    sizes = on_gpu.Sizes(filled, filled, length, bits, room, room)
    on_gpu.sort_runs(runs, sizes, lambda _, i: _entry(strengths, i))


def _merge_runs(
    *, share: list[Value], count: Ref, out: list[Ref], runs: list[Ref], length: Value
) -> None:
    total, keys = count.element(0), runs[0]
    for i in entries(share, count):
        own, first = i // length * length, i // (_FAN * length) * (_FAN * length)
        key, place = keys.element(i), Variable(first + i - own)
        for other in lang.loop(first, lang.at_most(first + _FAN * length, total), length):
            with lang.when(other != own):
                run = Ref(keys.pointer + other, keys.strides)
                size = lang.at_most(length, total - other)
                place.value += count_before(run, size, key, other < own)
        for merged, plane in zip(out, runs):
            merged.store(place.value, plane.element(i))
