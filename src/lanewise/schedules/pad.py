"""Pad: a copy whose output reaches beyond its source, where a border rule says what lies."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lanewise import lang
from lanewise.lang import Index, Value, at_most, clamp, loop, select, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.borders import fold, locate
from lanewise.schedules.gpu.pad import pad_on_gpu
from lanewise.schedules.map import copy
from lanewise.schedules.operands import Ref, Scalar, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, in_context, outgrows_cache, split_rows

_ROWS = 32  # In a block on the CPU.
_NARROW = 8  # A border of up to this many elements is written column by column.
_MANY_ROWS, _SHORT_ROW_BYTES = 1024, 128  # On Zen 5, longer rows are quicker in one pass.


class _Axis(NamedTuple):
    length: int
    """In the output."""
    extent: int
    """In the source."""
    before: int
    out_stride: int
    stride: int

    @property
    def is_plain(self) -> bool:
        return self.before == 0 and self.length == self.extent

    def continues(self, inner: "_Axis") -> bool:
        steps = inner.length * inner.out_stride, inner.length * inner.stride
        return inner.is_plain and (self.out_stride, self.stride) == steps


def pad_into(
    plan: Plan, out: View, source: View, before: Sequence[int], border: str, value: Scalar
) -> None:
    """`out[i] = source[i - before]`. If `source` already lies there, only the rest is written."""
    if out.size == 0:
        return
    if source.size == 0:
        copy(plan, out, value)
        return
    inside = out.offset + sum(b * stride for b, stride in zip(before, out.strides))
    in_place = (source.buffer, source.offset, source.strides) == (out.buffer, inside, out.strides)
    axes: list[_Axis] = []
    for axis in map(_Axis, out.shape, source.shape, before, out.strides, source.strides):
        if axis.is_plain and axis.length == 1:
            continue
        if axes and axes[-1].is_plain and axes[-1].continues(axis):
            length = axes.pop().length * axis.length
            axis = axis._replace(length=length, extent=length)
        axes.append(axis)
    # The channels of a pixel join its row, which is then padded by whole pixels.
    pixel = 1
    if len(axes) > 1 and axes[-2].continues(axes[-1]):
        channels, row = axes.pop(), axes.pop()
        pixel = channels.length
        axes.append(row._replace(out_stride=channels.out_stride, stride=channels.stride))
    axes = [_Axis(1, 1, 0, 1, 1)] * (3 - len(axes)) + axes
    lengths, extents, befores, out_strides, strides = zip(*axes)
    if plan.target.is_gpu:
        out = out.bits.restrided((*lengths, pixel), _by_pixels(out_strides, pixel))
        source = source.bits.restrided((*extents, pixel), _by_pixels(strides, pixel))
        pad_on_gpu(plan, out, source, befores, border, value.bits, in_place)
        return
    rows = math.prod(lengths[:-1])
    is_short = rows >= _MANY_ROWS and lengths[-1] * pixel * out.dtype.itemsize <= _SHORT_ROW_BYTES
    if border == "constant" and is_short and source.buffer is not out.buffer:
        # Two passes without a test beat one that finds the borders of each row.
        copy(plan, out, value)
        copy(plan, *_overlap(out, source, before))
        return
    ns = (not in_place) * estimate(0, [out, source]) + 2 * rows + (out.size - source.size) / 8
    ns = in_context(plan, max(ns, 0))
    tasks, share = split_rows(lengths, ns, ceil_div(loops.LINE_BYTES, pixel))
    plan.launch(
        _pad_on_cpu,
        border,
        tasks=tasks,
        ns=ns,
        out=out.bits.restrided(lengths, out_strides),
        source=source.bits.restrided(extents, strides),
        value=value.bits,
        lengths=lengths,
        extents=extents,
        before=befores,
        pixel=pixel,
        share=share,
        flags=(in_place, not in_place and outgrows_cache([out, source])),
    )


def _overlap(out: View, source: View, before: Sequence[int]) -> tuple[View, View]:
    """The parts of both that are the same elements."""
    for axis, shift in enumerate(before):
        start = max(shift, 0)
        length = max(min(out.shape[axis], shift + source.shape[axis]) - start, 0)
        out, source = out.cropped(axis, start, length), source.cropped(axis, start - shift, length)
    return out, source


def _by_pixels(strides: Sequence[int], pixel: int) -> tuple[int, ...]:
    return *strides[:-1], strides[-1] * pixel, strides[-1]


def _pad_on_cpu(
    border: str,
    *,
    out: Ref,
    source: Ref,
    value: Uniform,
    lengths: list[Value],
    extents: list[Value],
    before: list[Value],
    pixel: Value,
    share: list[Value],
    flags: list[Value],
) -> None:
    in_place, streams = (flag != 0 for flag in flags)
    contiguous = out.steps_by(1) and source.steps_by(1)
    lanes = lang.current_target().lanes(out.pointer.dtype) if contiguous else 1
    # Rows a power of two apart share a cache set, which holds no more than 8 on every processor.
    pitch = lang.as_value(out.strides[-2]) * out.pointer.dtype.itemsize
    rows_at_once = select(pitch & 511 == 0, 4, _ROWS)
    top, bottom = before[-2], before[-2] + extents[-2]

    def move(
        target: Ref,
        to: Value,
        row: Ref | Uniform,
        start: Index,
        pixels: Index,
        tuned: Value | None = None,
    ) -> None:
        def read(at: Value, count: Value | None) -> Value:
            return lang.splat(row.load(at + (start - to) * pixel, lanes, count), lanes)

        loops.fill(target, to * pixel, (to + pixels) * pixel, lanes, read, tuned)

    def rows_alike(index: list[Value]) -> Value:
        """Rows go in blocks, except those that each mirror or repeat a row of the source."""
        y = index[-1]
        outside = select(y < top, top - y, _ROWS) if border == "constant" else 1
        return at_most(select((y >= top) & (y < bottom), bottom - y, outside), rows_at_once)

    for outer, height, first, end in loops.row_blocks(lengths, share, rows_alike):
        index, inside = locate(outer, extents, before, border)
        targets = Ref(out.at(*outer).pointer, out.strides[-2:])
        rows = Ref(source.at(*index).pointer, source.strides[-2:])
        left, right = (clamp(edge, first, end) for edge in (before[-1], before[-1] + extents[-1]))
        if border == "constant":
            left, right = select(inside, left, end), select(inside, right, end)
        with when(~inside | ~in_place):
            for y in loop(height):
                move(targets.at(y), left, rows.at(y), left - before[-1], right - left, streams)
        for side in loop(2):
            low, high = select(side == 0, first, right), select(side == 0, left, end)
            is_narrow = ((high - low) * pixel if border == "constant" else pixel) <= _NARROW
            with when(is_narrow):
                for x in loop(low, high):
                    start = fold(x - before[-1], extents[-1], border) * pixel
                    for channel in loop(pixel):
                        for y in loop(height):
                            row = value if border == "constant" else rows.at(y)
                            element = row.load(start + channel)
                            targets.at(y).store(x * pixel + channel, element)
            with when(~is_narrow):
                for y in loop(height):
                    if border == "constant":
                        move(targets.at(y), low, value, 0, high - low)
                        continue
                    for x in loop(low, high):
                        target, row = targets.at(y), rows.at(y)
                        move(target, x, row, fold(x - before[-1], extents[-1], border), 1)
    with when(streams):
        lang.drain()
