"""Histogram: counts the pixels of each image and channel by the bin that a formula gives them."""

import operator
from collections.abc import Callable, Sequence

from lanewise import lang
from lanewise.core.dtypes import i32, i64, u8, u16, u32, u64
from lanewise.lang import Formula, Pointer, Value
from lanewise.lang.system import atomic_add
from lanewise.schedules import loops
from lanewise.schedules.axes import floor_power_of_two, round_up
from lanewise.schedules.lanes import folded, lane, zeros
from lanewise.schedules.map import copy, reshaped
from lanewise.schedules.operands import Operand, Ref, Scalar, Source, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.vision.channel_rows import (
    longest_rows,
    own_vectors,
    part_runs,
    split_for_gpu,
    split_images,
)
from lanewise.schedules.work import task_count

_ELEMENT_NS = 0.25
_BLOCK = 64  # Pixels whose bins are found before any is counted.
# Neighbours often share a bin, and would wait for each other's store if they shared a counter.
_COPIES, _CACHED_COUNTERS = 8, 4096
_ELEMENTS_PER_COUNTER = 32  # A task must count this many to pay for clearing and adding up.
_MOST_PARTS = 32
_PAIRS, _FEWEST_FOR_PAIRS = 1 << 16, 1 << 18
_GPU_STEPS, _GPU_LOCAL_COUNTERS = 4, 3072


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
        lanes, split = split_for_gpu(plan.target, rows, channels, _GPU_STEPS)
        fixed = bin_of, channels, lanes, channels * bins <= _GPU_LOCAL_COUNTERS
        tasks = batch * split[0]
        plan.launch(_count_on_gpu, *fixed, tasks=tasks, ns=ns, out=out, split=split, **given)
        return
    # A table has a place for what is not counted, and starts in another cache set than the last.
    pitch, copies = round_up(bins + 1, 16), _COPIES
    while copies > 1 and copies * channels * pitch > _CACHED_COUNTERS:
        copies //= 2
    has_pairs = image.dtype is u8 and channels == 1 and size >= _FEWEST_FOR_PAIRS
    shortest = (
        2 * _FEWEST_FOR_PAIRS if has_pairs else copies * channels * pitch * _ELEMENTS_PER_COUNTER
    )
    most = floor_power_of_two(max(size // shortest, 4))
    split = split_images(rows, channels, min(task_count(ns / batch), most, _MOST_PARTS))
    tasks = batch * split[0]
    tables = plan.temporary((tasks, copies * channels, pitch), u32)
    given |= {"tables": tables, "copies": copies, "split": split, "has_pairs": has_pairs}
    given["pairs"] = plan.temporary((tasks * has_pairs, _PAIRS), u32)
    plan.launch(_count_on_cpu, bin_of, channels, tasks=tasks, ns=ns, **given)
    shared = shared_out(plan, batch * channels, out.size * split[0] / 8)
    plan.launch(_add_parts, **shared, out=out, tables=tables, shape=(channels, bins, split[0]))


class _Counters:
    """A task's tables. Element i of a run goes to table i modulo their number."""

    def __init__(
        self, tables: Ref, number: Value, block: int, bin_of: Callable[[Value], Value]
    ) -> None:
        self._first, self._block, self._bin_of = tables.pointer, block, bin_of
        self._lanes, pitch = lang.current_target().lanes(u32), tables.strides[0]
        _clear(self._first, number * pitch)
        self._starts, self._places = lang.private(u32, block), lang.private(u32, block)
        for first in lang.loop(0, block, number):
            for table in lang.loop(number):
                self._starts[first + table] = lang.convert(table * pitch, u32)

    def count_block(self, pixels: Pointer) -> None:
        for offset in range(0, self._block, self._lanes):
            self._find_places(pixels, offset)
        for at in lang.loop(0, self._block, 16):
            for i in range(16):
                self._first[lang.convert(self._places[at + i], i64)] += 1

    def count_few(self, pixels: Pointer, length: Value) -> None:
        for at, count in loops.vectors(length, self._lanes):
            self._find_places(pixels, at, count)
        for at in lang.loop(length):
            self._first[lang.convert(self._places[at], i64)] += 1

    def add(self, pixel: Value, amount: Value) -> None:
        self._first[lang.convert(self._bin_of(pixel), i64)] += amount

    def _find_places(self, pixels: Pointer, at: lang.Index, count: Value | None = None) -> None:
        found = lang.bitcast(self._bin_of((pixels + at).load(self._lanes, count)), u32)
        (self._places + at).store(found + (self._starts + at).load(self._lanes))


def _clear(counters: Pointer, length: lang.Index) -> None:
    lanes = lang.current_target().lanes(u32)
    for at in lang.loop(0, length, lanes):
        (counters + at).store(zeros(u32, lanes))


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
    has_pairs: Value,
    pairs: Ref,
) -> None:
    """Stores limit the speed. Large grey images of bytes halve them by counting pairs of pixels."""
    own, own_pairs, block = tables.at(lang.task()), pairs.at(lang.task()).pointer, _BLOCK * channels
    fixed = [x.element() for x in scalars]
    counters = _Counters(own, copies * channels, block, lambda pixel: bin_of(pixel, *fixed))
    may_pair = rows.pointer.dtype is u8 and channels == 1
    if may_pair:
        _clear(own_pairs, has_pairs * _PAIRS)
    for run, _, length in part_runs(rows, split, lang.task()):
        whole = length // block * block
        for first in lang.loop(0, whole, block):
            if may_pair:
                _count_bytes(run.pointer + first, counters, own_pairs, has_pairs != 0)
            else:
                counters.count_block(run.pointer + first)
        counters.count_few(run.pointer + whole, length - whole)
    if may_pair:
        with lang.when(has_pairs != 0):
            _unpair(own_pairs, counters)
    for channel in lang.loop(channels):
        _add_tables(own.at(channel), own.at(channel), copies, channels * own.strides[0], bins)


def _count_bytes(pixels: Pointer, counters: _Counters, pairs: Pointer, has_pairs: Value) -> None:
    """Pairs have one table, so a block with a flat stretch is quicker counted by single pixels."""
    words = pixels.to(u64).load(_BLOCK // 8)
    repeats = words == lang.take(words, (i ^ 1 for i in range(words.lanes)))
    is_paired = has_pairs & (lang.first_true(repeats) == words.lanes)
    with lang.when(is_paired):
        for i in range(_BLOCK // 2):
            pairs[lang.convert(pixels.to(u16)[i], i64)] += 1
    with lang.when(~is_paired):
        counters.count_block(pixels)


def _unpair(pairs: Pointer, counters: _Counters) -> None:
    """The counts of a byte are the sum of its row and its column in the table of pairs."""
    lanes, columns = lang.current_target().lanes(u32), lang.private(u32, 256)
    _clear(columns, 256)
    for byte in lang.loop(256):
        parts = [(pairs + (byte * 256 + at)).load(lanes) for at in range(0, 256, lanes)]
        for i, part in enumerate(parts):
            (columns + i * lanes).store((columns + i * lanes).load(lanes) + part)
        total = folded(operator.add, sum(parts[1:], parts[0]))
        counters.add(lang.convert(byte, u8), total)
    for byte in lang.loop(256):
        counters.add(lang.convert(byte, u8), columns[byte])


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
    lanes: int,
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
    fixed, count = [x.element() for x in scalars], lang.convert(bins, i32)
    for _, pixels, turns in own_vectors(rows, split, lanes, channels):
        found = lang.splat(bin_of(pixels, *fixed), lanes)
        for i in range(lanes):
            with lang.when(lane(found, i) < count):
                own = lang.convert(lane(turns, i), i64) * bins + lang.convert(lane(found, i), i64)
                atomic_add(counters + own, 1)
    if is_local:
        lang.barrier()
        for at in lang.loop(item, channels * bins, group):
            with lang.when(counters[at] != 0):
                atomic_add(result + at, counters[at])
