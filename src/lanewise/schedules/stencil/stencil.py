"""Stencil: each output element is a fold over a window of its own channel."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.lang import Target
from lanewise.schedules.axes import ceil_div, floor_power_of_two, round_up
from lanewise.schedules.map import contiguous, copy, dense
from lanewise.schedules.operands import Operand, Scalar, View, same_in_all_rows
from lanewise.schedules.plan import Plan
from lanewise.schedules.stencil import gpu as on_gpu, kernels
from lanewise.schedules.stencil.fold import Stencil
from lanewise.schedules.stencil.sweep import by_sweeps, can_sweep
from lanewise.schedules.work import estimate, in_context, split_rows

_FEW_CHANNELS = 7  # Up to here, a vector holds several pixels.
_NARROWEST_BYTES = 128  # Of the channels that a task has.
_WIDEST = 32  # The taps along a row are unrolled up to this many, and so is its padding.
_LONGEST_ROW = 1 << 30  # For the kernel that counts columns in 32 bits.


def stencil_into(
    plan: Plan,
    out: View,
    stencil: Stencil,
    source: View,
    before: Sequence[int],
    fill: Scalar,
    weights: Sequence[View],
    extras: Sequence[Operand],
) -> None:
    """Fold the windows of `source`, which has any leading axes, the spatial ones, and channels.

    The first window starts `before` the source, in padding that holds `fill`. Weights have the
    shape of a window and then the channels. Extras have the shape of `out`.
    """
    if plan.target.is_gpu:
        if out.size >= on_gpu.LARGE and out.shape[-1] > _FEW_CHANNELS and source.strides[-1] > 1:
            source = contiguous(plan, source)
        kernel, tasks, grid = on_gpu.prepared(plan, stencil, out, source, weights, extras)
        _launch(plan, kernel, tasks, 0, grid, out, source, before, fill, weights, extras)
        return
    channels, across = out.shape[-1], stencil.spans[-1]
    lanes = _lanes(plan.target, stencil, source)
    is_tiled = max(across.size, across.stride) <= _WIDEST and stencil.may_read_padding
    is_narrow = channels <= _FEW_CHANNELS and channels * across.size <= _WIDEST + _FEW_CHANNELS
    if is_tiled and is_narrow and before[-1] <= _WIDEST and source.shape[-2] <= _LONGEST_ROW:
        if not out.has_packed_pixels:
            staged = plan.temporary(out.shape, out.dtype)
            stencil_into(plan, staged, stencil, source, before, fill, weights, extras)
            copy(plan, out, staged)
            return
        source, *weights = (
            x if x.has_packed_pixels else contiguous(plan, x) for x in (source, *weights)
        )
        extras = [x if _steps(x) else dense(plan, x, out.shape) for x in extras]
        kernel = kernels.by_rows, stencil, lanes, channels, before[-1], tuple(map(_steps, extras))
    else:
        source, *weights = (
            x if x.strides[-1] == 1 or lanes == 1 else contiguous(plan, x)
            for x in (source, *weights)
        )
        lanes = min(lanes, floor_power_of_two(channels))
        kernel = kernels.by_channels if is_tiled else kernels.by_pixels, stencil, lanes
        if is_tiled and can_sweep(stencil):
            kernel = by_sweeps, stencil, lanes, same_in_all_rows(extras, axes=2)

    operations = 2 * math.prod(span.size for span in stencil.spans) + len(stencil.epilogue.steps)
    ns = estimate(out.size, [out, source, *extras], operations)
    ns = in_context(plan, ns)
    rows, columns = math.prod(out.shape[:-2]), out.shape[-2]
    usual = _cpu_share(plan.threads, out, ns, lanes if kernel[0] is by_sweeps else None)
    others = (_Share(ceil_div(rows, n * plan.threads), columns, channels) for n in (1, 2, 4, 8))
    share = plan.choose_split(f"split of {stencil.name(out)}", usual, others)
    tasks = math.prod(map(ceil_div, (rows, columns, channels), share))
    _launch(plan, kernel, tasks, ns, share, out, source, before, fill, weights, extras)


def _launch(
    plan: Plan,
    kernel: Sequence[Any],
    tasks: int,
    ns: float,
    share: Sequence[Any],
    out: View,
    source: View,
    before: Sequence[int],
    fill: Scalar,
    weights: Sequence[View],
    extras: Sequence[Operand],
) -> None:
    plan.launch(
        *kernel,
        tasks=tasks,
        ns=ns,
        out=out,
        source=source,
        weights=weights,
        fill=fill,
        extras=extras,
        shape=out.shape,
        extents=source.shape[-1 - len(before) : -1],
        before=before,
        share=share,
    )


def _lanes(target: Target, stencil: Stencil, source: View) -> int:
    """Many narrow registers go in pairs, for bytes or if the weights still fit in them."""
    taps = math.prod(span.size for span in stencil.spans)
    lanes, has_room = target.lanes(stencil.fold.dtype), taps <= 9 or source.dtype.bits == 8
    return 2 * lanes if lanes <= 4 and target.registers >= 32 and has_room else lanes


class _Share(NamedTuple):
    """What one task has."""

    rows: int
    columns: int
    channels: int


def _cpu_share(threads: int, out: View, ns: float, lanes: int | None) -> _Share:
    """Channels are cut only by `lanes`."""
    rows, (columns, channels) = math.prod(out.shape[:-2]), out.shape[-2:]
    # Fewer and longer tasks than usual, so that they have whole bands.
    tasks, (height, width) = split_rows(out.shape[:-1], min(ns, 8000 + ns / kernels.BAND), step=256)
    strip = channels
    if width < columns or tasks == 1 or (tasks >= 4 * max(threads, 2) and tasks % 2 == 0):
        return _Share(height, width, strip)
    if threads > 2:
        if lanes and rows < kernels.BAND * threads:  # Short bands would read most rows twice.
            most = max(channels * out.dtype.itemsize // _NARROWEST_BYTES, 1)
            parts = max(n for n in range(1, most + 1) if threads % n == 0)
            strip = ceil_div(channels, parts * lanes) * lanes
        wanted = round_up(tasks, threads) // ceil_div(channels, strip)
        height = ceil_div(rows, wanted)
    elif tasks % 2:  # Two threads then have the halves that they have in the layers around.
        height = ceil_div(rows, 2 if rows <= 2 * kernels.BAND else tasks + 1)
    return _Share(height, width, strip)


def _steps(x: Operand) -> tuple[int, int] | None:
    """The strides between pixels and between channels, if they are small enough to compile in."""
    if not isinstance(x, View):
        return 0, 0
    pixel, channel = x.strides[-2], x.strides[-1] * (x.shape[-1] > 1)
    return (pixel, channel) if pixel in (0, 1, x.shape[-1]) and channel in (0, 1) else None
