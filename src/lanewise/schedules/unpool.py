"""Puts each element of an image at the pixel that its index names, among zeros."""

import math
from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i32, i64
from lanewise.lang import Value
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.gpu import unpool as gpu
from lanewise.schedules.map import copy, reshaped
from lanewise.schedules.operands import Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import task_count

_MOST_BANDS = 2  # Of an image. Each reads all its indices.


def unpool(plan: Plan, results: list[View], operands: Sequence[Any], layout: str) -> None:
    x, indices, zero = operands
    out = results[0] if layout == "NHWC" else results[0].permuted([0, 2, 3, 1])
    out = reshaped(plan, out, (x.shape[0], out.shape[1] * out.shape[2], x.shape[3]))
    if plan.target.is_gpu and x.shape[1] * x.shape[2] <= i32.highest:
        gpu.unpool(plan, out.bits, x.bits, indices, zero.bits)
        return
    copy(plan, results[0], zero)
    # Each job owns a part of the output, so that the last of equal indices wins: on a CPU a band
    # of pixels, and otherwise a channel.
    by_bands = not plan.target.is_gpu and layout == "NHWC"
    bands = min(task_count(x.size / 16 / x.shape[0]), _MOST_BANDS) if by_bands else 1
    jobs = x.shape[0], bands, 1 if by_bands else x.shape[3]
    plan.launch(
        _place,
        by_bands,
        tasks=ceil_div(math.prod(jobs), plan.target.group_size),
        ns=x.size / 2,
        out=out.bits,
        x=x.bits,
        indices=indices,
        shape=x.shape,
        area=out.shape[1],
        jobs=jobs,
    )


def _place(
    by_bands: bool,
    *,
    out: Ref,
    x: Ref,
    indices: Ref,
    shape: list[Value],
    area: Value,
    jobs: list[Value],
) -> None:
    lanes, width = 16 if by_bands else 1, shape[3] if by_bands else lang.as_value(1)
    for batch, band, first in loops.own_element(jobs):
        low, high = area * band // jobs[1], area * (band + 1) // jobs[1]
        for row in lang.loop(shape[1]):
            for column in lang.loop(shape[2]):
                places, values = indices.at(batch, row, column), x.at(batch, row, column)
                for start, count in loops.vectors(first + width, lanes, first):
                    at = lang.splat(lang.convert(places.load(start, lanes, count), i64), lanes)
                    with lang.when(lang.first_true((at >= low) & (at < high)) < lanes):
                        for channel in lang.loop(
                            start, start + (lanes if count is None else count)
                        ):
                            place = lang.convert(places.load(channel), i64)
                            with lang.when((place >= low) & (place < high)):
                                out.at(batch, place, channel).pointer.store(values.load(channel))
