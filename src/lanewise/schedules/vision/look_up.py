"""Look-up: each pixel is replaced by an entry of the table for its image and channel."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import i64, u8, u32
from lanewise.lang import Target, Value
from lanewise.schedules import loops
from lanewise.schedules.gpu import wide
from lanewise.schedules.lanes import lane
from lanewise.schedules.map import reshaped, with_dense_rows
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.vision.channel_rows import (
    in_channel,
    longest_rows,
    own_vectors,
    part_runs,
    split_for_gpu,
    split_images,
)
from lanewise.schedules.work import estimate, task_count

_LOAD_NS = 0.25
_PIXELS = 8  # That the scalar form does in one turn of its loop.


def look_up(plan: Plan, results: Sequence[View], operands: Sequence[Operand], offset: int) -> None:
    """out = tables[n, c, x + offset] for an (N, H, W, C) image, with the index clamped.

    One table may serve all the channels of an image.
    """
    [out], [image, given_tables] = results, operands
    if out.size == 0:
        return
    rows, tables = longest_rows(plan, image), with_dense_rows(plan, given_tables)
    (batch, channels, entries), ns = tables.shape, estimate(out.size, [out, rows], 2)
    clamps = rows.dtype.lowest + offset < 0 or rows.dtype.highest + offset >= entries
    are_bytes = rows.dtype is u8 and out.dtype.bits == 8 and not clamps
    flat = reshaped(plan, out.bits, (batch, out.size // batch))
    kernel: Any
    if plan.target.is_gpu:
        lanes, split = split_for_gpu(plan.target, rows, channels, steps=1)
        kernel = _on_gpu, channels, clamps, lanes, wide.is_aligned(flat, lanes)
    else:
        permutes = are_bytes and _permutes_pay(plan.target, channels)
        kernel = (_by_permutes, channels) if permutes else (_by_loads, channels, clamps)
        ns += 0 if permutes else out.size * _LOAD_NS
        split = split_images(rows, channels, task_count(ns / batch))
    job = _Job._make([flat, rows, split, tables.bits, offset, entries - 1])
    plan.launch(*kernel, tasks=batch * split[0], ns=ns, job=job)


def _permutes_pay(target: Target, channels: int) -> bool:
    """Each pair of registers of each channel's table costs about as much as two loaded entries."""
    pairs = channels * 128 // target.vector_bytes
    return "pick_bytes" in target.instructions and 2 * pairs <= target.vector_bytes


class _Job(NamedTuple):
    """The arguments of all three kernels."""

    out: Ref
    rows: Ref
    split: list[Value]
    tables: Ref
    offset: Value
    last: Value
    """The index of a table's last entry."""

    def entry(self, table: Ref, pixel: Value, clamps: bool) -> Value:
        index = lang.convert(pixel, i64)
        if clamps:
            return table.element(lang.clamp(index + self.offset, 0, self.last))
        return (table.pointer + self.offset)[index]


def _registers(table: lang.Pointer) -> list[Value]:
    size = lang.current_target().vector_bytes
    return [(table + at).to(u32).load(size // 4) for at in range(0, 256, size)]


def _permuted(table: list[Value], pixels: Value) -> Value:
    """A permute reaches two registers, and the pixel's upper bits say which two."""
    order = lang.split(pixels, u32)
    result, *later = (
        lang.split(lang.pick_bytes(*pair, order), u8) for pair in zip(table[::2], table[1::2])
    )
    for i, picked in enumerate(later, 1):
        result = lang.select(pixels >= 2 * pixels.lanes * i, picked, result)
    return result


def _by_permutes(channels: int, *, job: _Job) -> None:
    """Every channel's table is applied to every byte, and each lane keeps its own channel's."""
    lanes, image = lang.current_target().lanes(u8), lang.task() // job.split[0]
    tables = (job.tables.at(image, channel).pointer + job.offset for channel in range(channels))
    first, *others = map(_registers, tables)
    for run, flat, length in part_runs(job.rows, job.split, lang.task()):
        for at, count in loops.vectors(length, lanes):
            pixels = run.load(at, lanes, count)
            result = _permuted(first, pixels)
            for channel, table in enumerate(others, 1):
                is_own = in_channel(channel, channels, at, u8)
                result = lang.select(is_own, _permuted(table, pixels), result)
            job.out.at(image).store(flat + at, result, count)


def _by_loads(channels: int, clamps: bool, *, job: _Job) -> None:
    """Plain loads beat the gather instructions of most processors."""
    image, step = lang.task() // job.split[0], _PIXELS * channels
    own = [job.tables.at(image, channel) for channel in range(channels)]
    for run, flat, length in part_runs(job.rows, job.split, lang.task()):
        whole, row = length // step * step, job.out.at(image).pointer + flat
        for start, stop, count in (0, whole, step), (whole, length, channels):
            for at in lang.loop(start, stop, count):
                for i in range(count):
                    row[at + i] = job.entry(own[i % channels], run.element(at + i), clamps)


def _on_gpu(channels: int, clamps: bool, lanes: int, is_aligned: bool, *, job: _Job) -> None:
    image = lang.task() // job.split[0]
    for at, pixels, turns in own_vectors(job.rows, job.split, lanes, channels):
        own = (job.tables.at(image, lang.convert(lane(turns, i), i64)) for i in range(lanes))
        found = lang.vector([job.entry(x, lane(pixels, i), clamps) for i, x in enumerate(own)])
        place = job.out.at(image, at).pointer
        (place.store_aligned if is_aligned else place.store)(found)
