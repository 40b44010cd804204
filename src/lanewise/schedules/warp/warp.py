"""Warp: each output pixel samples an image at a position that a matrix or two maps give.

It works in tiles, whose sources stay in cache at any angle. A work-item of a GPU has one pixel of a
tile, or four if the image is large.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32
from lanewise.lang import Value, at_most
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.gpu import wide
from lanewise.schedules.gpu.places import LARGE
from lanewise.schedules.map import reshaped, with_packed_pixels
from lanewise.schedules.operands import Ref, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.warp.geometry import Geometry
from lanewise.schedules.warp.kernels import Warp, write_pixel
from lanewise.schedules.warp.notes import TILE_COLUMNS, TILE_ROWS, Tile
from lanewise.schedules.warp.sampling import Sampling
from lanewise.schedules.warp.tiles import write_tile
from lanewise.schedules.work import estimate, outgrows_cache

_LARGE_BYTES = 10 << 20
_GPU_LANES, _GPU_COLUMNS = 4, 32


def warp(
    plan: Plan,
    results: list[View],
    operands: Sequence[Any],
    how: Sampling,
    geometry: Callable[..., Geometry],
    shape: Any,
) -> None:
    """Fill a result of `shape` from an NHWC image, a border's value and a geometry's arrays."""
    out, (image, value, *places) = reshaped(plan, results[0], shape), operands
    if not how.is_bilinear:
        out, image, value = out.bits, image.bits, value.bits
    image = with_packed_pixels(plan, image)
    batch, height, width, channels = shape
    rows, columns = image.shape[1:3]
    lanes = _gpu_lanes(out) if plan.target.is_gpu else 1
    tile = _gpu_tile(plan.target, lanes) if plan.target.is_gpu else _tile_size(how, height, width)
    grid = batch, ceil_div(height, tile[0]), ceil_div(width, tile[1])
    ns = estimate(batch * height * width, [out, image], 10 * how.side * (2 + channels))
    # Vectors need whole loads of taps, whole stores, and offsets that fit 32 bits.
    is_wide = columns >= how.side and width >= plan.target.lanes(f32)
    plan.launch(
        _warp,
        how,
        geometry,
        lanes,
        **shared_out(plan, math.prod(grid) * plan.target.group_size, ns),
        out=_as_rows(out),
        image=_as_rows(image),
        value=value,
        places=places,
        extents=(rows, columns),
        size=(height, width),
        grid=grid,
        tile=tile,
        suits_vectors=is_wide and rows * abs(image.strides[1]) < 2**30,
        is_large=out.nbytes + image.nbytes > _LARGE_BYTES,
        streams=outgrows_cache([out, image]),
    )


def _gpu_lanes(out: View) -> int:
    is_even = out.shape[2] % _GPU_LANES == 0 and wide.is_aligned(_as_rows(out), _GPU_LANES)
    return _GPU_LANES if is_even and out.size >= LARGE else 1


def _gpu_tile(target: lang.Target, lanes: int) -> tuple[int, int]:
    """The rows and columns of a group."""
    across = min(_GPU_COLUMNS // lanes, target.group_size)
    return target.group_size // across, across * lanes


def _tile_size(how: Sampling, height: int, width: int) -> tuple[int, int]:
    """Tiles are about alike, and four or more deep, so that threads get even shares."""
    widest = TILE_COLUMNS // 2 if how.pixel_bytes > 4 else TILE_COLUMNS  # For the first cache.
    down, across = 4 * ceil_div(height, 4 * TILE_ROWS) or 1, ceil_div(width, widest) or 1
    return max(ceil_div(height, down), 8), ceil_div(width, 64 * across) * 64 or 1


def _as_rows(x: View) -> View:
    batch, height, width, channels = x.shape
    return x.restrided((batch, height, width * channels), (*x.strides[:2], 1))


def _warp(
    how: Sampling,
    geometry: Callable[..., Geometry],
    lanes: int,
    *,
    share: list[Value],
    out: Ref,
    image: Ref,
    value: Uniform,
    places: list[Ref],
    extents: list[Value],
    size: list[Value],
    grid: list[Value],
    tile: list[Value],
    suits_vectors: Value,
    is_large: Value,
    streams: Value,
) -> None:
    positions = geometry(*places)
    target = lang.current_target()
    for unit in [lang.task()] if target.is_gpu else units(share):
        n, i, j = loops.unravel(unit, grid)
        images = out.at(n), image.at(n)
        own = Warp(how, positions, *images, extents, value.value, is_large != 0, streams != 0)
        top, left = i * tile[0], j * tile[1]
        if target.is_gpu:
            first, columns = lang.item() * lanes, _gpu_tile(target, lanes)[1]
            y, x = top + first // columns, left + first % columns
            with lang.when((y < size[0]) & (x < size[1])):
                write_pixel(own, y, x, lanes)
        else:
            bottom, right = at_most(top + tile[0], size[0]), at_most(left + tile[1], size[1])
            write_tile(own, Tile(top, bottom, left, right), suits_vectors != 0)
    if not target.is_gpu:
        lang.drain()
