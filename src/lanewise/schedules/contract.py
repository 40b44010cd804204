"""Contract: sums of products, as in a matrix product or a convolution.

The left side is read in place, through a view whose rows and whose depth each have up to three
axes; that is how a convolution's patches need no buffer. The right side is packed into panels of
a few vectors' width. An epilogue finishes each sum before it is stored.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lanewise.core.layout import Layout
from lanewise.lang import Formula, Target
from lanewise.schedules import contract_kernels as kernels
from lanewise.schedules.axes import along, axes_of, ceil_div, extents, merged, padded
from lanewise.schedules.contract_kernels import Tile
from lanewise.schedules.map import copy, reshaped
from lanewise.schedules.operands import Operand, Scalar, View
from lanewise.schedules.plan import Plan


def choose_tile(target: Target, right: View) -> Tile:
    """The tile for a right side whose last axis is the columns."""
    if target.is_gpu:
        side = 4 * math.isqrt(target.group_size)
        return Tile(rows=side, columns=side, depth=64 // right.dtype.itemsize)
    lanes, vectors = target.lanes(right.dtype), target.registers // 8
    if right.buffer.derived is not None:  # Constant weights: their width is part of the structure.
        needed = max(ceil_div(right.shape[-1], lanes), 1)
        vectors = min(vectors, 1 << (needed - 1).bit_length())
    # The accumulators leave room for a row of the panel and two broadcasts.
    rows = min((target.registers - vectors - 2) // vectors, 8)
    return Tile(rows, vectors * lanes, depth=256)


def panel_shape(tile: Tile, batch: Sequence[int], depth: int, columns: int) -> tuple[int, ...]:
    return *batch, ceil_div(columns, tile.columns), depth, tile.columns


def pack_into(plan: Plan, panels: View, right: View) -> None:
    """Fill `panels` from `right`, which has its batch axes, the axes of depth, and the columns."""
    batch, width = panels.ndim - 3, panels.shape[-1]
    shaped = panels.reshaped((*panels.shape[: batch + 1], *right.shape[batch:-1], width))
    assert shaped is not None
    shaped = shaped.permuted([*range(batch), *range(batch + 1, shaped.ndim - 1), batch, -1])
    whole, rest = divmod(right.shape[-1], width)
    for first, count, size in (0, whole, width), (whole, int(rest > 0), rest):
        part = right.cropped(-1, first * width, count * size).windows(-1, count, width, size, 1)
        copy(plan, shaped.cropped(-2, first, count).cropped(-1, 0, size), part)
    unused = shaped.cropped(-2, whole, int(rest > 0)).cropped(-1, rest, width - rest)
    copy(plan, unused, Scalar.of(0, right.dtype))


def pack(plan: Plan, right: View, batch: int, tile: Tile) -> View:
    depth = math.prod(right.shape[batch:-1])
    shape = panel_shape(tile, right.shape[:batch], depth, right.shape[-1])
    return plan.derive(right, "panels", shape, lambda plan, out: pack_into(plan, out, right))


def contract_into(
    plan: Plan,
    out: View,
    left: View,
    panels: View,
    tile: Tile,
    epilogue: Formula,
    extras: Sequence[Operand] = (),
) -> None:
    """`out = epilogue(sum(left * right), *extras)`.

    `out` has batch axes, axes of rows, and the columns. `left` has the same batch and row axes,
    and then those of depth. `panels` has the batch axes, and three of its own.
    """
    if out.size == 0:
        return
    batch, columns = panels.shape[:-3], out.shape[-1]
    row_axes = padded(
        merged(axes_of([left], left.shape, range(len(batch), out.ndim - 1))), 3, [left]
    )
    depth_axes = padded(
        merged(axes_of([left], left.shape, range(out.ndim - 1, left.ndim))), 3, [left]
    )
    rows, depth = math.prod(extents(row_axes)), panels.shape[-2]
    flat = (*batch, rows, columns)
    target = out.reshaped(flat)
    if target is None or (target.strides[-1] != 1 and columns > 1):
        staged = plan.temporary(out.shape, out.dtype)
        contract_into(plan, staged, left, panels, tile, epilogue, extras)
        copy(plan, out, staged)
        return
    [left] = along(
        [left], [*axes_of([left], left.shape, range(len(batch))), *row_axes, *depth_axes]
    )
    spread = [x.broadcast(out.shape) for x in extras]
    extras = [reshaped(plan, x, flat) if isinstance(x, View) else x for x in spread]
    share = tile.rows
    if not plan.target.is_gpu:
        share *= ceil_div(ceil_div(rows, ceil_div(rows, kernels.MOST_TILES * tile.rows)), tile.rows)
    blocks = ceil_div(rows, share), panels.shape[-3]
    plan.launch(
        kernels.contract_on_gpu if plan.target.is_gpu else kernels.contract_on_cpu,
        tile,
        epilogue,
        tasks=math.prod(batch) * math.prod(blocks),
        ns=out.size * depth / 100 + (out.nbytes + panels.nbytes) / 100,
        out=target.restrided(flat, (*target.strides[:-1], 1)),
        left=left,
        panels=panels,
        extras=extras,
        batch=batch,
        row_shape=extents(row_axes),
        depth_shape=extents(depth_axes),
        columns=columns,
        share=share,
        # A thread's tasks are neighbours: let them share the side that is larger.
        shares_panel=columns > rows,
    )


@dataclass(frozen=True)
class Panels(View):
    """Packed matrices: batch axes, panels, depth, and the columns of a panel."""

    tile: Tile
    restrided = Layout.restrided


def pack_matrices(plan: Plan, right: View) -> Panels:
    if isinstance(right, Panels):
        return right
    tile = choose_tile(plan.target, right)
    return Panels(**vars(pack(plan, right, right.ndim - 2, tile)), tile=tile)


def matmul_into(
    plan: Plan, out: View, left: View, right: Panels, epilogue: Formula, extras: Sequence[Operand]
) -> None:
    """A matrix product. `right` has no batch axes, or those of `out`, to which they broadcast."""
    panels = right.broadcast((*out.shape[: right.ndim - 3], *right.shape[-3:]))
    contract_into(plan, out, left, panels, right.tile, epilogue, extras)
