"""Winograd's convolution: m outputs of r taps along an axis from m + r - 1 products.

Patches and weights are evaluated at a few points, multiplied there, and interpolated back. The
products at each point are one matrix product over all patches.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lanewise.core.dtypes import f32
from lanewise.core.shapes import Shape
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
from lanewise.schedules.winograd.kernels import DEPTH, Form, Layer
from lanewise.schedules.winograd.matrices import transforms
from lanewise.schedules.work import estimate, task_count

TAPS = (1, 3, 5)
"""The sizes that weights may have along each axis, with a stride of 1."""

TILE_ROWS = 4
_OUTPUTS = {1: 1} | dict.fromkeys((3, 4, 5), TILE_ROWS)  # Of a tile, by the taps along that axis.
# 3x3 taps get tiles of 4x7, which take 14% fewer products than 4x4 and err by 3e-6, not 1e-6. Wider
# layers than this see small images, where the weights' larger transform would outweigh that.
_LONG_TILE, _MOST_CHANNELS_FOR_LONG = 7, 256
_FEWEST_CHANNELS = 16
# With a stride of 2, 3x3 taps save less than half of the products. That does not repay the
# transforms of fewer channels, nor of the weights of more, on Zen 5.
_STRIDED_CHANNELS = range(64, _MOST_CHANNELS_FOR_LONG + 1)
_FEWEST_FOLDED_PRODUCTS = 100  # For each output. Its transforms take as long as about 35.
# A job transforms all its weights, which costs as much as multiplying three tiles by them.
# Beyond 32 tiles that matters no more, and their products crowd the caches.
_WEIGHT_TILES, _FEWEST_TILES, _MOST_TILES = 3, 12, 32
_FEW_PANELS = 4
# As long as so many products: making a value of a patch, fetching one from another core, a launch.
_PATCH_PRODUCTS, _FETCH_PRODUCTS, _LAUNCH_PRODUCTS = 12, 8, 100_000
# Of a task's patches and products, for the second-level cache. A band has other uses for most.
_TASK_BYTES, _BAND_TASK_BYTES = 800 << 10, 350 << 10
# On an H100 or H200, as long as so many products: a group's pass over one point of a tile, and a
# unit's wait for two launches. Fetching the weights takes as long as multiplying so many tiles.
_GPU_PASS_PRODUCTS, _GPU_LAUNCH_PRODUCTS, _GPU_WEIGHT_TILES = 18_000, 2_000_000, 32
_PRODUCTS_PER_NS = 100  # On one Zen 5 core.


class Algorithm(NamedTuple):
    algorithm: str
    tile: tuple[int, int]
    """The outputs of one."""


def applies(target: Target, weights: View, stride: tuple[int, ...]) -> bool:
    taps = weights.shape[1:-1]
    if len(taps) != 2 or taps[0] != taps[1] or weights.size == 0:
        return False
    if stride == (1, 1):
        return taps[0] in (3, 5)
    return stride == (2, 2) and taps[0] in (3, 5, 6, 7, 8) and not target.is_gpu


def pays(target: Target, weights: View, stride: tuple[int, ...], result: Shape) -> bool:
    """On a CPU the weights alone decide, so that a new image size packs nothing again."""
    outputs, taps, _, inputs = weights.shape
    if target.is_gpu:
        return weights.buffer.derived is not None and _pays_on_gpu(target, weights, result)
    if stride == (1, 1):
        return min(inputs, outputs) >= _FEWEST_CHANNELS
    if taps == 3:
        return inputs in _STRIDED_CHANNELS and outputs in _STRIDED_CHANNELS
    return taps * taps * inputs >= _FEWEST_FOLDED_PRODUCTS and outputs >= _FEWEST_CHANNELS


def _pays_on_gpu(target: Target, weights: View, result: Shape) -> bool:
    """Only a large layer repays two more launches. A group transforms each tile's channels."""
    (outputs, taps, _, inputs), (images, height, width, _) = weights.shape, result
    tiles = images * ceil_div(height, TILE_ROWS) * ceil_div(width, TILE_ROWS)
    points = (TILE_ROWS + taps - 1) ** 2
    products = max(tiles, _GPU_WEIGHT_TILES) * points * inputs * outputs
    passes = tiles * points * sum(ceil_div(n, target.group_size) for n in (inputs, outputs))
    cost = products + passes * _GPU_PASS_PRODUCTS + target.units * _GPU_LAUNCH_PRODUCTS
    return bool(cost < images * height * width * weights.size)


def algorithms(target: Target, weights: View, stride: int) -> list[Algorithm]:
    """The best comes first."""
    outputs, *taps, inputs = weights.shape
    if _is_folded(taps, stride):
        taps, inputs = [ceil_div(n, 2) for n in taps], 4 * inputs
    tiles = [(_OUTPUTS[taps[0]], _OUTPUTS[taps[1]])]
    if taps == [3, 3] and not target.is_gpu:
        is_wide = max(inputs, outputs) > _MOST_CHANNELS_FOR_LONG
        tiles.insert(is_wide, (TILE_ROWS, _LONG_TILE))
    return [Algorithm("winograd", tile) for tile in tiles]


def _is_folded(taps: Sequence[int], stride: int) -> bool:
    return stride == 2 and taps[0] > 3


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
    layer = given = Layer(
        image, _packed(plan, weights, width), image.shape[1:], before, taps, stride
    )
    if _is_folded(taps, stride):
        layer = _without_stride(plan, given, weights, out)
    down, across = map(transforms, algorithm.tile, layer.taps, (layer.stride,) * 2)
    form = Form(down, across, width)
    extras = [x.broadcast(out.shape) for x in extras]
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
            tasks=1,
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
    """A job has a block of tiles and a panel. Its products stay in its thread's own memory.

    If a block's patches fit there too, a task makes them and does several of the block's jobs.
    Otherwise all patches are transformed beforehand, and a task has one job.
    """
    form, tiles = stages.form, math.prod(stages.grid)
    inputs, outputs = stages.layer.size[-1], stages.out.shape[-1]
    layer = f"{spelled(stages.grid)} tiles of {form.points} points, {inputs} to {outputs} channels"
    others = _other_task_sizes(stages, plan.threads)
    height, panels, is_private = plan.choose_split(
        f"split of winograd {layer}", _task_size(plan, stages), others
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
        inside, own = (
            stages.inside(moving),
            moving(table, (table.strides[0], panels * table.strides[1])),
        )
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


class _TaskSize(NamedTuple):
    """No tile's result depends on this."""

    tiles: int
    panels: int
    transforms: bool
    """Whether it makes its own patches."""


def _task_size(plan: Plan, stages: _Stages) -> _TaskSize:
    """Patches that cross from one core to another can cost more than making them twice, so there
    are only as many tasks for a block as the threads need.
    """
    tiles = math.prod(stages.grid)
    panels, budget, threads = stages.layer.panels.shape[0], _BAND_TASK_BYTES, 1
    if not plan.is_band:
        budget, threads = _TASK_BYTES, max(plan.threads, 2)
    room = _room(stages, budget)

    if threads > 2 and tiles < 2 * threads * max(room, 1):
        return min(_ways_to_share(stages, threads, room))[1]

    def count(height: int) -> int:
        """The blocks of at most so many tiles: as many for each thread, if none gets too few."""
        blocks: int = ceil_div(tiles, height)
        even: int = ceil_div(blocks, threads) * threads
        return even if tiles >= even * _FEWEST_TILES or blocks > threads else blocks

    # Patches that few panels use are not worth a trip through memory, even for larger blocks.
    enough = _FEWEST_TILES if panels <= _FEW_PANELS else _MOST_TILES // 2
    is_private = room >= min(ceil_div(tiles, count(_MOST_TILES)), enough)
    blocks = count(room if is_private else _MOST_TILES)
    parts = 1 if blocks >= 4 * threads else min(threads // math.gcd(blocks, threads), panels)
    widest = max(n for n in range(1, panels // parts + 1) if panels % n == 0)
    return _TaskSize(ceil_div(tiles, blocks), widest if is_private else 1, is_private)


def _room(stages: _Stages, budget: int) -> int:
    """The tiles whose patches and products fit in so many bytes."""
    values = stages.form.points * (stages.layer.size[-1] + stages.form.width)
    return min(int(budget // (values * f32.itemsize)), _MOST_TILES)


def _other_task_sizes(stages: _Stages, threads: int) -> Iterator[_TaskSize]:
    tiles, ways = (
        math.prod(stages.grid),
        _ways_to_share(stages, threads, _room(stages, _TASK_BYTES)),
    )
    for _, size in sorted(ways):
        is_even = size.tiles == ceil_div(tiles, ceil_div(tiles, size.tiles))
        if is_even and (
            size.tiles <= _FEWEST_TILES or size.tiles % 4 == 0 or tiles < 8 * size.tiles
        ):
            yield size


def _ways_to_share(stages: _Stages, threads: int, room: int) -> Iterator[tuple[float, _TaskSize]]:
    """Task sizes for few tiles and many threads, each after the time of the busiest thread.

    That is counted in products, for each point and input channel.
    """
    form, tiles, panels = stages.form, math.prod(stages.grid), stages.layer.panels.shape[0]
    launch = _LAUNCH_PRODUCTS / max(stages.layer.size[-1] * form.points, 1)
    beforehand = ceil_div(tiles, threads) * _PATCH_PRODUCTS + launch
    for height in range(1, min(tiles, _MOST_TILES) + 1):
        blocks, job = ceil_div(tiles, height), (height + _WEIGHT_TILES) * form.width
        each = ceil_div(blocks * panels, threads)
        yield beforehand + each * (job + height * _FETCH_PRODUCTS), _TaskSize(height, 1, False)
        for wide in (n for n in range(1, panels + 1) if panels % n == 0 and height <= room):
            each = ceil_div(blocks * panels // wide, threads)
            yield each * (wide * job + height * _PATCH_PRODUCTS), _TaskSize(height, wide, True)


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
