"""Blend: each output pixel mixes the rows and columns of an image that two tables name."""

from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32, i64
from lanewise.lang import Index, Value, convert, select
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.map import with_packed_pixels
from lanewise.schedules.operands import Ref, Uniform, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, split_rows

_NARROW = 4  # Lanes, for pixels of up to this many channels.


def blend(plan: Plan, results: list[View], operands: Sequence[Any], is_linear: bool) -> None:
    """Fill float32 NHWC images from those of a source that `batches` names.

    For each output image and each of its rows, three tables hold two source rows and the share of
    the second; three more do so for columns. They lie in the source, or are -1 for `outside`.
    """
    [out], (image, batches, outside, *tables) = results, operands
    ns = estimate(out.size, [out], 40) + 2 * out.size / out.shape[-1]
    if plan.target.is_gpu:
        lanes, tasks, share = 1, ceil_div(out.size, plan.target.group_size), (0, 0)
    else:
        image = with_packed_pixels(plan, image)
        lanes = _NARROW if out.shape[-1] <= _NARROW else plan.target.lanes(f32)
        tasks, share = split_rows(out.shape[:-1], ns)
    plan.launch(
        _blend,
        is_linear,
        lanes,
        tasks=tasks,
        ns=ns,
        out=out,
        image=image,
        batches=batches,
        outside=outside,
        tables=tables,
        shape=out.shape,
        extents=image.shape,
        share=share,
    )


def _blend(
    is_linear: bool,
    lanes: int,
    *,
    out: Ref,
    image: Ref,
    batches: Ref,
    outside: Uniform,
    tables: list[Ref],
    shape: list[Value],
    extents: list[Value],
    share: list[Value],
) -> None:
    def taps(axis: int, box: Value, at: Value) -> list[Value]:
        *places, weight = (table.element(box, at) for table in tables[3 * axis : 3 * axis + 3])
        return [convert(places[0], i64), convert(places[is_linear], i64), weight]

    def source_of(box: Value) -> Ref:
        return image.at(lang.clamp(lang.saturate(batches.element(box), i64), 0, extents[0] - 1))

    def mixed(a: Value, b: Value, weight: Value) -> Value:
        both = lang.multiply_add(b, weight, a * (1 - weight)) if is_linear else a
        # An infinity must not spread through a weight of 0.
        return select(weight == 0, a, both)

    def store(x: Value, channel: Index, count: Value | None, is_inside: bool = False) -> None:
        def pixel(row: Value, column: Value) -> Value:
            place = [i if is_inside else lang.at_least(i, 0) for i in (row, column)]
            value = convert(source.at(*place).load(channel, lanes, count), f32)
            return value if is_inside else select((row | column) < 0, outside.value, value)

        upper, lower = (mixed(pixel(row, x0), pixel(row, x1), across) for row in (y0, y1))
        out.at(box, y, x).store(channel, lang.splat(mixed(upper, lower, down), lanes), count)

    if lang.current_target().is_gpu:
        for box, y, x, channel in loops.own_element(shape):
            (y0, y1, down), (x0, x1, across) = taps(0, box, y), taps(1, box, x)
            source = source_of(box)
            store(x, channel, None)
        return
    for (box, top), height, first, end in loops.row_blocks(shape[:-1], share):
        source = source_of(box)
        # A narrow pixel moves as a whole vector, wherever that stays in the row. The output's
        # extra lanes are then overwritten by the next pixels.
        last, stop = extents[2] - lanes, select(shape[3] <= lanes, end - lanes, -1)
        for y in lang.loop(top, top + height):
            y0, y1, down = taps(0, box, y)
            for x in lang.loop(first, end):
                x0, x1, across = taps(1, box, x)
                is_inside = (y0 | y1 | x0 | x1 | last - x0 | last - x1 | stop - x) >= 0
                with lang.when(is_inside):
                    store(x, 0, None, is_inside=True)
                with lang.when(~is_inside):
                    for channel, count in loops.vectors(shape[3], lanes):
                        store(x, channel, count)
