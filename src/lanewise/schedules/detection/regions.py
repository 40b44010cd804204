"""Pools each bin of some regions of NHWC maps, with vectors or work-items along the channels."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

from lanewise import lang
from lanewise.core.dtypes import i64
from lanewise.lang import Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.gpu import wide
from lanewise.schedules.map import with_dense_rows
from lanewise.schedules.operands import Operand, Ref, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units

# These bound the work and the indices that a wild region causes.
MOST_SAMPLES, _FARTHEST = 1024, 2.0**30
_MAXIMA = ("max", "disjoint")


def pool_regions(
    plan: Plan,
    results: Sequence[View],
    operands: Sequence[Operand],
    method: str,
    samples: int,
    largest_term: bool = False,
) -> None:
    """Fill (regions, height, width, channels) with a maximum or a mean for each bin.

    `method` is "max", "disjoint" for a maximum over bins that share no pixel, "mean", or "aligned"
    for a mean with pixels at half coordinates. With `largest_term`, the largest of the weighted
    pixels takes the place of their mean.
    """
    [out], (maps, rois, scale) = results, operands
    maps, parts, lanes = with_dense_rows(plan, maps), 1, 4 * plan.target.lanes(out.dtype)
    if plan.target.is_gpu:
        is_wide = out.shape[3] % lanes == 0 and wide.is_aligned(maps, lanes)
        lanes = lanes if is_wide else 1
        parts = out.shape[3] // lanes
    plan.launch(
        _pool_regions,
        method,
        largest_term,
        lanes,
        **shared_out(plan, math.prod(out.shape[:3]) * parts, out.size),
        views=[out, maps, rois],
        scale=scale,
        sizes=(*maps.shape, *out.shape[1:3], parts, samples),
    )


def _pool_regions(
    method: str,
    largest_term: bool,
    lanes: int,
    *,
    views: list[Ref],
    scale: Uniform,
    sizes: list[Value],
    share: list[Value],
) -> None:
    (out, maps, rois), (images, height, width, channels, *bins, parts, samples) = views, sizes
    target, work = lang.current_target(), out.pointer.dtype
    for unit in units(share):
        roi, *cell, part = loops.unravel(unit, [0, *bins, parts])
        image = maps.at(
            lang.clamp(lang.saturate(lang.rint(rois.element(roi, 0)), i64), 0, images - 1)
        )
        x1, y1, x2, y2 = (rois.element(roi, i) * scale.value for i in range(1, 5))
        axes = list(zip((y1, x1), (y2, x2), cell, bins, (height, width)))
        rows, columns = (_Bin(*axis, method, samples) for axis in axes)
        vectors = [(part * lanes, None)] if target.is_gpu else loops.vectors(channels, lanes)
        for at, count in vectors:
            pooled = Variable(lang.constant(-math.inf if method in _MAXIMA else 0, work), lanes)
            if method in _MAXIMA:
                for y in lang.loop(rows.first, rows.stop):
                    for x in lang.loop(columns.first, columns.stop):
                        pixel = _load(image.at(y, x), at, lanes, count)
                        pooled.value = lang.maximum(pooled.value, pixel)
                is_empty = (rows.stop <= rows.first) | (columns.stop <= columns.first)
                result = lang.select(is_empty, 0, pooled.value)
            elif largest_term:
                result = _largest_term(image, rows, columns, at, lanes, count)
            else:
                for ys in rows.samples():
                    for xs in columns.samples():
                        for (y, up), (x, across) in product(ys, xs):
                            pixel = _load(image.at(y, x), at, lanes, count)
                            pooled.value = lang.multiply_add(pixel, up * across, pooled.value)
                taps = lang.convert(lang.at_least(rows.count * columns.count, 1), work)
                result = pooled.value * (1 / taps)
            out.at(roi, *cell).store(at, result, count)


def _load(pixel: Ref, at: Value, lanes: int, count: Value | None) -> Value:
    is_gpu = lang.current_target().is_gpu
    return wide.load(pixel, at, lanes) if is_gpu else pixel.load(at, lanes, count)


def _largest_term(
    image: Ref, rows: "_Bin", columns: "_Bin", at: Value, lanes: int, count: Value | None
) -> Value:
    """A sample outside the map gives 0."""
    largest, inside = Variable(lang.constant(-math.inf, image.pointer.dtype), lanes), Variable(0)
    for ys in rows.samples():
        for xs in columns.samples():
            inside.value += 1
            for (y, up), (x, across) in product(ys, xs):
                term = _load(image.at(y, x), at, lanes, count) * (up * across)
                largest.value = lang.maximum(largest.value, term)
    has_zero = inside.value < lang.at_least(rows.count * columns.count, 1)
    return lang.select(has_zero, lang.at_least(largest.value, 0), largest.value)


class _Bin:
    """One of `bins` parts of a region, along an axis of `extent` pixels."""

    def __init__(
        self, low: Value, high: Value, i: Value, bins: Value, extent: Value, method: str, n: Value
    ) -> None:
        self.extent, work = extent, low.dtype
        if method in _MAXIMA:
            start, overlaps = _nearest(low), method == "max"
            size = lang.at_least(
                _nearest(high) - start + 1 if overlaps else _nearest(high - low), 1
            )
            end = ceil_div((i + 1) * size, bins) if overlaps else (i + 1) * size // bins
            self.first = lang.at_least(start + i * size // bins, 0)
            self.stop = lang.at_most(start + end, extent)
            return
        whole = high - low if method == "aligned" else lang.at_least(high - low, 1)
        size = whole / lang.convert(bins, work)
        fitting = lang.convert(lang.clamp(-lang.floor(-size), 0, MOST_SAMPLES), i64)
        self.count = lang.select(n > 0, n, fitting)
        self.start = (low - 0.5 if method == "aligned" else low) + lang.convert(i, work) * size
        self.step = size / lang.convert(self.count, work)

    def samples(self) -> Iterator[list[tuple[Value, Value]]]:
        """Loop over the samples within a pixel of the map, as two pixels and their weights."""
        work = self.step.dtype
        extent = lang.convert(self.extent, work)
        for sample in lang.loop(self.count):
            at = self.start + (lang.convert(sample, work) + 0.5) * self.step
            with lang.when((at >= -1) & (at <= extent)):
                inside, last = lang.clamp(at, 0, extent - 1), self.extent - 1
                pixel = lang.at_most(lang.convert(inside, i64), last)
                share = inside - lang.floor(inside)
                yield [(pixel, 1 - share), (lang.at_most(pixel + 1, last), share)]


def _nearest(x: Value) -> Value:
    """Halves go away from zero."""
    x = lang.clamp(x, -_FARTHEST, _FARTHEST)
    return lang.convert(x + lang.select(x < 0, lang.constant(-0.5, x.dtype), 0.5), i64)
