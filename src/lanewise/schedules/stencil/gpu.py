"""The stencil on a GPU. A work-item has a vector of channels, in one pixel or in a block of them.

Small windows are unrolled, so that all their loads are in flight together, and the pixels of a
block share them.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.dtypes import i32, u32, unsigned
from lanewise.lang import Value, at_most, bitcast, clamp, convert, select, when
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.choices import nearest_first
from lanewise.schedules.gpu import places, wide
from lanewise.schedules.gpu.dividing import Divisor, unravel
from lanewise.schedules.operands import Operand, Ref, View, same_in_all_rows
from lanewise.schedules.plan import Plan
from lanewise.schedules.reduction.reducer import State
from lanewise.schedules.stencil.fold import Stencil
from lanewise.schedules.stencil.kernels import Job

_ITEMS = 128
_MOST_UNROLLED = 25  # Taps.
LARGE = 1 << 18  # Smaller results all have one kernel.
_FULL = 128  # Items that keep a compute unit busy.


class Form(NamedTuple):
    """What is compiled in."""

    lanes: int
    block: tuple[int, ...]
    """An item's pixels along the last spatial axes. Those are the axes that are unrolled."""
    items: int


def prepared(
    plan: Plan,
    stencil: Stencil,
    out: View,
    source: View,
    weights: Sequence[View],
    extras: Sequence[Operand],
) -> tuple[tuple[Any, ...], int, list[Divisor]]:
    """The kernel with what is compiled into it, its tasks, and its `share`."""
    form = _choose(plan, stencil, out, source, [*weights, *extras])
    steps = *[1] * (out.ndim - 1 - len(form.block)), *form.block, form.lanes
    grid = list(map(ceil_div, out.shape, steps))
    kernel = by_vectors, stencil, form, same_in_all_rows(extras, axes=2)
    return kernel, ceil_div(math.prod(grid), form.items), places.divisors(grid)


def _choose(
    plan: Plan, stencil: Stencil, out: View, source: View, others: Sequence[Operand]
) -> Form:
    target, lanes = plan.target, min(wide.BYTES // source.dtype.itemsize, 8)
    while lanes > 1 and not (
        out.shape[-1] % lanes == 0
        and out.strides[-1] == source.strides[-1] == 1
        and all(wide.is_aligned(x, lanes) for x in (out, source, *others))
    ):
        lanes //= 2
    # Windows that overlap much gain more from a deep block than from a wide vector.
    is_deep, widths = stencil.spans[-1].stride == 1, (lanes, max(lanes // 2, 1), max(lanes // 4, 1))
    lanes = min(lanes, 4 if is_deep or out.size < LARGE else 8)
    spans = stencil.spans[-2:]
    while math.prod(span.size for span in spans) > _MOST_UNROLLED:
        spans = spans[1:]
    if source.size == 0 or not stencil.may_read_padding:
        spans = ()
    block = (1,) * len(spans)
    if spans and out.size >= LARGE:
        for rows, columns in [(2, 1), (2, 2), (4, 2)][: 3 if is_deep else 1 + (lanes == 1)]:
            if out.size >= rows * columns * lanes * _FULL * target.units:
                block = (rows, columns)[-len(spans) :]
    usual = Form(lanes, block, min(_ITEMS, target.group_size))
    blocks = (x[2 - len(spans) :] for x in [(1, 1), (2, 1), (2, 2), (4, 2)])
    forms = itertools.starmap(Form, itertools.product(widths, blocks, target.group_sizes))
    return plan.choose(f"groups of {stencil.name(out)}", usual, nearest_first(usual, forms))


def by_vectors(stencil: Stencil, form: Form, fixed: Sequence[bool], **arguments: Any) -> None:
    """`fixed` says which extras are the same in every pixel."""
    job, grid = Job(stencil, form.lanes, **arguments), arguments["share"]
    flat = lang.task() * form.items + lang.item(form.items)
    index = unravel(flat, grid)
    with when(index[0] < job.shape[0]):
        channel = index.pop() * form.lanes
        split = len(index) - len(form.block)
        outer, corner = index[:split], [i * n for i, n in zip(index[split:], form.block)]
        states = _fold(job, form.block, outer, corner, channel)

        # Pixels beyond the edge read the last extras, so that no load has to wait for a store.
        @cache
        def extra(i: int, pixel: tuple[int, ...]) -> Value:
            near = [at_most(c + p, n - 1) for c, p, n in zip(corner, pixel, job.shape[split:])]
            return wide.load(job.extras[i].at(*outer, *near), channel, form.lanes)

        pixels, results = _all(form.block), []
        for pixel, state in zip(pixels, states):
            extras = (extra(i, pixels[0] if same else pixel) for i, same in enumerate(fixed))
            results.append(lang.splat(stencil.epilogue(*state, *extras), form.lanes))
        for pixel, result in zip(pixels, results):
            place = [c + p for c, p in zip(corner, pixel)]
            with when(_every([i < n for i, n in zip(place, job.shape[split:])])):
                job.out.at(*outer, *place, channel).pointer.store_aligned(result)


def _all(shape: Sequence[int]) -> list[tuple[int, ...]]:
    return list(itertools.product(*map(range, shape)))


def _every(conditions: Sequence[Value]) -> Value:
    found = lang.as_value(0) == 0
    for condition in conditions:
        found &= condition
    return found


def _fold(
    job: Job, block: Sequence[int], outer: Sequence[Value], corner: Sequence[Value], channel: Value
) -> list[State]:
    """The state of each pixel of a block."""
    looped = len(job.extents) - len(block)
    spans, extents = job.stencil.spans[looped:], job.extents[looped:]
    starts = [i * s.stride - n for i, s, n in zip(corner, spans, job.before[looped:])]
    pixels, taps = _all(block), _all([span.size for span in spans])

    @cache
    def nearest(axis: int, offset: int) -> tuple[Value, Value]:
        wanted = starts[axis] + offset
        found = clamp(wanted, 0, extents[axis] - 1)
        return found, found == wanted

    @cache
    def loaded(image: Ref, offsets: tuple[int, ...]) -> tuple[Value, Value]:
        near, position = [nearest(*pair) for pair in enumerate(offsets)], lang.constant(0, i32)
        for (i, _), extent in zip(near, extents if job.stencil.fold.locates else ()):
            position = position * convert(extent, i32) + convert(i, i32)
        pointer = image.at(*(i for i, _ in near), channel).pointer
        is_real = _every([x for _, x in near])
        return _load_or_fill(pointer, job.lanes, is_real, job.fill.value), position

    @cache
    def factor(weights: Ref, tap: tuple[int, ...]) -> Value:
        return wide.load(weights.at(*tap), channel, job.lanes)

    def read(image: Ref, weights: Sequence[Ref], pixel: int, k: int) -> Any:
        own = zip(pixels[pixel], taps[k], spans)
        value, position = loaded(image, tuple(p * s.stride + t * s.dilation for p, t, s in own))
        return value, [factor(w, taps[k]) for w in weights], position

    return job.folded(*job.windows(outer), len(pixels), len(taps), read)


def _load_or_fill(pointer: lang.Pointer, lanes: int, is_real: Value, fill: Value) -> Value:
    """Narrow elements are replaced by whole words."""
    dtype = pointer.dtype
    if dtype.itemsize >= 4 or lanes * dtype.itemsize < 4 or dtype.kind == "b":
        return select(is_real, pointer.load_aligned(lanes), fill)
    bits = unsigned(dtype)
    word = convert(bitcast(fill, bits), u32) * (u32.highest // bits.highest)
    words = select(is_real, pointer.to(u32).load_aligned(lanes * dtype.itemsize // 4), word)
    return bitcast(lang.split(words, bits), dtype)
