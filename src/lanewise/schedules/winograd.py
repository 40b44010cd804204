"""Winograd's convolution: m outputs of r taps along an axis from m + r - 1 products.

Patches and weights are evaluated at a few points, multiplied there, and interpolated back. The
products at each point are one matrix product over all patches.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.core.dtypes import f32
from lanewise.lang import Formula, Target
from lanewise.schedules import winograd_kernels as kernels
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contract import contract_into
from lanewise.schedules.map import dense
from lanewise.schedules.operands import Operand, View
from lanewise.schedules.packing import Panels, choose_tile, pack_into, panel_shape
from lanewise.schedules.plan import Plan
from lanewise.schedules.terms import Floats
from lanewise.schedules.work import estimate, task_count

TAPS = (1, 3, 5)
"""The sizes that weights may have along each axis."""

_FEWEST_CHANNELS = 16
# For m = 4, transformed 3x3 weights are four times as large. In layers wider than this, which see
# small images, reading them costs more than the products saved.
_MOST_WEIGHTS_FOR_4 = 256 * 256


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
    outputs, *taps, inputs = weights.shape
    sizes = {1: 1, 3: 4 if outputs * inputs <= _MOST_WEIGHTS_FOR_4 else 2, 5: 2}
    down, across = (kernels.transforms(sizes[r], r) for r in taps)
    points, terms = down.points * across.points, Floats(f32)
    grid = (
        out.shape[0],
        ceil_div(out.shape[1], down.outputs),
        ceil_div(out.shape[2], across.outputs),
    )
    is_constant = weights.buffer.derived is not None
    tile = choose_tile(plan.target, terms, outputs if is_constant else None)

    def launch(
        plan: Plan, kernel: Callable[..., None], wide: View, *fixed: Any, **given: Any
    ) -> None:
        """Transform to or from `wide`, which has axes for tiles, points and channels."""
        ns, tiles = estimate(wide.size, [wide, wide], 8), wide.shape[0]
        share = 1 if plan.target.is_gpu else max(ceil_div(tiles, task_count(ns)), 1)
        given |= {"wide": wide, "work": (tiles, share, wide.shape[-1])}
        plan.launch(kernel, down, across, *fixed, tasks=ceil_div(tiles, share), ns=ns, **given)

    def transform_weights(plan: Plan, panels: View) -> None:
        wide = plan.temporary((outputs, points, inputs), f32)
        launch(plan, kernels.transform_weights, wide, weights=weights)
        pack_into(plan, panels, wide.permuted([1, 2, 0]))

    shape = panel_shape(tile, [points], inputs, outputs)
    packed = plan.derive(weights, "winograd", shape, f32, transform_weights)
    if image.strides[-1] != 1 or image.size == 0:
        image = dense(plan, image, image.shape)
    patches = plan.temporary((math.prod(grid), points, inputs), f32)
    products = plan.temporary((math.prod(grid), points, outputs), f32)
    launch(
        plan,
        kernels.transform_patches,
        patches,
        image=image,
        grid=grid,
        size=image.shape[1:3],
        before=before,
    )
    panels = Panels(**vars(packed), tile=tile, terms=terms)
    by_point = products.permuted([1, 0, 2]), patches.permuted([1, 0, 2])
    contract_into(plan, *by_point, panels, Formula.identity(f32))
    extras = [x.broadcast(out.shape) for x in extras]
    launch(
        plan,
        kernels.transform_products,
        products,
        epilogue,
        out=out,
        extras=extras,
        grid=grid,
        size=out.shape[1:3],
        layer=(image, weights, image.shape[1:], before),
    )
