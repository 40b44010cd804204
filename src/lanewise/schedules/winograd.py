"""Winograd's convolution: m outputs of r taps along an axis from m + r - 1 products.

Patches and weights are evaluated at a few points, multiplied there, and interpolated back. The
products at each point are one matrix product over all patches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lanewise.core.dtypes import f32
from lanewise.lang import Formula, Target
from lanewise.schedules import winograd_kernels as kernels
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contract import contract_into
from lanewise.schedules.map import dense
from lanewise.schedules.operands import Operand, View
from lanewise.schedules.packing import Panels, choose_tile, pack_into
from lanewise.schedules.plan import Mover, Plan
from lanewise.schedules.terms import Floats
from lanewise.schedules.winograd_kernels import DEPTH, Form, Layer
from lanewise.schedules.winograd_matrices import transforms
from lanewise.schedules.work import estimate, task_count

_OUTPUTS = {1: 1, 3: 4, 5: 2}  # Of a tile, by the taps along that axis.
TAPS = tuple(_OUTPUTS)
"""The sizes that weights may have along each axis."""

_FEWEST_CHANNELS = 16
# A job transforms all its weights, which costs as much as multiplying three tiles by them.
# Beyond 32 tiles that matters no more, and their products crowd the caches.
_FEWEST_TILES, _MOST_TILES = 16, 32
_JOB_BYTES = 700 << 10  # Of its patches and products, for the second-level cache.
_FEWEST_JOBS = 4  # With fewer, sharing out the panels measured quicker.
_PRODUCTS_PER_NS = 100  # On one Zen 5 core.


def pays(target: Target, weights: View) -> bool:
    """Decided by the weights alone, so that a new image size packs nothing again."""
    is_wide = min(weights.shape[0], weights.shape[-1]) >= _FEWEST_CHANNELS
    is_square = weights.shape[1:-1] in ((3, 3), (5, 5))
    return not target.is_gpu and weights.dtype is f32 and is_square and is_wide


def convolve_into(
    plan: Plan,
    out: View,
    image: View,
    weights: View,
    before: tuple[int, ...],
    epilogue: Formula,
    extras: Sequence[Operand],
) -> None:
    down, across = (transforms(_OUTPUTS[taps], taps) for taps in weights.shape[1:3])
    form = Form(down, across, _panel_width(plan.target, weights))
    if image.strides[-1] != 1 or image.size == 0:
        image = dense(plan, image, image.shape)
    images, height, width, _ = out.shape
    grid = images, ceil_div(height, down.outputs), ceil_div(width, across.outputs)
    layer = Layer(image, _packed(plan, weights, form), image.shape[1:], before, grid)
    stages = _Stages(form, layer, out, epilogue, [x.broadcast(out.shape) for x in extras])
    (_run_on_gpu if plan.target.is_gpu else _run_on_cpu)(plan, stages)


def _panel_width(target: Target, weights: View) -> int:
    if target.is_gpu:
        return choose_tile(target, Floats(f32), None).columns
    lanes = target.lanes(f32)
    return lanes if weights.buffer.derived is not None and weights.shape[0] <= lanes else 2 * lanes


def _packed(plan: Plan, weights: View, form: Form) -> View:
    outputs, *_, inputs = weights.shape
    panels = ceil_div(outputs, form.width)

    def fill(plan: Plan, packed: View) -> None:
        pack_into(plan, packed, weights.permuted([3, 1, 2, 0]))

    shape = panels, inputs * form.taps, form.width
    packed = plan.derive(weights, "panels by channel", shape, f32, fill)
    return packed.windows(1, inputs, form.taps, form.taps, 1).permuted([0, 1, 3, 2])


@dataclass(frozen=True)
class _Stages:
    """Adds the launches of a layer. Each does a job: its first tile and column, and how many."""

    form: Form
    layer: Layer
    out: View
    epilogue: Formula
    extras: Sequence[Operand]

    def inside(self, moving: Mover) -> "_Stages":
        """The same, for use in the body of `Plan.repeat`."""
        views = self.layer.image, self.layer.panels, self.out
        image, panels, out = (moving(x, (0, 0)) for x in views)
        extras = [moving(x, (0, 0)) if isinstance(x, View) else x for x in self.extras]
        layer = self.layer._replace(image=image, panels=panels)
        return replace(self, layer=layer, out=out, extras=extras)

    def wide(self, plan: Plan, tiles: int, channels: int, block: int) -> View:
        shape = max(ceil_div(channels, block), 1), tiles, self.form.points, block
        return plan.temporary(shape, f32)

    def patches(self, plan: Plan, job: View, wide: View) -> None:
        tasks, share, ns = _shared(plan, wide)
        given = {"layer": self.layer, "wide": wide, "job": job, "share": share}
        plan.launch(kernels.transform_patches, self.form, tasks=tasks, ns=ns, **given)

    def multiply(self, plan: Plan, job: View, patches: View, products: View) -> None:
        ns = products.size * self.layer.size[-1] / _PRODUCTS_PER_NS
        given = {"layer": self.layer, "patches": patches, "products": products, "job": job}
        plan.launch(kernels.multiply, self.form, tasks=products.shape[0], ns=ns, **given)

    def finish(self, plan: Plan, job: View, wide: View) -> None:
        tasks, share, ns = _shared(plan, wide)
        given = {"layer": self.layer, "wide": wide, "job": job, "share": share}
        given |= {"out": self.out, "extras": self.extras, "size": self.out.shape[1:3]}
        kernel = kernels.transform_products
        plan.launch(kernel, self.form, self.epilogue, tasks=tasks, ns=ns, **given)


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
    form, tiles = stages.form, math.prod(stages.layer.grid)
    inputs, outputs = stages.layer.size[-1], stages.out.shape[-1]
    room = min(_JOB_BYTES // (form.points * (inputs + outputs) * f32.itemsize), _MOST_TILES)
    is_private = room >= _FEWEST_TILES and tiles >= _FEWEST_JOBS * _FEWEST_TILES
    blocks = max(ceil_div(tiles, room if is_private else _MOST_TILES), 1)
    if is_private:
        blocks = max(blocks + blocks % 2, _FEWEST_JOBS)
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
    form, panels, tiles = stages.form, stages.layer.panels, math.prod(stages.layer.grid)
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
