"""Winograd's convolution: m outputs of r taps along an axis from m + r - 1 products.

Patches and weights are evaluated at a few points, multiplied there, and interpolated back. The
products at each point are one matrix product over all patches.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import f32, f64
from lanewise.lang import Formula, Target, Value, loop, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contract import contract_into
from lanewise.schedules.map import dense
from lanewise.schedules.operands import Operand, Ref, Source, View
from lanewise.schedules.packing import Panels, choose_tile, pack_into, panel_shape
from lanewise.schedules.plan import Plan
from lanewise.schedules.terms import Floats
from lanewise.schedules.work import estimate, task_count

TAPS = (1, 3, 5)
"""The sizes that weights may have along each axis."""

_POINTS = (0, 1, -1, 2, -2)  # And infinity. More would cost too much accuracy in float32.
_FEWEST_CHANNELS = 16
# For m = 4, transformed 3x3 weights are four times as large. In layers wider than this, which see
# small images, reading them costs more than the products saved.
_MOST_WEIGHTS_FOR_4 = 256 * 256

Matrix = tuple[tuple[float, ...], ...]


class _Transforms(NamedTuple):
    """The matrices for one axis."""

    patch: Matrix
    weights: Matrix
    products: Matrix

    @property
    def points(self) -> int:
        return len(self.patch)

    @property
    def outputs(self) -> int:
        return len(self.products)


@cache
def _transforms(outputs: int, taps: int) -> _Transforms:
    """Toom and Cook's construction."""
    points = _POINTS[: outputs + taps - 2]
    others = [[q for q in points if q != p] for p in points]

    def powers(count: int) -> list[list[float]]:
        return [[p**i for i in range(count)] for p in points] + [[0] * (count - 1) + [1]]

    patch = [[*np.poly(roots)[::-1], 0] for roots in others] + [
        np.atleast_1d(np.poly(points))[::-1]
    ]
    scales = [math.prod(p - q for q in roots) for p, roots in zip(points, others)] + [1]
    weights = [[x / scale for x in row] for row, scale in zip(powers(taps), scales)]
    matrices: Any = patch, weights, zip(*powers(outputs))
    return _Transforms(*(tuple(tuple(map(float, row)) for row in matrix) for matrix in matrices))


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
    down, across = (_transforms(sizes[r], r) for r in taps)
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
        launch(plan, _transform_weights, wide, weights=weights)
        pack_into(plan, panels, wide.permuted([1, 2, 0]))

    shape = panel_shape(tile, [points], inputs, outputs)
    packed = plan.derive(weights, "winograd", shape, f32, transform_weights)
    if image.strides[-1] != 1 or image.size == 0:
        image = dense(plan, image, image.shape)
    patches = plan.temporary((math.prod(grid), points, inputs), f32)
    products = plan.temporary((math.prod(grid), points, outputs), f32)
    launch(
        plan,
        _transform_patches,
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
        _transform_products,
        products,
        epilogue,
        out=out,
        extras=extras,
        grid=grid,
        size=out.shape[1:3],
        layer=(image, weights, image.shape[1:], before),
    )


def _tiles(work: list[Value]) -> Iterator[Value]:
    tiles, share, _ = work
    return loop(lang.task() * share, lang.at_most((lang.task() + 1) * share, tiles))


def _channels(work: list[Value], lanes: int) -> Iterator[tuple[Value, Value | None]]:
    """Loop over the channels: by vectors on a CPU, and shared among the items of a GPU's group."""
    target = lang.current_target()
    if target.is_gpu:
        return ((at, None) for at in loop(lang.item(), work[-1], target.group_size))
    return loops.vectors(work[-1], lanes)


def _apply(matrix: Matrix, vector: Sequence[Value]) -> list[Value]:
    results = []
    for row in matrix:
        terms = [(c, x) for c, x in zip(row, vector) if c]
        terms.sort(key=lambda term: term[0] != 1)  # Starting from a 1 saves a multiplication.
        total = terms[0][1] * terms[0][0]
        for c, x in terms[1:]:
            total = lang.multiply_add(x, c, total)
        results.append(total)
    return results


def _transform_weights(
    down: _Transforms, across: _Transforms, *, weights: Ref, wide: Ref, work: list[Value]
) -> None:
    precise = f32 if lang.current_target().is_gpu else f64  # Not every GPU has float64.
    lanes = lang.current_target().lanes(precise)
    for output in _tiles(work):
        for at, count in _channels(work, lanes):
            rows = []
            for y in range(len(down.weights[0])):
                taps = (
                    weights.at(output, y, x).load(at, lanes, count)
                    for x in range(len(across.weights[0]))
                )
                rows.append(_apply(across.weights, [lang.convert(tap, precise) for tap in taps]))
            for x, column in enumerate(zip(*rows)):
                for y, value in enumerate(_apply(down.weights, column)):
                    result = lang.splat(lang.convert(value, f32), lanes)
                    wide.at(output, y * across.points + x).store(at, result, count)


def _transform_patches(
    down: _Transforms,
    across: _Transforms,
    *,
    image: Ref,
    grid: list[Value],
    size: list[Value],
    before: list[Value],
    wide: Ref,
    work: list[Value],
) -> None:
    lanes = lang.current_target().lanes(f32)
    halfway = Ref(
        lang.private(f32, down.points * across.points * lanes), [across.points * lanes, lanes]
    )
    for tile in _tiles(work):
        n, row, column = loops.unravel(tile, grid)
        top, left = row * down.outputs - before[0], column * across.outputs - before[1]
        columns = [lang.clamp(left + x, 0, size[1] - 1) for x in range(across.points)]
        for at, count in _channels(work, lanes):
            for y in loop(down.points):
                pixels = [lang.Variable(lang.constant(0, f32), lanes) for _ in columns]
                with when((top + y >= 0) & (top + y < size[0]) & (size[1] > 0)):
                    for x, nearest in enumerate(columns):
                        pixel = image.at(n, top + y, nearest).load(at, lanes, count)
                        pixels[x].value = lang.select(nearest == left + x, pixel, 0)
                for x, value in enumerate(_apply(across.patch, [p.value for p in pixels])):
                    halfway.at(y, x).pointer.store(value)
            for j in loop(across.points):
                values = [halfway.at(i, j).pointer.load(lanes) for i in range(down.points)]
                for i, value in enumerate(_apply(down.patch, values)):
                    wide.at(tile, i * across.points + j).store(at, value, count)


def _transform_products(
    down: _Transforms,
    across: _Transforms,
    epilogue: Formula,
    *,
    out: Ref,
    extras: list[Source],
    grid: list[Value],
    size: list[Value],
    layer: list[Any],
    wide: Ref,
    work: list[Value],
) -> None:
    lanes = lang.current_target().lanes(f32)
    halfway = Ref(
        lang.private(f32, down.outputs * across.points * lanes), [across.points * lanes, lanes]
    )
    for tile in _tiles(work):
        n, row, column = loops.unravel(tile, grid)
        top, left = row * down.outputs, column * across.outputs
        height, width = lang.at_most(size[0] - top, down.outputs), size[1] - left
        for at, count in _channels(work, lanes):
            finish = partial(_finish, epilogue, out, extras, at, count)
            probe = lang.Variable(lang.constant(0, f32), lanes)  # Every product has a part in it.
            for j in loop(across.points):
                places = (wide.at(tile, i * across.points + j) for i in range(down.points))
                values = _apply(down.products, [p.load(at, lanes, count) for p in places])
                probe.value += values[0] + values[-1]
                for i, value in enumerate(values):
                    halfway.at(i, j).pointer.store(value)
            is_finite = lang.first_true(lang.is_nan(probe.value - probe.value)) == lanes
            with when(is_finite):
                for y in loop(height):
                    values = [halfway.at(y, x).pointer.load(lanes) for x in range(across.points)]
                    for x, value in enumerate(_apply(across.products, values)):
                        with when(width > x):
                            finish(value, (n, top + y, left + x))
            # The transforms would spread an infinity or a NaN over the whole tile, as NaN.
            with when(~is_finite):
                taps = len(down.weights[0]), len(across.weights[0])
                for y in loop(height):
                    for j in loop(lang.at_most(width, across.outputs)):
                        pixel = n, top + y, left + j
                        finish(_direct_sum(layer, taps, pixel, at, lanes, count), pixel)


def _finish(
    epilogue: Formula,
    out: Ref,
    extras: list[Source],
    at: Value,
    count: Value | None,
    sums: Value,
    pixel: Sequence[Value],
) -> None:
    loaded = [extra.at(*pixel).load(at, sums.lanes, count) for extra in extras]
    out.at(*pixel).store(at, lang.splat(epilogue(sums, *loaded), sums.lanes), count)


def _direct_sum(
    layer: list[Any],
    taps: tuple[int, int],
    pixel: Sequence[Value],
    first: Value,
    lanes: int,
    count: Value | None,
) -> Value:
    """A vector of one pixel's sums by their definition. It is slow, and it is rare."""
    (image, weights, (height, width, channels), before), (n, row, column) = layer, pixel
    sums = lang.private(f32, lanes)
    sums.store(lang.splat(lang.constant(0, f32), lanes))
    for lane in loop(lanes if count is None else count):
        total = lang.Variable(lang.constant(0, f32), lanes)
        for tap in loop(taps[0] * taps[1]):
            i, j = loops.unravel(tap, taps)
            y, x = row + i - before[0], column + j - before[1]
            for at, some in loops.vectors(channels, lanes):
                values = lang.Variable(lang.constant(0, f32), lanes)
                with when((y >= 0) & (y < height) & (x >= 0) & (x < width)):
                    values.value = image.at(n, y, x).load(at, lanes, some)
                total.value += values.value * weights.at(first + lane, i, j).load(at, lanes, some)
        sums[lane] = lang.fold_lanes(lambda a, b: [a[0] + b[0]], [total.value])[0]
    return sums.load(lanes)
