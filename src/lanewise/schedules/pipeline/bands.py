"""On a CPU, shares a pipeline out in bands of rows, gives short rows room, and launches it."""

from collections.abc import Mapping, Sequence
from typing import Any

from lanewise.core.dtypes import u8
from lanewise.core.shapes import Shape
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.map import copy
from lanewise.schedules.operands import View
from lanewise.schedules.pipeline import rows, sampled, strips
from lanewise.schedules.pipeline.order import Order, ordered
from lanewise.schedules.pipeline.stages import (
    FARTHEST_STEP,
    MOST_MIXED,
    Image,
    Sampling,
    Stage,
    Steps,
    copied,
    steps_of,
)
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, task_count

_BAND_PER_LEAD = 12  # A band computes its first rows' neighbours again, so it should be longer.


def launch(
    plan: Plan,
    outputs: Sequence[Stage],
    outs: Sequence[View],
    wanted: range,
    operands: Sequence[Any],
    grids: Sequence[Shape],
    samplings: Mapping[Stage, Sampling],
) -> None:
    """Compute the `wanted` rows of some stages of one grid. `outs` have just those rows."""
    batch, widths = outs[0].shape[0], [width for _, width in grids]
    stages: list[Stage] = []
    steps = []
    for stage, out in zip(outputs, outs):
        in_planes = out.strides[2] == 1 < out.shape[2] and 1 < stage.channels <= MOST_MIXED
        if (in_planes and not stage.mixes) or stage in stages:
            stage = copied(stage, stage.pace, mixes=in_planes, mark=len(stages))
        stages.append(stage)
        steps.append(Steps(1, None) if in_planes else stage.steps)
    order = ordered(tuple(stages))
    if any(order.readers[x] for x in stages):  # Equal work has become one stage.
        stages = [copied(x, x.pace, x.mixes, i) for i, x in enumerate(stages)]
        order = ordered(tuple(stages))
    targets = []
    for stage, out, step in zip(stages, outs, steps):
        pixels = strips.fewest_pixels(order.loop[stage], plan.target)
        is_ready = out.shape[2] >= pixels and (step.channel is None or steps_of(out) == step)
        targets.append(out if is_ready else _roomy(plan, out, step, pixels * stage.channels))
    samplings = {x: samplings[x] for x in order.stages if x in samplings}
    tables = {x: operands[x.tables] for x in samplings}
    given = _with_room(plan, operands, order, tables)
    cut = strips.cut(order, plan.target, widths, samplings)
    nbytes = cut.nbytes + strips.overrun(order, plan.target, tables)

    ns = estimate(0, [*outs, *(x for x in given if isinstance(x, View))])
    for stage in order.stages:
        height, width = grids[stage.grid]
        size = batch * height * width * stage.channels * stage.dtype.itemsize
        ns += estimate(size, [], stage.body.operations) / 4
    parts = batch * len(cut.columns)
    shortest = _BAND_PER_LEAD * (1 + max(x.lead for x in order.loops))
    shortest += max((x.taps for x in samplings.values()), default=0)
    bands = min(ceil_div(task_count(ns), parts), ceil_div(len(wanted), shortest))
    height = ceil_div(len(wanted), bands + (bands > 1 and bands * parts % 2))
    bands = ceil_div(len(wanted), height)
    arena = plan.temporary((bands * parts * nbytes * (nbytes > rows.STACK_BYTES),), u8)
    plan.launch(
        rows.by_rows,
        order,
        tuple(steps),
        tasks=bands * parts,
        ns=ns,
        outs=[_with_steps(x.cropped(1, -wanted.start, 0), s) for x, s in zip(targets, steps)],
        operands=given,
        extents=grids,
        columns=plan.constant(cut.columns),
        rings=cut.rings,
        scratch=(arena, nbytes),
        bands=(wanted.start, wanted.stop, height, bands),
        strips=len(cut.columns),
    )
    for target, out in zip(targets, outs):
        copy(plan, out, target)


def _with_room(
    plan: Plan, operands: Sequence[Any], order: Order, tables: dict[Stage, sampled.Tables]
) -> list[Any]:
    """The operands, with a copy of each image whose rows are too short for a vector."""
    given, target, needs = list(operands), plan.target, dict[Image, int]()
    for stage in order.stages:
        pixels = strips.fewest_pixels(order.loop[stage], target)
        for source, read in stage.images():
            if not isinstance(source, Image) or source.steps.pixel == 0:
                continue
            if read.columns is not None:
                need = read.columns.centre(pixels - 1) + read.columns.high + 1
            else:
                elements = tables[stage].pieces * sampled.piece_for(target, source.dtype)
                need = tables[stage].taps + ceil_div(elements, source.channels)
            needs[source] = max(needs.get(source, 0), need)
    for source, need in needs.items():
        if (view := given[source.position]).shape[2] < need:
            spare = need * FARTHEST_STEP * (source.channels // FARTHEST_STEP + 1)
            given[source.position] = _roomy(plan, view, source.steps, spare)
            copy(plan, given[source.position], view)
    return given


def _roomy(plan: Plan, like: View, steps: Steps, spare: int) -> View:
    """Scratch memory with the shape of `like`, and `spare` elements on both sides of a row."""
    batch, height, width, channels = like.shape
    planes = channels if steps.channel is None else 1
    pitch = max(abs(steps.pixel), channels) * width + 2 * (spare + channels)
    memory = plan.temporary((batch, height, planes, pitch), like.dtype)
    channel = pitch if steps.channel is None else steps.channel
    start = spare + channels + max(-steps.pixel, 0) * width
    return memory.restrided(like.shape, (*memory.strides[:2], steps.pixel, channel), start)


def _with_steps(view: View, steps: Steps) -> View:
    return view if steps.channel is None else view.restrided(view.shape, (*view.strides[:3], 1))
