"""Non-maximum suppression: sort each class, thin it out, and keep the best of each image.

Thinning is sequential, so a class is one unit of work. It compares a box with a vector of others.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i32, i64
from lanewise.lang import Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.detection.candidates import candidate, class_of, overlap_of
from lanewise.schedules.detection.gpu_suppress import thin_out_by_groups
from lanewise.schedules.map import reshaped
from lanewise.schedules.operands import Operand, Ref, Scalar, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.sort import sort
from lanewise.schedules.units import shared_out, units


def suppress(
    plan: Plan,
    results: Sequence[View],
    operands: Sequence[Operand],
    method: str,
    limits: tuple[int, int, int, int],
) -> None:
    """Fill the detections' boxes, scores, labels, images and indices, and their number.

    Boxes are (images, classes or 1, n, 4) and scores (images, classes, n). `limits` has the
    candidates and survivors of a class, the survivors of an image, and a class to leave out.
    """
    (boxes, scores, least, *rule), (considered, most, total, background) = operands, limits
    assert isinstance(scores, View)
    (images, classes, _), work, boxes = (
        scores.shape,
        scores.dtype,
        boxes.broadcast((*scores.shape, 4)),
    )
    rows, ns = images * classes, images * classes * considered * (10 + most / 16)
    order, counts = plan.temporary((rows, considered), i32), plan.temporary((rows,), i32)
    if rows:
        sort(plan, [order, counts], [scores, least], True)
    kept = [plan.temporary((rows, most), dtype) for dtype in (work, i32)]
    shared: dict[str, Any] = {"kept": kept, "given": [boxes, scores, order, counts], "rule": rule}
    shared["sizes"] = classes, most, background
    if plan.target.is_gpu and method == "hard":
        thin_out_by_groups(plan, **shared)
    else:
        planes = plan.temporary((rows, 5, considered + plan.target.lanes(work)), work)
        plan.launch(_thin_out, method, **shared_out(plan, rows, ns), planes=planes, **shared)
    best, found = plan.temporary((images, total), i32), plan.temporary((images,), i32)
    if images:
        survivors = reshaped(plan, kept[0], (images, classes * most))
        sort(plan, [best, found], [survivors, Scalar.of(-math.inf, work)], True)
    plan.launch(
        _collect,
        **shared_out(plan, max(images, 1) * plan.target.group_size, 5 * best.size),
        out=[*results[:-1], reshaped(plan, results[-1], (1,))],
        given=[boxes, *kept, best, found],
        sizes=(images, classes, most),
    )


def _thin_out(
    method: str,
    *,
    kept: list[Ref],
    planes: Ref,
    given: list[Ref],
    rule: list[Uniform],
    sizes: list[Value],
    share: list[Value],
) -> None:
    (_, _, order, _), (_, most, _) = given, sizes
    threshold, extra, _, eta, sigma, lowest = (x.value for x in rule)
    work = planes.pointer.dtype
    lanes = lang.current_target().lanes(work)
    absent = lang.splat(lang.constant(math.nan, work), lanes)

    def thin_out(row: Value) -> None:
        image, label, count = class_of(given, sizes, row)
        *corners, waiting = (planes.at(row, i).pointer for i in range(5))
        taken = Variable(0)

        def candidates() -> Iterator[tuple[Value, list[Value], Value]]:
            for place in lang.loop(count):
                yield place, *candidate(given, rule, row, image, label, place)

        def take(place: Value, score: Value) -> None:
            kept[0].at(row).store(taken.value, score)
            kept[1].at(row).store(taken.value, order.element(row, place))
            taken.value += 1

        def overlaps(box: list[Value], stop: Value) -> Iterator[tuple[Value, Value]]:
            for at in lang.loop(0, stop, lanes):
                found = overlap_of(box, [(plane + at).load(lanes) for plane in corners], extra)
                inside = lang.iota(i32, lanes) < lang.convert(stop - at, i32)
                yield at, lang.select(inside, found, 0)

        if method == "hard":  # The planes hold the survivors so far.
            allowed = Variable(threshold)
            for place, box, score in candidates():
                lang.leave(taken.value == most)
                survives = Variable(~lang.is_nan(score))
                for _, overlap in overlaps(box, taken.value):
                    survives.value &= _none(overlap > allowed.value)
                    lang.leave(~survives.value)
                with lang.when(survives.value):
                    for plane, corner in zip(corners, box):
                        plane[taken.value] = corner
                    take(place, score)
                    allowed.value *= lang.select(allowed.value > 0.5, eta, 1)
        else:  # They hold all candidates, with NaN as the score of one that is gone.
            (waiting + count).store(absent)
            for place, box, score in candidates():
                for plane, number in zip([*corners, waiting], [*box, score]):
                    plane[place] = number
            for _ in lang.loop(most):
                place = _highest(waiting, count, lanes)
                lang.leave(place >= count)
                take(place, waiting[place])
                waiting[place] = math.nan
                for at, overlap in overlaps([plane[place] for plane in corners], count):
                    if method == "linear":
                        factor = lang.select(overlap > threshold, 1 - overlap, 1)
                    else:
                        factor = lang.exp(-(overlap * overlap) / sigma)
                    faded = (waiting + at).load(lanes) * factor
                    (waiting + at).store(lang.select(faded >= lowest, faded, math.nan))
        for at, tail in loops.vectors(most, lanes, taken.value):
            kept[0].at(row).store(at, absent, tail)

    for row in units(share):
        thin_out(row)


def _none(mask: Value) -> Value:
    return lang.first_true(mask) == mask.lanes


def _highest(scores: lang.Pointer, count: Value, lanes: int) -> Value:
    """The place of the first highest score, or `count` if all are NaN."""
    peaks, place = Variable(lang.constant(-math.inf, scores.dtype), lanes), Variable(count)
    for at in lang.loop(0, count, lanes):
        peaks.value = lang.at_least((scores + at).load(lanes), peaks.value)
    [peak] = lang.fold_lanes(lambda a, b: [lang.at_least(a[0], b[0])], [peaks.value])
    for at in lang.loop(0, count, lanes):
        lane = lang.first_true((scores + at).load(lanes) == peak)
        with lang.when(lane < lanes):
            place.value = at + lane
            lang.leave()
    return place.value


def _collect(*, out: list[Ref], given: list[Ref], sizes: list[Value], share: list[Value]) -> None:
    (boxes, scores, indices, best, found), (images, classes, most) = given, sizes
    items = lang.current_target().group_size
    for unit in units(share):
        (image, own), before = loops.unravel(unit, [0, items]), Variable(0)
        for earlier in lang.loop(image):
            before.value += lang.convert(found.element(earlier), i64)
        count = Variable(0)
        with lang.when(image < images):
            count.value = lang.convert(found.element(image), i64)
        for rank in lang.loop(own, count.value, items):
            label, slot = loops.unravel(lang.convert(best.element(image, rank), i64), [0, most])
            index = lang.convert(indices.element(image * classes + label, slot), i64)
            for i in range(4):
                out[0].at(before.value + rank).store(i, boxes.element(image, label, index, i))
            facts = scores.element(image * classes + label, slot), label, image, index
            for column, fact in zip(out[1:5], facts):
                column.store(before.value + rank, fact)
        with lang.when((image >= images - 1) & (own == 0)):
            out[5].store(0, before.value + count.value)
