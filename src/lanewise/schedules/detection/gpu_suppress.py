"""Hard suppression on a GPU, where a group thins out a class and each item holds a candidate.

Where few may survive, they are found one by one. Otherwise the whole device first compares all
pairs, which leaves the group only bits to combine.
"""

import math
from functools import reduce
from operator import or_
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i32, i64, u32
from lanewise.lang import Value, Variable
from lanewise.lang.system import atomic_add, atomic_min
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.detection.candidates import candidate, class_of, overlap_of
from lanewise.schedules.operands import Ref, Scalar, Uniform
from lanewise.schedules.plan import Plan

_AT_ONCE = 4  # Survivors whose loads a work-item has in flight.
_WORD = 32
_FEW_SURVIVORS = 128  # On an H200 each takes over a microsecond.
_MOST_CANDIDATES = 1 << 15  # Of a class. Their pairs take 128 MB, which bounds all classes too.


def thin_out_by_groups(plan: Plan, **shared: Any) -> None:
    """`shared` has the parameters that all kernels here take."""
    _, _, order, _ = shared["given"]
    _, _, _, eta, *_ = shared["rule"]
    _, most, _ = shared["sizes"]
    (rows, considered), work, items = order.shape, shared["kept"][0].dtype, plan.target.group_size
    blocks = ceil_div(considered, items)
    has_room = rows * (blocks * items) ** 2 <= _MOST_CANDIDATES**2 and items >= _WORD
    if has_room and most > _FEW_SURVIVORS and eta == Scalar.of(1, work):
        pairs = plan.temporary((rows, blocks * items // _WORD, considered), u32)
        plan.launch(_compare, tasks=rows * blocks**2, ns=0, pairs=pairs, blocks=blocks, **shared)
        plan.launch(_by_blocks, tasks=rows, ns=0, pairs=pairs, **shared)
    else:
        planes = plan.temporary((rows, 4, considered), work)
        plan.launch(_one_by_one, tasks=rows, ns=0, planes=planes, **shared)


def _one_by_one(
    *,
    kept: list[Ref],
    planes: Ref,
    given: list[Ref],
    rule: list[Uniform],
    sizes: list[Value],
) -> None:
    """Each item keeps its candidate's worst overlap so far.

    After each barrier the first that is still allowed survives. The planes hold the survivors.
    """
    (_, _, order, _), (_, most, _) = given, sizes
    threshold, extra, _, eta, *_ = (x.value for x in rule)
    items, item, row = lang.current_target().group_size, lang.item(), lang.task()
    image, label, count = class_of(given, sizes, row)
    corners = [planes.at(row, i).pointer for i in range(4)]
    held, winners = lang.local(threshold.dtype, 4 * items), lang.local(i32, 3)
    taken, turn, allowed = Variable(0), Variable(0), Variable(threshold)
    with lang.when(item == 0):
        winners[0] = items
    for start in lang.loop(0, count, items):
        box, score = candidate(
            given, rule, row, image, label, lang.at_most(start + item, count - 1)
        )
        (held + 4 * item).store(lang.vector(box))
        lang.barrier(is_global=True)
        worst = Variable(lang.constant(-math.inf, threshold.dtype))
        for at in lang.loop(0, taken.value, _AT_ONCE):
            some = [lang.at_most(at + i, taken.value - 1) for i in range(_AT_ONCE)]
            for other in [[plane[i] for plane in corners] for i in some]:
                worst.value = lang.at_least(worst.value, overlap_of(box, other, extra))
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
            overlap = overlap_of(box, [held[4 * first + i] for i in range(4)], extra)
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


def _compare(
    *,
    pairs: Ref,
    blocks: Value,
    kept: list[Ref],
    given: list[Ref],
    rule: list[Uniform],
    sizes: list[Value],
) -> None:
    """Give each candidate a bit for every better one that would suppress it."""
    threshold, extra, *_ = (x.value for x in rule)
    items, item = lang.current_target().group_size, lang.item()
    row, *starts = loops.unravel(lang.task(), [0, blocks, blocks])
    (image, label, count), (own, other) = class_of(given, sizes, row), (x * items for x in starts)
    held = lang.local(threshold.dtype, 4 * items)
    with lang.when((other <= own) & (own < count)):
        box, staged = (
            candidate(given, rule, row, image, label, lang.at_most(start + item, count - 1))[0]
            for start in (own, other)
        )
        (held + 4 * item).store(lang.vector(staged))
        lang.barrier()
        for first in lang.loop(0, items, _WORD):
            bits = Variable(lang.constant(0, u32))
            for i in lang.loop(lang.clamp(own + item - other - first, 0, _WORD)):
                overlap = overlap_of(box, [held[4 * (first + i) + n] for n in range(4)], extra)
                bits.value |= lang.convert(overlap > threshold, u32) << lang.convert(i, u32)
            with lang.when(own + item < count):
                pairs.at(row, (other + first) // _WORD).store(own + item, bits.value)


def _by_blocks(
    *, pairs: Ref, kept: list[Ref], given: list[Ref], rule: list[Uniform], sizes: list[Value]
) -> None:
    """Settle a block of candidates at a time, with a bit for each survivor."""
    (_, _, order, _), (_, most, _) = given, sizes
    items, item, row = lang.current_target().group_size, lang.item(), lang.task()
    (image, label, count), taken = class_of(given, sizes, row), Variable(0)
    survivors = lang.local(u32, _MOST_CANDIDATES // _WORD)
    for start in lang.loop(0, count, items):
        place, first = lang.at_most(start + item, count - 1), start // _WORD
        _, score = candidate(given, rule, row, image, label, place)
        hits = Variable(lang.constant(0, u32))
        for word in lang.loop(first):
            hits.value |= pairs.element(row, word, place) & survivors[word]
        is_free = (start + item < count) & ~lang.is_nan(score) & (hits.value == 0)
        rivals = [pairs.element(row, first + i, place) for i in range(items // _WORD)]
        survives = _settled(survivors + first, rivals, is_free)
        slot = taken.value + _count_before(survivors + first, item)
        with lang.when(survives & (slot < most)):
            kept[0].at(row).store(slot, score)
            kept[1].at(row).store(slot, order.element(row, place))
        taken.value += _count_before(survivors + first, lang.as_value(items))
        lang.leave(taken.value >= most)
    for at in lang.loop(taken.value + item, most, items):
        kept[0].at(row).pointer[at] = math.nan


def _settled(survivors: lang.Pointer, rivals: list[Value], is_free: Value) -> Value:
    """Whether this item survives. All revise that together until none changes its mind.

    Rivals come earlier, so each round settles at least one more, and mostly a few rounds do.
    """
    item, changes = lang.item(), lang.local(i32, 1)
    bit = lang.constant(1, u32) << lang.convert(item % _WORD, u32)
    survives, seen = Variable(is_free & False), Variable(lang.constant(0, i32))
    lang.barrier()
    with lang.when(item < len(rivals)):
        survivors[item] = 0
    with lang.when(item == 0):
        changes[0] = 0
    lang.barrier()
    with lang.forever():
        now = is_free & (reduce(or_, (x & survivors[i] for i, x in enumerate(rivals))) == 0)
        lang.barrier()
        with lang.when(now != survives.value):
            atomic_add(survivors + item // _WORD, lang.select(now, bit, -bit))
            atomic_add(changes, 1)
        lang.barrier()
        survives.value, before, seen.value = now, seen.value, changes[0]
        lang.leave(seen.value == before)
    return survives.value


def _count_before(words: lang.Pointer, end: Value) -> Value:
    """The set bits of a block that come before bit `end`."""
    total = lang.constant(0, u32)
    for i in range(lang.current_target().group_size // _WORD):
        x = words[i] & lang.convert(
            (lang.as_value(1) << lang.clamp(end - i * _WORD, 0, _WORD)) - 1, u32
        )
        x -= x >> 1 & 0x55555555
        x = (x & 0x33333333) + (x >> 2 & 0x33333333)
        total += ((x + (x >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24
    return lang.convert(total, i64)
