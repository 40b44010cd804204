"""Finds where each channel of an image first has its smallest and its largest value.

A CPU takes both extremes of every part in one pass, and then searches only the parts that won.
"""

from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i64, unsigned
from lanewise.lang import Formula, Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.map import reshaped
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.reduction.reduce import reduce_into
from lanewise.schedules.reduction.reducer import Reducer, Reduction
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.vision.channel_rows import in_channel, longest_rows, part_runs, split_images
from lanewise.schedules.vision.channel_totals import part_totals

_PART_BYTES, _MOST_PARTS = 16 << 10, 128


def is_same(a: Value, b: Value) -> Value:
    return (a == b) | (lang.is_nan(a) & lang.is_nan(b))


def first_extremes(
    plan: Plan,
    results: Sequence[View],
    operands: Sequence[Operand],
    plain: Sequence[Reducer],
    locating: Sequence[Reducer],
) -> None:
    """Fill an (N, C) result of y * W + x for each extreme, from an (N, H, W, C) image.

    Each extreme has a `plain` reducer, and one whose total also holds the position.
    """
    [image] = operands
    assert isinstance(image, View)
    if image.size == 0:
        return
    batch, _, _, channels = image.shape
    outs = [reshaped(plan, out, (batch, channels)) for out in results]
    if plan.target.is_gpu:
        position = Formula.trace(lambda _, at: at, [image.dtype, i64])
        for out, reducer in zip(outs, locating):
            whole = Reduction(None, reducer, position)
            reduce_into(plan, out, whole, [image], image.shape, (1, 2), [], is_along=True)
        return
    rows = longest_rows(plan, image)
    split = split_images(rows, channels, min(rows.nbytes // batch // _PART_BYTES, _MOST_PARTS))
    totals = part_totals(plan, rows, channels, split, plain)
    shared = shared_out(plan, batch * channels, 100 * batch * channels)
    given: dict[str, Any] = {"outs": outs, "totals": totals, "rows": rows, "split": split}
    plan.launch(_search, tuple(plain), channels, **shared, **given)


def _search(
    reducers: Sequence[Reducer],
    channels: int,
    *,
    share: list[Value],
    outs: list[Ref],
    totals: list[Ref],
    rows: Ref,
    split: list[Value],
) -> None:
    for unit in units(share):
        image, channel = unit // channels, unit % channels
        first = image * split[0]
        for reducer, out, partials in zip(reducers, outs, totals):
            best, winner = Variable(partials.element(first, channel)), Variable(first)
            for part in lang.loop(first + 1, first + split[0]):
                [merged] = reducer.merge([best.value], [partials.element(part, channel)])
                winner.value = lang.select(is_same(merged, best.value), winner.value, part)
                best.value = merged
            place = _first_place(rows, split, winner.value, best.value, channel, channels)
            out.at(image).store(channel, place // channels)


def _first_place(
    rows: Ref, split: list[Value], part: Value, wanted: Value, channel: Value, channels: int
) -> Value:
    counter, lanes = unsigned(wanted.dtype), lang.current_target().lanes(wanted.dtype)
    place = Variable(-1)
    for run, flat, length in part_runs(rows, split, part):
        for at, count in loops.vectors(length, lanes):
            found = is_same(run.load(at, lanes, count), wanted)
            if channels > 1:
                found &= in_channel(channel, channels, at, counter)
            lane = lang.first_true(found)
            # Leaving the loop over whole vectors does not skip the tail.
            with lang.when(lane < lanes if count is None else (lane < count) & (place.value < 0)):
                place.value = flat + at + lane
                lang.leave()
        lang.leave(place.value >= 0)
    return lang.at_least(place.value, 0)
