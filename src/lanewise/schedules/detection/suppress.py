"""Non-maximum suppression: sort each class, thin it out, and keep the best of each image.

Thinning is sequential, so a class is one unit of work. It compares a box with a vector of others,
or on a GPU with those that the items of a group hold.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i32, i64
from lanewise.lang import Value, Variable
from lanewise.lang.system import atomic_min
from lanewise.schedules import loops
from lanewise.schedules.map import reshaped
from lanewise.schedules.operands import Operand, Ref, Scalar, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.sort import sort
from lanewise.schedules.units import shared_out, units

_AT_ONCE = 4  # Survivors whose loads a work-item has in flight.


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
    kernel: Any = _thin_out, method
    share = shared_out(plan, rows, ns)
    if plan.target.is_gpu and method == "hard":
        kernel, share = [_thin_out_together], {"tasks": rows, "ns": ns}
    plan.launch(
        *kernel,
        **share,
        kept=kept,
        planes=plan.temporary((rows, 5, considered + plan.target.lanes(work)), work),
        given=[boxes, scores, order, counts],
        rule=rule,
        sizes=(classes, most, background),
    )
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


def _overlap(a: Sequence[Value], b: Sequence[Value], extra: Value) -> Value:
    """Intersection over union. A side is `extra` longer than the distance of its ends.

    A NaN corner makes its box's area NaN, so that the box overlaps nothing.
    """

    def area(box: Sequence[Value]) -> Value:
        width, height = (lang.at_least(0, box[i + 2] - box[i] + extra) for i in (0, 1))
        return width * height

    shared = area([*map(lang.at_least, a[:2], b[:2]), *map(lang.at_most, a[2:], b[2:])])
    return lang.at_least(shared / (area(a) + area(b) - shared), 0)  # NaN counts as 0.


def _candidate(
    given: list[Ref], rule: list[Uniform], row: Value, image: Value, label: Value, place: Value
) -> tuple[list[Value], Value]:
    """A box and its score, which is NaN if the box is too small."""
    (boxes, scores, order, _), (_, extra, min_size, *_) = given, rule
    index = lang.convert(order.element(row, place), i64)
    box = [boxes.element(image, label, index, i) for i in range(4)]
    side = lang.at_most(box[2] - box[0], box[3] - box[1]) + extra.value
    return box, lang.select(side < min_size.value, math.nan, scores.element(image, label, index))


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
    (_, _, order, counts), (classes, most, background) = given, sizes
    threshold, extra, _, eta, sigma, lowest = (x.value for x in rule)
    work = planes.pointer.dtype
    lanes = lang.current_target().lanes(work)
    absent = lang.splat(lang.constant(math.nan, work), lanes)

    def thin_out(row: Value) -> None:
        image, label = loops.unravel(row, [0, classes])
        count = lang.select(label == background, 0, lang.convert(counts.element(row), i64))
        *corners, waiting = (planes.at(row, i).pointer for i in range(5))
        taken = Variable(0)

        def candidates() -> Iterator[tuple[Value, list[Value], Value]]:
            for place in lang.loop(count):
                yield place, *_candidate(given, rule, row, image, label, place)

        def take(place: Value, score: Value) -> None:
            kept[0].at(row).store(taken.value, score)
            kept[1].at(row).store(taken.value, order.element(row, place))
            taken.value += 1

        def overlaps(box: list[Value], stop: Value) -> Iterator[tuple[Value, Value]]:
            for at in lang.loop(0, stop, lanes):
                found = _overlap(box, [(plane + at).load(lanes) for plane in corners], extra)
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


def _thin_out_together(
    *,
    kept: list[Ref],
    planes: Ref,
    given: list[Ref],
    rule: list[Uniform],
    sizes: list[Value],
) -> None:
    """Hard thinning by a group. Each item holds a candidate, and its worst overlap so far.

    After each barrier the first that is still allowed survives. The planes hold the survivors.
    """
    (_, _, order, counts), (classes, most, background) = given, sizes
    threshold, extra, _, eta, *_ = (x.value for x in rule)
    items, item, row = lang.current_target().group_size, lang.item(), lang.task()
    image, label = loops.unravel(row, [0, classes])
    count = lang.select(label == background, 0, lang.convert(counts.element(row), i64))
    corners = [planes.at(row, i).pointer for i in range(4)]
    held, winners = lang.local(threshold.dtype, 4 * items), lang.local(i32, 3)
    taken, turn, allowed = Variable(0), Variable(0), Variable(threshold)
    with lang.when(item == 0):
        winners[0] = items
    for start in lang.loop(0, count, items):
        box, score = _candidate(
            given, rule, row, image, label, lang.at_most(start + item, count - 1)
        )
        (held + 4 * item).store(lang.vector(box))
        lang.barrier(is_global=True)
        worst = Variable(lang.constant(-math.inf, threshold.dtype))
        for at in lang.loop(0, taken.value, _AT_ONCE):
            some = [lang.at_most(at + i, taken.value - 1) for i in range(_AT_ONCE)]
            for other in [[plane[i] for plane in corners] for i in some]:
                worst.value = lang.at_least(worst.value, _overlap(box, other, extra))
        waits, slot = Variable((start + item < count) & ~lang.is_nan(score)), Variable(-1)
        with lang.forever():  # Three winners take turns, so that a step needs one barrier.
            winner, turn.value = (
                winners + turn.value,
                lang.select(turn.value == 2, 0, turn.value + 1),
            )
            with lang.when(item == 0):
                winners[turn.value] = items
            with lang.when(waits.value & ~(worst.value > allowed.value)):
                atomic_min(winner, lang.convert(item, i32))
            lang.barrier()
            first = lang.convert(winner.load(), i64)
            lang.leave((first == items) | (taken.value == most))
            overlap = _overlap(box, [held[4 * first + i] for i in range(4)], extra)
            worst.value, waits.value = (
                lang.at_least(worst.value, overlap),
                waits.value & (item > first),
            )
            slot.value = lang.select(item == first, taken.value, slot.value)
            taken.value += 1
            allowed.value *= lang.select(allowed.value > 0.5, eta, 1)
        with lang.when(slot.value >= 0):
            for plane, corner in zip(corners, box):
                plane[slot.value] = corner
            kept[0].at(row).store(slot.value, score)
            kept[1].at(row).store(slot.value, order.element(row, start + item))
        lang.leave(taken.value == most)
    for at in lang.loop(taken.value + item, most, items):
        kept[0].at(row).pointer[at] = math.nan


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
