"""Winograd's 3x3 convolution, F(m x m, 3 x 3): (m + 2)**2 products for m * m outputs.

Patches and weights are evaluated at a few points, multiplied there, and interpolated back. The
products at each point are one matrix product over all patches.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import f32, f64
from lanewise.lang import Formula, Target, Value, loop, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contract import choose_tile, contract_into, pack_into, panel_shape
from lanewise.schedules.map import dense
from lanewise.schedules.operands import Operand, Ref, Source, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, task_count

Matrix = tuple[tuple[float, ...], ...]

_POINTS = {2: (0, 1, -1), 4: (0, 1, -1, 2, -2)}  # And infinity.
_FEWEST_CHANNELS = 16
# Transformed weights are four times as large for m = 4. In layers wider than this, which see small
# images, reading them costs more than the products saved.
_MOST_WEIGHTS_FOR_4 = 256 * 256


def suits(target: Target, weights: View) -> bool:
    """Decided by the weights alone, so that a new image size packs nothing again."""
    outputs, height, width, inputs = weights.shape
    is_wide = min(outputs, inputs) >= _FEWEST_CHANNELS
    return not target.is_gpu and weights.dtype is f32 and height == width == 3 and is_wide


@cache
def _matrices(m: int) -> tuple[Matrix, Matrix, Matrix]:
    """The transforms of a patch, of the weights and of the products (Toom-Cook's construction)."""
    points = _POINTS[m]
    others = [[q for q in points if q != p] for p in points]

    def powers(count: int) -> list[list[float]]:
        return [[p**i for i in range(count)] for p in points] + [[0] * (count - 1) + [1]]

    patch = [[*np.poly(roots)[::-1], 0] for roots in others] + [list(np.poly(points)[::-1])]
    scales = [math.prod(p - q for q in roots) for p, roots in zip(points, others)] + [1]
    weights = [[x / scale for x in row] for row, scale in zip(powers(3), scales)]
    patch_, weights_, products = (
        tuple(tuple(map(float, row)) for row in matrix)
        for matrix in (patch, weights, zip(*powers(m)))
    )
    return patch_, weights_, products


def convolve_into(
    plan: Plan,
    out: View,
    image: View,
    weights: View,
    before: tuple[int, ...],
    epilogue: Formula,
    extras: Sequence[Operand],
) -> None:
    outputs, inputs = weights.shape[0], weights.shape[-1]
    m = 4 if outputs * inputs <= _MOST_WEIGHTS_FOR_4 else 2
    points, grid = (
        (m + 2) ** 2,
        (out.shape[0], ceil_div(out.shape[1], m), ceil_div(out.shape[2], m)),
    )
    tile = choose_tile(plan.target, weights.permuted([3, 0]))

    def transform_weights(plan: Plan, panels: View) -> None:
        wide = plan.temporary((outputs, points, inputs), f32)
        _launch(plan, _transform_weights, m, wide, weights=weights)
        pack_into(plan, panels, wide.permuted([1, 2, 0]))

    shape = panel_shape(tile, [points], inputs, outputs)
    panels = plan.derive(weights, "winograd", shape, transform_weights)
    if image.strides[-1] != 1:
        image = dense(plan, image, image.shape)
    patches, products = (
        plan.temporary((math.prod(grid), points, n), f32) for n in (inputs, outputs)
    )
    _launch(
        plan,
        _transform_patches,
        m,
        patches,
        image=image,
        grid=grid,
        size=image.shape[1:3],
        before=before,
    )
    by_point = [view.permuted([1, 0, 2]) for view in (products, patches)]
    contract_into(plan, by_point[0], by_point[1], panels, tile, Formula.identity(f32))
    extras = [x.broadcast(out.shape) for x in extras]
    _launch(
        plan,
        _transform_products,
        m,
        products,
        epilogue,
        out=out,
        extras=extras,
        grid=grid,
        size=out.shape[1:3],
    )


def _launch(plan: Plan, kernel: Any, m: int, wide: View, *fixed: Any, **given: Any) -> None:
    """Launch a transform to or from `wide`, which has axes for tiles, points and channels."""
    ns, tiles = estimate(wide.size, [wide, wide], 8), wide.shape[0]
    share = ceil_div(tiles, task_count(ns))
    work = tiles, share, wide.shape[-1]
    plan.launch(
        kernel, m, *fixed, tasks=ceil_div(tiles, share), ns=ns, wide=wide, work=work, **given
    )


def _tiles(work: list[Value]) -> Iterator[Value]:
    tiles, share, _ = work
    return loop(lang.task() * share, lang.at_most((lang.task() + 1) * share, tiles))


def _apply(matrix: Matrix, vector: Sequence[Value]) -> list[Value]:
    results = []
    for row in matrix:
        # Starting from a coefficient of 1 saves a multiplication.
        (c, total), *rest = sorted(
            ((c, x) for c, x in zip(row, vector) if c), key=lambda t: t[0] != 1
        )
        total *= c
        for c, x in rest:
            total = lang.multiply_add(x, c, total)
        results.append(total)
    return results


def _apply_twice(matrix: Matrix, square: Sequence[Sequence[Value]]) -> list[list[Value]]:
    """matrix @ square @ matrix.T"""
    columns = [_apply(matrix, column) for column in zip(*square)]
    return [_apply(matrix, row) for row in zip(*columns)]


def _transform_weights(m: int, *, wide: Ref, work: list[Value], weights: Ref) -> None:
    lanes = lang.current_target().lanes(f64)
    for output in _tiles(work):
        for at, count in loops.vectors(work[-1], lanes):
            taps = [
                [
                    lang.convert(
                        lang.splat(weights.at(output, y, x).load(at, lanes, count), lanes), f64
                    )
                    for x in range(3)
                ]
                for y in range(3)
            ]
            for point, value in enumerate(chain(*_apply_twice(_matrices(m)[1], taps))):
                wide.at(output, point).store(at, lang.convert(value, f32), count)


def _transform_patches(
    m: int,
    *,
    wide: Ref,
    work: list[Value],
    image: Ref,
    grid: list[Value],
    size: list[Value],
    before: list[Value],
) -> None:
    lanes, side = lang.current_target().lanes(f32), m + 2
    matrix, halfway = _matrices(m)[0], lang.private(f32, side * side * lanes)
    for tile in _tiles(work):
        n, *corner = loops.unravel(tile, grid)
        top, left = (i * m - pad for i, pad in zip(corner, before))
        columns = [lang.clamp(left + x, 0, size[1] - 1) for x in range(side)]
        for at, count in loops.vectors(work[-1], lanes):
            for y in loop(side):
                pixels = [lang.splat(lang.constant(0, f32), lanes)] * side
                row = [lang.Variable(pixel) for pixel in pixels]
                with when((top + y >= 0) & (top + y < size[0])):
                    for x, column in enumerate(columns):
                        pixel = image.at(n, top + y, column).load(at, lanes, count)
                        row[x].value = lang.select(column == left + x, pixel, 0)
                for x, value in enumerate(_apply(matrix, [pixel.value for pixel in row])):
                    (halfway + (x * side + y) * lanes).store(value)
            for j in loop(side):
                values = [(halfway + (j * side + i) * lanes).load(lanes) for i in range(side)]
                for i, value in enumerate(_apply(matrix, values)):
                    wide.at(tile, i * side + j).store(at, value, count)


def _transform_products(
    m: int,
    epilogue: Formula,
    *,
    wide: Ref,
    work: list[Value],
    out: Ref,
    extras: list[Source],
    grid: list[Value],
    size: list[Value],
) -> None:
    lanes, side = lang.current_target().lanes(f32), m + 2
    matrix, halfway = _matrices(m)[2], lang.private(f32, m * side * lanes)
    for tile in _tiles(work):
        n, *corner = loops.unravel(tile, grid)
        top, left = (i * m for i in corner)
        for at, count in loops.vectors(work[-1], lanes):
            for j in loop(side):
                column = [wide.at(tile, i * side + j).load(at, lanes, count) for i in range(side)]
                for i, value in enumerate(_apply(matrix, column)):
                    (halfway + (i * side + j) * lanes).store(value)
            for y in loop(lang.at_most(size[0] - top, m)):
                row = [(halfway + (y * side + x) * lanes).load(lanes) for x in range(side)]
                for x, value in enumerate(_apply(matrix, row)):
                    with when(left + x < size[1]):
                        pixel = n, top + y, left + x
                        loaded = [extra.at(*pixel).load(at, lanes, count) for extra in extras]
                        out.at(*pixel).store(at, lang.splat(epilogue(value, *loaded), lanes), count)
