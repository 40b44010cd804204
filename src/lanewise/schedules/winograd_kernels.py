"""The transforms of Winograd's convolution: their matrices, and the kernels that apply them."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import f32, f64
from lanewise.lang import Formula, Value, loop, when
from lanewise.schedules import loops
from lanewise.schedules.operands import Ref, Source

_POINTS = (0, 1, -1, 2, -2)  # And infinity. More would cost too much accuracy in float32.

Matrix = tuple[tuple[float, ...], ...]


class Transforms(NamedTuple):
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
def transforms(outputs: int, taps: int) -> Transforms:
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
    return Transforms(*(tuple(tuple(map(float, row)) for row in matrix) for matrix in matrices))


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


def transform_weights(
    down: Transforms, across: Transforms, *, weights: Ref, wide: Ref, work: list[Value]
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


def transform_patches(
    down: Transforms,
    across: Transforms,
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


def transform_products(
    down: Transforms,
    across: Transforms,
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
