"""Compaction: the places of the pixels that pass a test, in raster order.

Rows are cut into segments. One launch counts what each keeps, a scan turns the counts into places
in the result, and a last launch fills them. It reads only the segments that keep something.
"""

import operator
from collections.abc import Iterator, Sequence

from lanewise import lang
from lanewise.core.dtypes import DType, i32, i64, u16, unsigned
from lanewise.lang import Formula, Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.lanes import folded, true_lanes
from lanewise.schedules.map import copy, with_dense_rows
from lanewise.schedules.operands import Operand, Ref, Scalar, Source, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.scan import scan
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.work import estimate

_SEGMENT_VECTORS = 16  # On a GPU, a vector is one pixel.


def compact(
    plan: Plan, results: Sequence[View], operands: Sequence[Operand], keeps: Formula
) -> None:
    """Find where `keeps(pixel, *others)` holds, for a 2-D image and other operands that are 0-d.

    The results are rows of (x, y), their number, and optionally the pixels there. Nothing is
    written beyond that number of rows.
    """
    points, total, *values = results
    if points.size == 0:
        copy(plan, total, Scalar.of(0, total.dtype))
        return
    image = with_dense_rows(plan, operands[0])
    height, width = image.shape
    segments = height * ceil_div(width, _segment(plan.target, image.dtype))
    counts, ends = plan.temporary((segments,), i32), plan.temporary((segments,), i64)
    others = [x.broadcast((1,)) for x in operands[1:]]
    shared = shared_out(plan, segments, estimate(image.size, [image], 1))
    shared |= {"image": image, "others": others, "width": width, "counts": counts}
    plan.launch(_count_kept, keeps, **shared)
    scan(plan, [ends], [counts], 0, i64)
    plan.launch(_write_kept, keeps, **shared, ends=ends, points=points, values=values)
    copy(plan, total, ends.restrided((), (), segments - 1))


def _segment(target: lang.Target, dtype: DType) -> int:
    return _SEGMENT_VECTORS * target.lanes(dtype)


def _tested(
    keeps: Formula, image: Ref, others: list[Source], width: Value, segment: Value
) -> Iterator[tuple[Value, Value, Value]]:
    """Loop over a segment's vectors. Yields the x and y of each, and the lanes that it keeps."""
    target, dtype = lang.current_target(), image.pointer.dtype
    lanes, length = target.lanes(dtype), _segment(target, dtype)
    y, part = loops.unravel(segment, [0, ceil_div(width, length)])
    fixed = [x.element(0) for x in others]
    for x, count in loops.vectors(lang.at_most((part + 1) * length, width), lanes, part * length):
        kept = keeps(image.at(y).load(x, lanes, count), *fixed)
        if count is not None:
            kept &= lang.iota(unsigned(dtype), lanes) < lang.convert(count, unsigned(dtype))
        yield x, y, kept


def _count_kept(
    keeps: Formula,
    *,
    share: list[Value],
    image: Ref,
    others: list[Source],
    width: Value,
    counts: Ref,
) -> None:
    counter = unsigned(image.pointer.dtype)
    for segment in units(share):
        found = Variable(lang.constant(0, counter), lang.current_target().lanes(counter))
        for _, _, kept in _tested(keeps, image, others, width, segment):
            found.value += lang.convert(kept, counter)
        count = folded(operator.add, lang.convert(found.value, u16))
        counts.pointer[segment] = lang.convert(count, i32)


def _write_kept(
    keeps: Formula,
    *,
    share: list[Value],
    image: Ref,
    others: list[Source],
    width: Value,
    counts: Ref,
    ends: Ref,
    points: Ref,
    values: list[Ref],
) -> None:
    for segment in units(share):
        count, end = lang.convert(counts.element(segment), i64), ends.element(segment)
        with lang.when(count > 0):
            place = Variable(end - count)
            for first, y, kept in _tested(keeps, image, others, width, segment):
                for lane in true_lanes(kept, unsigned(image.pointer.dtype)):
                    # Another thread of the caller's may have changed the image since the count.
                    x, row = first + lane, lang.at_most(place.value, end - 1)
                    points.at(row).store(0, lang.vector([lang.convert(v, i32) for v in (x, y)]))
                    for out in values:
                        out.store(row, image.element(y, x))
                    place.value += 1
