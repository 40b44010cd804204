"""Packs a layer's weights, and runs its stages: in jobs on a CPU, and whole on a GPU."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from lanewise.core.dtypes import f32
from lanewise.lang import Formula, Target
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.choices import spelled
from lanewise.schedules.contraction.contract import contract_into
from lanewise.schedules.contraction.packing import Panels, pack_into
from lanewise.schedules.contraction.terms import Floats
from lanewise.schedules.contraction.tiles import choose_tile
from lanewise.schedules.map import copy, dense
from lanewise.schedules.operands import Operand, Scalar, View
from lanewise.schedules.pad import pad_into
from lanewise.schedules.plan import Mover, Plan
from lanewise.schedules.winograd import kernels
from lanewise.schedules.winograd.algorithms import Algorithm, is_folded
from lanewise.schedules.winograd.kernels import DEPTH, Form, Layer
from lanewise.schedules.winograd.matrices import transforms
from lanewise.schedules.winograd.shares import other_task_sizes, task_size
from lanewise.schedules.winograd.stages import Stages
from lanewise.schedules.work import estimate


def convolve_into(
    plan: Plan,
    out: View,
    image: View,
    weights: View,
    algorithm: Algorithm,
    stride: int,
    before: tuple[int, ...],
    epilogue: Formula,
    extras: Sequence[Operand],
) -> None:
    if image.strides[-1] != 1 or image.size == 0:
        image = dense(plan, image, image.shape)
    width, taps = _panel_width(plan.target, weights), weights.shape[1:3]
    panels = _packed(plan, weights, width)
    layer = given = Layer(image, panels, image.shape[1:], before, taps, stride)
    if is_folded(taps, stride):
        layer = _without_stride(plan, given, weights, out)
    down, across = map(transforms, algorithm.tile, layer.taps, (layer.stride,) * 2)
    form = Form(down, across, width)
    extras = [x.broadcast(out.shape) for x in extras]
    stages = Stages(form, layer, given, out, epilogue, extras)
    (_run_on_gpu if plan.target.is_gpu else _run_on_cpu)(plan, stages)


def _panel_width(target: Target, weights: View) -> int:
    if target.is_gpu:
        return choose_tile(target, Floats(f32), None).columns
    lanes = target.lanes(f32)
    return lanes if weights.buffer.derived is not None and weights.shape[0] <= lanes else 2 * lanes


def _packed(plan: Plan, weights: View, width: int) -> View:
    outputs, *taps, inputs = weights.shape

    def fill(plan: Plan, packed: View) -> None:
        rows = packed.restrided(
            (packed.shape[0], inputs * math.prod(taps), width), (packed.strides[0], width, 1)
        )
        pack_into(plan, rows, weights.permuted([3, 1, 2, 0]))

    shape = ceil_div(outputs, width), inputs, *taps, width
    return plan.derive(weights, "panels by channel", shape, f32, fill)


def _without_stride(plan: Plan, layer: Layer, weights: View, out: View) -> Layer:
    """A layer of stride 2 as one of stride 1, in which each 2x2 pixels are the channels of one."""
    taps, channels = [ceil_div(n, 2) for n in layer.taps], 4 * layer.size[-1]
    size = out.shape[1] + taps[0] - 1, out.shape[2] + taps[1] - 1, channels
    image = plan.temporary((out.shape[0], *size), f32)
    _fold_into(plan, image, layer.image, layer.before)
    shape, fill = (weights.shape[0], *taps, channels), partial(_fold_into, source=weights)
    folded = plan.derive(weights, "folded", shape, f32, fill)
    return Layer(image, _packed(plan, folded, layer.panels.shape[-1]), size, (0, 0), taps, 1)


def _fold_into(plan: Plan, out: View, source: View, before: Sequence[int] = (0, 0)) -> None:
    images, height, width, channels = out.shape
    framed = plan.temporary((images, 2 * height, 2 * width, channels // 4), f32)
    pad_into(plan, framed, source, (0, *before, 0), "constant", Scalar.of(0, f32))
    pairs = framed.reshaped((images, height, 2, width, channels // 2))
    halves = out.reshaped((images, height, width, 2, channels // 2))
    assert pairs is not None and halves is not None
    copy(plan, halves, pairs.permuted([0, 1, 3, 2, 4]))


def _run_on_cpu(plan: Plan, stages: Stages) -> None:
    """A job has a block of tiles and a panel. Its products stay in its thread's own memory.

    If a block's patches fit there too, a task makes them and does several of the block's jobs.
    Otherwise all patches are transformed beforehand, and a task has one job.
    """
    form, tiles = stages.form, math.prod(stages.grid)
    inputs, outputs = stages.layer.size[-1], stages.out.shape[-1]
    layer = f"{spelled(stages.grid)} tiles of {form.points} points, {inputs} to {outputs} channels"
    others = other_task_sizes(stages, plan.threads)
    height, panels, is_private = plan.choose_split(
        f"split of winograd {layer}", task_size(plan, stages), others
    )
    jobs = [
        [
            (top, min(tiles - top, height), at, min(outputs - at, form.width))
            for at in range(0, outputs, form.width)
        ]
        for top in range(0, tiles, height)
    ]
    table = plan.constant(np.array(jobs, np.int64))
    grid = len(jobs), len(jobs[0]) // panels
    if not is_private:
        everything = stages.wide(plan, tiles, inputs, DEPTH)
        stages.patches(plan, plan.constant(np.array([0, tiles, 0, 0], np.int64)), everything)

    def body(plan: Plan, moving: Mover) -> None:
        inside = stages.inside(moving)
        own = moving(table, (table.strides[0], panels * table.strides[1]))
        rows = [own.cropped(1, i, 1).permuted([2]) for i in range(panels)]
        if is_private:
            patches = inside.wide(plan, height, inputs, DEPTH)
            inside.patches(plan, rows[0], patches)
        else:
            patches = moving(everything, (height * everything.strides[1], 0))
        products = inside.wide(plan, height, form.width, form.width)
        for job in rows:
            inside.multiply(plan, job, patches, products)
            inside.finish(plan, job, products)

    if not plan.repeat([(grid, body)]):
        for index in np.ndindex(grid):
            body(plan, partial(_moved, index))


def _moved(index: Sequence[int], view: View, steps: Sequence[int]) -> View:
    return view.restrided(view.shape, view.strides, sum(i * n for i, n in zip(index, steps)))


def _run_on_gpu(plan: Plan, stages: Stages) -> None:
    """Three launches for the whole layer, with the weights kept at their points."""
    form, panels, tiles = stages.form, stages.layer.panels, math.prod(stages.grid)
    inputs, outputs = stages.layer.size[-1], stages.out.shape[-1]

    def transform(plan: Plan, out: View) -> None:
        given = {"panels": panels, "out": out, "inputs": inputs}
        tasks, ns = panels.shape[0] * inputs, estimate(out.size, [out], 8)
        plan.launch(kernels.transform_weights, form, tasks=tasks, ns=ns, **given)

    shape = form.points, panels.shape[0], inputs, form.width
    weights, terms = plan.derive(panels, "points", shape, f32, transform), Floats(f32)
    job = plan.constant(np.array([0, tiles, 0, outputs], np.int64))
    patches, products = (plan.temporary((1, tiles, form.points, n), f32) for n in (inputs, outputs))
    stages.patches(plan, job, patches)
    right = Panels(**vars(weights), tile=choose_tile(plan.target, terms, None), terms=terms)
    by_point = products.permuted([2, 1, 3]), patches.permuted([2, 1, 3])
    contract_into(plan, *by_point, right, Formula.identity(f32))
    stages.finish(plan, job, products)
