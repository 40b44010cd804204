"""Histogram: counts the pixels of each image and channel by the bin that a formula gives them."""

from collections.abc import Sequence

from lanewise import lang
from lanewise.core.dtypes import i32, i64, u32
from lanewise.lang import Formula, Value
from lanewise.lang.system import atomic_add
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.channel_rows import longest_rows, own_elements, part_runs, split_images
from lanewise.schedules.map import copy, reshaped
from lanewise.schedules.operands import Operand, Ref, Scalar, Source, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.work import task_count

_ELEMENT_NS = 0.25
_BLOCK = 64  # Pixels whose bins are found before any is counted.
# Neighbours often share a bin, and would wait for each other's store if they shared a counter.
_COPIES, _CACHED_COUNTERS = 8, 4096
_ELEMENTS_PER_COUNTER = 32  # A task must count this many to pay for clearing and adding up.
_GPU_STEPS, _GPU_LOCAL_COUNTERS = 64, 3072


def histogram(
    plan: Plan, results: Sequence[View], operands: Sequence[Operand], bin_of: Formula
) -> None:
    """Fill (N, C, bins) counts from an (N, H, W, C) image, and scalars.

    `bin_of(pixel, *scalars)` is an int32 from 0 to `bins`, where the last means none.
    """
    [out], [image, *scalars] = results, operands
    assert isinstance(image, View)
    if plan.target.is_gpu or image.size == 0:
        copy(plan, out, Scalar.of(0, u32))
    if image.size == 0:
        return
    (batch, _, _, channels), bins = image.shape, out.shape[-1]
    out, rows = reshaped(plan, out, (batch, channels, bins)), longest_rows(plan, image)
    size, ns = image.size // batch, image.size * _ELEMENT_NS
    given = {"rows": rows, "scalars": scalars, "bins": bins}
    if plan.target.is_gpu:
        split = split_images(rows, channels, size // (_GPU_STEPS * plan.target.group_size))
        fixed = bin_of, channels, channels * bins <= _GPU_LOCAL_COUNTERS
        tasks = batch * split[0]
        plan.launch(_count_on_gpu, *fixed, tasks=tasks, ns=ns, out=out, split=split, **given)
        return
    # A table has a place for what is not counted, and starts in another cache set than the last.
    pitch, copies = ceil_div(bins + 1, 16) * 16, _COPIES
    while copies > 1 and copies * channels * pitch > _CACHED_COUNTERS:
        copies //= 2
    most = size // (copies * channels * pitch * _ELEMENTS_PER_COUNTER)
    split = split_images(rows, channels, min(task_count(ns / batch), task_count(most * 1000), 32))
    tables = plan.temporary((batch * split[0], copies * channels, pitch), u32)
    given |= {"tables": tables, "copies": copies, "split": split}
    plan.launch(_count_on_cpu, bin_of, channels, tasks=batch * split[0], ns=ns, **given)
    shared = shared_out(plan, batch * channels, out.size * split[0] / 8)
    plan.launch(_add_parts, **shared, out=out, tables=tables, shape=(channels, bins, split[0]))


def _count_on_cpu(
    bin_of: Formula,
    channels: int,
    *,
    rows: Ref,
    scalars: list[Source],
    bins: Value,
    tables: Ref,
    copies: Value,
    split: list[Value],
) -> None:
    """Element i of a run goes to table i modulo their number, which is one of its channel's."""
    lanes, block = lang.current_target().lanes(i32), _BLOCK * channels
    own, pitch = tables.at(lang.task()), lang.as_value(tables.strides[1])
    for at in lang.loop(0, copies * channels * pitch, lanes):
        (own.pointer + at).store(lang.splat(lang.constant(0, u32), lanes))
    starts, places = lang.private(u32, block), lang.private(u32, block)
    for first in lang.loop(0, block, copies * channels):
        for table in lang.loop(copies * channels):
            starts[first + table] = lang.convert(table * pitch, u32)
    fixed = [x.element() for x in scalars]

    def find_places(run: Ref, first: Value, at: lang.Index, count: Value | None = None) -> None:
        found = lang.bitcast(bin_of(run.load(first + at, lanes, count), *fixed), u32)
        (places + at).store(found + (starts + at).load(lanes))

    for run, _, length in part_runs(rows, split, lang.task()):
        whole = length // block * block
        for first in lang.loop(0, whole, block):
            for offset in range(0, block, lanes):
                find_places(run, first, offset)
            for at in lang.loop(0, block, 16):
                for i in range(16):
                    own.pointer[lang.convert(places[at + i], i64)] += 1
        for at, count in loops.vectors(length - whole, lanes):
            find_places(run, whole, at, count)
        for at in lang.loop(length - whole):
            own.pointer[lang.convert(places[at], i64)] += 1
    for channel in lang.loop(channels):
        _add_tables(own.at(channel), own.at(channel), copies, channels * pitch, bins)


def _add_tables(out: Ref, first: Ref, number: Value, step: lang.Index, bins: Value) -> None:
    """Sum tables that lie `step` apart. They are padded to whole vectors, but `out` is not."""
    lanes = lang.current_target().lanes(u32)
    for at, count in loops.vectors(bins, lanes):
        total = lang.Variable(lang.constant(0, u32), lanes)
        for table in lang.loop(number):
            total.value += first.load(table * step + at, lanes)
        out.store(at, total.value, count)


def _add_parts(*, share: list[Value], out: Ref, tables: Ref, shape: list[Value]) -> None:
    channels, bins, parts = shape
    for unit in units(share):
        image, channel = loops.unravel(unit, [0, channels])
        first = tables.at(image * parts, channel)
        _add_tables(out.at(image, channel), first, parts, tables.strides[0], bins)


def _count_on_gpu(
    bin_of: Formula,
    channels: int,
    is_local: bool,
    *,
    out: Ref,
    split: list[Value],
    rows: Ref,
    scalars: list[Source],
    bins: Value,
) -> None:
    """A group counts in local memory if the bins fit there, and then adds them to the result."""
    group, item = lang.current_target().group_size, lang.item()
    counters = result = out.at(lang.task() // split[0]).pointer
    if is_local:
        counters = lang.local(u32, _GPU_LOCAL_COUNTERS)
        for at in lang.loop(item, channels * bins, group):
            counters[at] = 0
        lang.barrier()
    for at, pixel in own_elements(rows, split):
        found = lang.convert(bin_of(pixel, *(x.element() for x in scalars)), i64)
        with lang.when(found < bins):
            atomic_add(counters + (at % channels * bins + found), 1)
    if is_local:
        lang.barrier()
        for at in lang.loop(item, channels * bins, group):
            with lang.when(counters[at] != 0):
                atomic_add(result + at, counters[at])
