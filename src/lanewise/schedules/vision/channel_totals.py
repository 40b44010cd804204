"""Reduces each channel of an image to several totals, in one pass over its interleaved rows."""

from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i32, unsigned
from lanewise.lang import Formula, Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.map import reshaped
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.reduction.reduce import reduce_into
from lanewise.schedules.reduction.reducer import Reducer, Reduction, State
from lanewise.schedules.units import shared_out, units
from lanewise.schedules.vision.channel_rows import longest_rows, part_runs, split_images
from lanewise.schedules.work import estimate, task_count

_MOST_PARTS = 64


def channel_totals(
    plan: Plan, results: Sequence[View], operands: Sequence[Operand], *reducers: Reducer
) -> None:
    """Fill an (N, C) result for each reducer from an (N, H, W, C) image with at least one pixel.

    A partial or a total of these reducers must be one value.
    """
    [image] = operands
    assert isinstance(image, View)
    if image.size == 0:
        return
    batch, _, _, channels = image.shape
    results = [reshaped(plan, out, (batch, channels)) for out in results]
    if plan.target.is_gpu:
        for out, reducer in zip(results, reducers):
            whole = Reduction(None, reducer, Formula.identity(out.dtype))
            reduce_into(plan, out, whole, [image], image.shape, (1, 2), [], is_along=True)
        return
    rows = longest_rows(plan, image)
    split = split_images(rows, channels, min(task_count(_ns(rows) / batch / 2), _MOST_PARTS))
    totals = part_totals(plan, rows, channels, split, reducers)
    given: dict[str, Any] = {"outs": results, "totals": totals, "sizes": (channels, split[0])}
    plan.launch(_add_parts, reducers, **shared_out(plan, batch * channels, totals[0].size), **given)


def _ns(rows: View) -> float:
    return estimate(rows.size, [rows], rows.dtype.itemsize)


def part_totals(
    plan: Plan, rows: View, channels: int, split: Sequence[int], reducers: Sequence[Reducer]
) -> list[View]:
    """On a CPU, each reducer's total for every part of `split_images`, and every channel."""
    tasks = rows.shape[0] * split[0]
    totals = [plan.temporary((tasks, channels), x.total_types()[0]) for x in reducers]
    given = {"rows": rows, "totals": totals, "split": split}
    plan.launch(_total_part, tuple(reducers), channels, tasks=tasks, ns=_ns(rows), **given)
    return totals


class _Running:
    """One reducer's totals for some vectors in a row, after which the channels repeat."""

    def __init__(self, reducer: Reducer, lanes: int, vectors: int) -> None:
        self._reducer, self._lanes = reducer, lanes
        self._totals = [Variable(reducer.nothing()[0], lanes) for _ in range(vectors)]

    def begin(self) -> None:
        self._partials = [Variable(self._reducer.empty()[0], self._lanes) for _ in self._totals]

    def step(self, vector: int, elements: Value, count: Value | None) -> None:
        if count is not None and self._reducer.neutral != 0:
            counter = unsigned(elements.dtype)
            inside = lang.iota(counter, elements.lanes) < lang.convert(count, counter)
            elements = lang.select(inside, elements, self._reducer.neutral)
        partial = self._partials[vector]
        [partial.value] = self._reducer.step([partial.value], [elements])

    def end(self) -> None:
        for total, partial in zip(self._totals, self._partials):
            widened = self._reducer.widen([partial.value], lang.as_value(0))
            [total.value] = self._reducer.combine([total.value], widened)

    def of_channel(self, channel: int, channels: int) -> Value:
        """The total of the lanes that have this channel."""
        nothing, lanes = lang.splat(self._reducer.nothing()[0], self._lanes), range(self._lanes)
        own: State = [nothing]
        for i, total in enumerate(self._totals):
            others = [(i * self._lanes + lane) % channels != channel for lane in lanes]
            order = [lane + self._lanes * other for lane, other in zip(lanes, others)]
            own = self._reducer.combine(own, [lang.shuffle(total.value, nothing, order)])
        return lang.fold_lanes(self._reducer.combine, own)[0]


def _total_part(
    reducers: Sequence[Reducer], channels: int, *, rows: Ref, totals: list[Ref], split: list[Value]
) -> None:
    lanes = max(map(lang.current_target().lanes, (i32, reducers[0].empty()[0].dtype)))
    # A step that takes several neighbours into one lane would mix channels.
    width = lanes * (min(reducer.group for reducer in reducers) if channels == 1 else 1)
    vectors = 3 if channels == 3 else 4
    running, stride = [_Running(reducer, lanes, vectors) for reducer in reducers], vectors * width

    def take(run: Ref, first: Value, left: Value | None = None) -> None:
        for i in range(vectors):
            count = None if left is None else lang.clamp(left - i * width, 0, width)
            elements = run.load(first + i * width, width, count)
            for each in running:
                each.step(i, elements, count)

    longest = stride * min(x.steps for x in reducers)
    for run, _, length in part_runs(rows, split, lang.task(), longest):
        for each in running:
            each.begin()
        whole = length // stride * stride
        for first in lang.loop(0, whole, stride):
            take(run, first)
        with lang.when(whole < length):
            take(run, whole, length - whole)
        for each in running:
            each.end()
    for out, each in zip(totals, running):
        for channel in range(channels):
            out.at(lang.task()).store(channel, each.of_channel(channel, channels))


def _add_parts(
    reducers: Sequence[Reducer],
    *,
    share: list[Value],
    outs: list[Ref],
    totals: list[Ref],
    sizes: list[Value],
) -> None:
    channels, parts = sizes
    for unit in units(share):
        image, channel = loops.unravel(unit, [0, channels])
        for reducer, out, partials in zip(reducers, outs, totals):
            total = Variable(reducer.nothing()[0])
            for part in lang.loop(image * parts, (image + 1) * parts):
                [total.value] = reducer.combine([total.value], [partials.element(part, channel)])
            out.at(image).store(channel, total.value)
