"""Winograd's convolution: m outputs of r taps along an axis from m + r - 1 products.

Patches and weights are evaluated at a few points, multiplied there, and interpolated back. The
products at each point are one matrix product over all patches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lanewise.core.dtypes import f32
from lanewise.lang import Formula, Target
from lanewise.schedules import winograd_kernels as kernels
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contract import contract_into
from lanewise.schedules.map import copy, dense
from lanewise.schedules.operands import Operand, Scalar, View
from lanewise.schedules.packing import Panels, choose_tile, pack_into
from lanewise.schedules.pad import pad_into
from lanewise.schedules.plan import Mover, Plan
from lanewise.schedules.terms import Floats
from lanewise.schedules.winograd_kernels import DEPTH, Form, Layer
from lanewise.schedules.winograd_matrices import transforms
from lanewise.schedules.work import estimate, task_count

TAPS = (1, 3, 5)
"""The sizes that weights may have along each axis, with a stride of 1."""

_OUTPUTS = {1: 1, 3: 4, 4: 4, 5: 2}  # Of a tile, by the taps along that axis.
_FEWEST_CHANNELS = 16
# With a stride of 2, 3x3 taps take 81 products for 144. On Zen 5 that does not repay the transforms
# of fewer channels, nor the part-filled tiles of the small images that wider layers see.
_STRIDED_CHANNELS = range(64, 129)
_FEWEST_FOLDED_PRODUCTS = 100  # For each output. Its transforms take as long as about 35.
# A job transforms all its weights, which costs as much as multiplying three tiles by them.
# Beyond 32 tiles that matters no more, and their products crowd the caches.
_FEWEST_TILES, _MOST_TILES = 16, 32
# Of a job's patches and products, for the second-level cache. A band has other uses for half of it.
_JOB_BYTES, _BAND_JOB_BYTES = 700 << 10, 350 << 10
_FEWEST_JOBS = 4  # With fewer, sharing out the panels measured quicker.
_PRODUCTS_PER_NS = 100  # On one Zen 5 core.


def pays(target: Target, weights: View, stride: tuple[int, ...]) -> bool:
    """Decided by the weights alone, so that a new image size packs nothing again."""
    outputs, *taps, inputs = weights.shape
    if target.is_gpu or weights.dtype is not f32 or len(taps) != 2 or taps[0] != taps[1]:
        return False
    if stride == (1, 1):
        return taps[0] in (3, 5) and min(inputs, outputs) >= _FEWEST_CHANNELS
    if stride == (2, 2) and taps[0] == 3:
        return inputs in _STRIDED_CHANNELS and outputs in _STRIDED_CHANNELS
    is_deep = math.prod(taps) * inputs >= _FEWEST_FOLDED_PRODUCTS
    return stride == (2, 2) and 5 <= taps[0] <= 8 and is_deep and outputs >= _FEWEST_CHANNELS


def convolve_into(
    plan: Plan,
    out: View,
    image: View,
    weights: View,
    stride: int,
    before: tuple[int, ...],
    epilogue: Formula,
    extras: Sequence[Operand],
) -> None:
    if image.strides[-1] != 1 or image.size == 0:
        image = dense(plan, image, image.shape)
    width, taps = _panel_width(plan.target, weights), weights.shape[1:3]
    layer = given = Layer(
        image, _packed(plan, weights, width), image.shape[1:], before, taps, stride
    )
    if stride == 2 and taps[0] > 3:
        layer = _without_stride(plan, given, weights, out)
    down, across = (transforms(_OUTPUTS[n], n, layer.stride) for n in layer.taps)
    form, extras = Form(down, across, width), [x.broadcast(out.shape) for x in extras]
    stages = _Stages(form, layer, given, out, epilogue, extras)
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


@dataclass(frozen=True)
class _Stages:
    """Adds the launches of a layer. Each does a job: its first tile and column, and how many."""

    form: Form
    layer: Layer
    given: Layer
    """The layer as it came, by which a tile that is not finite is computed again."""
    out: View
    epilogue: Formula
    extras: Sequence[Operand]

    @property
    def grid(self) -> tuple[int, int, int]:
        """Images, and the rows and columns of tiles in each."""
        (images, height, width, _), (down, across, _) = self.out.shape, self.form
        return images, ceil_div(height, down.outputs), ceil_div(width, across.outputs)

    def inside(self, moving: Mover) -> "_Stages":
        """The same, for use in the body of `Plan.repeat`."""

        def fixed(x: Any) -> Any:
            return moving(x, (0, 0)) if isinstance(x, View) else x

        layer, given = (Layer(*map(fixed, x)) for x in (self.layer, self.given))
        extras = list(map(fixed, self.extras))
        return replace(self, layer=layer, given=given, out=fixed(self.out), extras=extras)

    def wide(self, plan: Plan, tiles: int, channels: int, block: int) -> View:
        shape = max(ceil_div(channels, block), 1), tiles, self.form.points, block
        return plan.temporary(shape, f32)

    def patches(self, plan: Plan, job: View, wide: View) -> None:
        tasks, share, ns = _shared(plan, wide)
        passed = {"layer": self.layer, "grid": self.grid, "wide": wide, "job": job, "share": share}
        plan.launch(kernels.transform_patches, self.form, tasks=tasks, ns=ns, **passed)

    def multiply(self, plan: Plan, job: View, patches: View, products: View) -> None:
        channels = self.layer.size[-1]
        plan.launch(
            kernels.multiply,
            self.form,
            tasks=products.shape[0],
            ns=products.size * channels / _PRODUCTS_PER_NS,
            panels=self.layer.panels,
            channels=channels,
            patches=patches,
            products=products,
            job=job,
        )

    def finish(self, plan: Plan, job: View, wide: View) -> None:
        tasks, share, ns = _shared(plan, wide)
        passed = {"layer": self.given, "grid": self.grid, "wide": wide, "job": job, "share": share}
        passed |= {"out": self.out, "extras": self.extras, "size": self.out.shape[1:3]}
        kernel = kernels.transform_products
        plan.launch(kernel, self.form, self.epilogue, tasks=tasks, ns=ns, **passed)


def _shared(plan: Plan, wide: View) -> tuple[int, int, float]:
    """The tasks of a transform, the tiles of each, and their time."""
    ns, tiles = estimate(wide.size, [wide, wide], 8), wide.shape[1]
    share = 1 if plan.target.is_gpu else max(ceil_div(tiles, task_count(ns)), 1)
    return ceil_div(tiles, share), share, ns


def _run_on_cpu(plan: Plan, stages: _Stages) -> None:
    """Each job is a task, whose products stay in its thread's own memory.

    If there are tiles enough, a job has all the columns, and its patches stay there too.
    Otherwise it has one panel, and all patches are transformed beforehand.
    """
    form, tiles = stages.form, math.prod(stages.grid)
    inputs, outputs = stages.layer.size[-1], stages.out.shape[-1]
    budget, fewest = (_BAND_JOB_BYTES, 1) if plan.is_band else (_JOB_BYTES, _FEWEST_JOBS)
    room = min(budget // (form.points * (inputs + outputs) * f32.itemsize), _MOST_TILES)
    is_private = room >= _FEWEST_TILES and tiles >= fewest * _FEWEST_TILES
    blocks = ceil_div(tiles, room if is_private else _MOST_TILES)
    if is_private and not plan.is_band:
        blocks = max(blocks + blocks % 2, fewest)
    most, columns = ceil_div(tiles, blocks), outputs if is_private else form.width
    jobs = [
        [
            (top, min(tiles - top, most), at, min(outputs - at, columns))
            for at in range(0, outputs, columns)
        ]
        for top in range(0, tiles, most)
    ]
    table = plan.constant(np.array(jobs, np.int64))
    if not is_private:
        everything = stages.wide(plan, tiles, inputs, DEPTH)
        stages.patches(plan, plan.constant(np.array([0, tiles, 0, 0], np.int64)), everything)

    def body(plan: Plan, moving: Mover) -> None:
        inside = stages.inside(moving)
        job = moving(table, table.strides[:2]).permuted([2])
        if is_private:
            patches = inside.wide(plan, most, inputs, DEPTH)
            inside.patches(plan, job, patches)
        else:
            patches = moving(everything, (most * everything.strides[1], 0))
        products = inside.wide(plan, most, columns, form.width)
        inside.multiply(plan, job, patches, products)
        inside.finish(plan, job, products)

    if not plan.repeat([(table.shape[:2], body)]):
        for index in np.ndindex(table.shape[:2]):
            body(plan, partial(_moved, index))


def _moved(index: Sequence[int], view: View, steps: Sequence[int]) -> View:
    return view.restrided(view.shape, view.strides, sum(i * n for i, n in zip(index, steps)))


def _run_on_gpu(plan: Plan, stages: _Stages) -> None:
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
