"""The copy between two views that are contiguous along different axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import DType
from lanewise.lang import Pointer, Target, Value, at_most, loop, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, ceil_power_of_two, floor_power_of_two
from lanewise.schedules.gpu import places
from lanewise.schedules.gpu.dividing import Divisor, unravel
from lanewise.schedules.gpu.transpose import transpose_on_gpu
from lanewise.schedules.lanes import lane
from lanewise.schedules.operands import Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, split_rows

_BLOCK_BYTES = 256
_FEWEST_MAPPED = 4096  # Elements. Smaller arrays keep to the kernel that serves any size.
_FEWEST_ROWS = 6  # Staging a tile takes as long as moving so many of its rows element by element.
_FEW_ROWS_BYTES, _STRIP_ROWS, _STRIP_TILES = 512, 8, 16  # The best of several on Zen 5.
# Interleaving a few channels has kernels of its own, for images and larger.
_MOST_CHANNELS, _FEWEST_PIXELS = 8, 1024
_MOST_UNTILED = {True: 24, False: 15}  # To pack, and to unpack. Shuffles grow with the square.


class _Block(NamedTuple):
    """The tiles that a CPU moves in turn. Ints in the schedule, and values in the kernel."""

    height: Any
    """Of a tile, in rows of the output."""
    tall: Any
    wide: Any


def transpose(plan: Plan, out: View, source: View) -> bool:
    """Copy `source`, whose second last stride is 1, to `out`, whose last is.

    It returns False, and does nothing, if tiles would be so empty that a map is quicker.
    """
    *batch, rows, columns = out.shape
    source = source.permuted([*range(len(batch)), -1, -2])
    sides = [(source, out, False), (out, source, True)]
    for packed, planar, packs in sides if rows <= columns else sides[::-1]:
        if can_interleave(plan.target, packed, packs):
            channels = [planar.cropped(-2, i, 1) for i in range(packed.shape[-1])]
            planes = [x.permuted([*range(len(batch)), -1]) for x in channels]
            interleave(plan, packed, planes, packs)
            return True
    if out.size >= _FEWEST_MAPPED and _is_thin(plan.target, out):
        return False
    (transpose_on_gpu if plan.target.is_gpu else _in_tiles)(plan, out, source)
    return True


def _is_thin(target: Target, out: View) -> bool:
    if target.is_gpu:
        return min(out.shape[-2:]) <= _MOST_CHANNELS
    side = _tile_side(target, out.dtype)
    is_staged = out.shape[-1] < side or out.shape[-2] * out.dtype.itemsize < 16
    return is_staged and math.prod(min(n, side) for n in out.shape[-2:]) < _FEWEST_ROWS * side


def _in_tiles(plan: Plan, out: View, source: View) -> None:
    (*batch, rows, columns), ns = out.shape, estimate(out.size, [out, source])
    side, itemsize = _tile_side(plan.target, out.dtype), out.dtype.itemsize
    block = _Block(side, *[_BLOCK_BYTES // (side * itemsize)] * 2)
    together = 1
    if rows * itemsize <= _FEW_ROWS_BYTES and columns >= _STRIP_TILES * side:
        # Planes from pixels. Writing to all at once would defeat prefetching, and overfill a set
        # of the cache where they lie a multiple of 4 KB apart.
        height = min(side, max(16 // itemsize, _STRIP_ROWS))
        together = ceil_div(rows, height)
        block = _Block(height, together, _STRIP_TILES)
    *_, down, across = tiles = *batch, ceil_div(rows, block.height), ceil_div(columns, side)
    # Few tasks of whole output rows, so that threads share few cache lines.
    tasks, (tall, wide) = split_rows((*batch, down // together, across), ns / 8, step=1)
    given = {"out": out, "source": source, "tiles": tiles, "rows": rows, "columns": columns}
    share = tall * together, wide
    plan.launch(_transpose_on_cpu, tasks=tasks, ns=ns, share=share, block=block, **given)


def _tile_side(target: Target, dtype: DType) -> int:
    """A vector. One of 128 bits is too little to repay finding a tile, so that takes several."""
    if target.vector_bytes > 16:
        return target.lanes(dtype)
    return max(target.lanes(dtype), min(loops.LINE_BYTES // dtype.itemsize, target.registers // 2))


def _transpose_on_cpu(
    *, out: Ref, source: Ref, tiles: list[Value], share: list[Value], block: _Block, **size: Value
) -> None:
    for (*batch, top), height, first, end in loops.row_blocks(tiles, share, block.tall):
        for left in loop(first, end, block.wide):
            for y in loop(top, top + height):
                for x in loop(left, at_most(left + block.wide, end)):
                    _move_tile(out.at(*batch), source.at(*batch), y, x, block.height, **size)


def _move_tile(
    out: Ref, source: Ref, y: Value, x: Value, step: Value, rows: Value, columns: Value
) -> None:
    """A tile has `step` rows. The last overlaps its neighbour, and a smaller matrix is staged."""
    dtype = out.pointer.dtype
    lanes = _tile_side(lang.current_target(), dtype)
    height, width = at_most(rows, step), at_most(columns, lanes)
    y, x = at_most(y * step, rows - height), at_most(x * lanes, columns - width)
    reads, writes = source.at(x, y).pointer, out.at(y, x).pointer
    staged_in, staged_out = (lang.private(dtype, lanes * lanes) for _ in range(2))
    small = (height < step) | (width < lanes)
    with when(small):
        for i in loop(width):
            (staged_in + i * lanes).store((reads + i * source.strides[0]).load(lanes, height))
    _turn_tile(
        staged_out.where(small, writes),
        lang.select(small, lanes, out.strides[0]),
        staged_in.where(small, reads),
        lang.select(small, lanes, source.strides[0]),
        height,
    )
    with when(small):
        for i in loop(height):
            (writes + i * out.strides[0]).store((staged_out + i * lanes).load(lanes), width)


def _turn_tile(
    out: Pointer, out_stride: Value, source: Pointer, stride: Value, rows: Value
) -> None:
    """Transpose a tile.

    Each vector is loaded as 128-bit pieces of several rows, which leaves only shuffles within
    128 bits to do: a third fewer than for whole rows, and the cheap kind.
    """
    lanes, n = _tile_side(lang.current_target(), out.dtype), 16 // out.dtype.itemsize
    for y in loop(0, rows, n):
        pieces = [(source + (y + x * stride)).load(n) for x in range(lanes)]
        turned = lang.transpose_blocks([lang.join(pieces[x::n]) for x in range(n)])
        for i, row in enumerate(turned):
            (out + (y + i) * out_stride).store(row)


def can_interleave(target: Target, packed: View, packs: bool) -> bool:
    """Whether `packed` has many dense pixels, of a few channels along its last axis."""
    (*_, length, channels), most = packed.shape, _MOST_CHANNELS
    if not target.is_gpu:  # Channels that do not fill a tile would have to be staged.
        most = max(most, min(_tile_side(target, packed.dtype) - 1, _MOST_UNTILED[packs]))
    is_dense = 1 < channels <= most and packed.strides[-2:] == (channels, 1)
    is_large = length > 1 and packed.size >= _FEWEST_PIXELS * channels
    return is_dense and is_large


def interleave(plan: Plan, packed: View, planes: Sequence[View], packs: bool) -> None:
    """Move from planes to pixels, if it `packs`, or else the other way.

    A plane to be packed may have several channels side by side: as many as its last stride.
    """
    widths = tuple(plane.strides[-1] for plane in planes)
    shape, ns = packed.shape[:-1], estimate(packed.size, [packed, *planes])
    if plan.target.is_gpu:
        lanes = _aligned_pixels(packed, planes) if packed.size >= places.LARGE else 1
        size, divisors = math.prod(shape), places.divisors(shape)
        tasks = ceil_div(size, lanes * plan.target.group_size)
        sides = {"packed": packed, "planes": planes, "size": size, "divisors": divisors}
        plan.launch(_interleave_on_gpu, widths, lanes, packs, tasks=tasks, ns=ns, **sides)
        return
    lanes = min(plan.target.lanes(packed.dtype), floor_power_of_two(shape[-1]))
    tasks, share = split_rows(shape, ns)
    given = {"packed": packed, "planes": planes, "shape": shape, "share": share}
    plan.launch(_interleave, widths, lanes, packs, tasks=tasks, ns=ns, **given)


def _interleave(
    widths: Sequence[int],
    lanes: int,
    packs: bool,
    *,
    packed: Ref,
    planes: list[Ref],
    shape: list[Value],
    share: list[Value],
) -> None:
    for (*batch, top), height, first, end in loops.row_blocks(shape, share):
        for y in loop(top, top + height):
            pixels = packed.at(*batch, y).pointer
            rows = [plane.at(*batch, y).pointer for plane in planes]
            for x in loops.overlapping(first, end, lanes):
                _move_pixels(pixels, rows, widths, x, lanes, packs, Pointer.load, Pointer.store)


def _move_pixels(
    pixels: Pointer,
    rows: Sequence[Pointer],
    widths: Sequence[int],
    x: Value,
    lanes: int,
    packs: bool,
    load: Callable[[Pointer, int], Value],
    store: Callable[[Pointer, Value], None],
) -> None:
    def apart(row: Pointer, channels: int) -> list[Value]:
        """A vector for each channel of the pixels from `x` on."""
        loaded = load(row + x * channels, lanes * channels)
        return [lang.take(loaded, range(i, loaded.lanes, channels)) for i in range(channels)]

    channels = sum(widths)
    if packs:
        parts = [part for row, n in zip(rows, widths) for part in apart(row, n)]
        joined = lang.join((parts * 2)[: ceil_power_of_two(channels)])
        order = (c * lanes + i for i in range(lanes) for c in range(channels))
        store(pixels + x * channels, lang.take(joined, order))
    else:
        for row, part in zip(rows, apart(pixels, channels)):
            store(row + x, part)


def _aligned_pixels(packed: View, planes: Sequence[View]) -> int:
    """How many a work-item takes, so that it moves only aligned vectors of that length."""
    sides = packed.permuted(range(packed.ndim - 1)), *planes
    return places.common_lanes([x.restrided(x.shape, (*x.strides[:-1], 1)) for x in sides])


def _interleave_on_gpu(
    widths: Sequence[int],
    lanes: int,
    packs: bool,
    *,
    packed: Ref,
    planes: list[Ref],
    size: Value,
    divisors: list[Divisor],
) -> None:
    def load(pointer: Pointer, count: int) -> Value:
        vectors = [(pointer + at).load_aligned(lanes) for at in range(0, count, lanes)]
        return lang.vector([lane(x, i) for x in vectors for i in range(lanes)])

    def store(pointer: Pointer, x: Value) -> None:
        for at in range(0, x.lanes, lanes):
            (pointer + at).store_aligned(lang.take(x, range(at, at + lanes)))

    position = loops.own_position() * lanes
    with when(position < size):
        *outer, x = unravel(position, divisors)
        pixels, *rows = (side.at(*outer).pointer for side in (packed, *planes))
        _move_pixels(pixels, rows, widths, x, lanes, packs, load, store)
