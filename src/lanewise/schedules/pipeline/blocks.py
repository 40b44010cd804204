"""A pipeline's kernel for large images on a GPU.

In the interior a work-item computes a block of pixels in its registers, with wide accesses and no
thought of borders. In the frame around that it computes one pixel from scratch, unless the
pipeline is so deep that the frame is better left to tiles.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.core.shapes import Shape
from lanewise.lang import Target, Value, when
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, round_up
from lanewise.schedules.gpu import wide
from lanewise.schedules.operands import Ref, View
from lanewise.schedules.pipeline.order import Axis, Order, Span
from lanewise.schedules.pipeline.pixels import Access, Origin, Pixels, Place
from lanewise.schedules.pipeline.stages import (
    COLUMNS,
    MOST_MIXED,
    ROWS,
    SAMPLED,
    Image,
    Near,
    Stage,
)
from lanewise.schedules.pipeline.tiles import (
    Rectangle,
    counts_in,
    nth_piece,
    pieces_in,
    write_pixel,
)
from lanewise.schedules.plan import Plan

_LARGE = 1 << 18  # Elements. Smaller images all have one kernel.
_BLOCKS = (4, 8), (4, 4), (2, 8), (2, 4), (1, 8), (1, 4)  # The first that fits is taken.
_MOST_OPERATIONS = 5000  # Of a block. More take too long to compile.
_MOST_HELD = 160  # Elements of one stage, in a block of several rows. More would spill.
_MOST_IN_FRAME = 2500  # Operations for one pixel.
_PIXEL = 1, 1
_SLICE = 4  # Of many channels, an item has so many.
_FULL = 256  # Items that keep a compute unit busy.


class _Form(NamedTuple):
    """What is compiled in."""

    block: tuple[int, int]
    sources: tuple[tuple[int, Access], ...]
    outs: tuple[Access, ...]
    has_frame: bool


def launch(
    plan: Plan,
    order: Order,
    outs: Sequence[View],
    operands: Sequence[Any],
    extents: Sequence[Shape],
    whole: Rectangle,
) -> list[Rectangle]:
    """Compute as much of a region as blocks suit, and return what is left."""
    (batch, _, _, channels), area = outs[0].shape, pieces_in([whole], _PIXEL)
    slices = _slices(order)
    is_large = slices and batch * area * channels >= _LARGE
    if not is_large or (block := _choose(order, plan.target, batch * area * slices)) is None:
        return [whole]
    inner = [_interior(order, axis, extents, whole[axis], block[axis]) for axis in (ROWS, COLUMNS)]
    if 2 * pieces_in([inner], _PIXEL) < area:
        return [whole]
    images = {x.position for stage in order.stages for x, _ in stage.images() if type(x) is Image}
    most = _SLICE if slices > 1 else wide.BYTES
    sources = tuple((i, Access.of(operands[i], most)) for i in sorted(images))
    frame, items = _frame(whole, inner), plan.target.group_size
    has_frame = _operations(_elements(order, _PIXEL, shares=False)) <= _MOST_IN_FRAME
    framing = ceil_div(batch * slices * pieces_in(frame, _PIXEL), items) * has_frame
    plan.launch(
        by_blocks,
        order,
        _Form(block, sources, tuple(Access.of(x, most) for x in outs), has_frame),
        tasks=framing + ceil_div(batch * slices * pieces_in([inner], block), items),
        ns=0,
        outs=outs,
        operands=operands,
        extents=extents,
        rows=whole[ROWS],
        inner=inner,
        counts=(batch, framing),
    )
    return [] if has_frame else frame


def _slices(order: Order) -> int:
    """Among how many items a pixel's channels are shared, or 0 if they cannot be."""
    if (channels := order.outputs[0].channels) <= MOST_MIXED:
        return 1
    is_alike = all(x.channels == channels for stage in order.stages for x, _ in stage.images())
    is_plain = is_alike and not any(stage.mixes for stage in order.stages)
    return channels // _SLICE if is_plain and channels % _SLICE == 0 else 0


def _choose(order: Order, target: Target, pixels: int) -> tuple[int, int] | None:
    for block in _BLOCKS:
        elements = _elements(order, block, shares=True)
        is_held = block[ROWS] == 1 or max(elements.values()) <= _MOST_HELD
        is_full = block == _BLOCKS[-1] or pixels >= math.prod(block) * _FULL * target.units
        if is_held and is_full and _operations(elements) <= _MOST_OPERATIONS:
            return block
    return None


def _elements(order: Order, block: Sequence[int], shares: bool) -> dict[Image | Stage, int]:
    """About how many of each image a block needs. It `shares` those that windows have in common."""

    def needed(pixels: int, reach: Near | None) -> int:
        if reach is SAMPLED:
            return 2 * pixels
        taps = reach.high + 1 - reach.low
        return int(reach.centre(pixels - 1)) + taps if shares else pixels * taps

    sizes: dict[Image | Stage, Sequence[int]] = dict.fromkeys(order.outputs, block)
    for stage in reversed(order.stages):
        for source, read in stage.images():
            own = list(map(needed, sizes[stage], (read.rows, read.columns)))
            sizes[source] = list(map(max, own, sizes.get(source, own)))
    slices = _slices(order)
    return {x: math.prod(size) * x.channels // slices for x, size in sizes.items()}


def _operations(elements: dict[Image | Stage, int]) -> int:
    return sum(n * (x.body.operations if isinstance(x, Stage) else 1) for x, n in elements.items())


def _interior(order: Order, number: int, extents: Sequence[Shape], whole: Span, step: int) -> Span:
    """Along one axis, the blocks that meet no border before they meet a sampling."""
    axis = Axis(number, [x[number] for x in extents], min, max)

    def is_inside(start: int) -> bool:
        spans: dict[Image | Stage, Span] = dict.fromkeys(order.outputs, (start, start + step))
        for stage in reversed(order.stages):
            for source, read in stage.images():
                if stage in spans and read.along(number) is not SAMPLED:
                    reached = axis.reached(stage, read, *spans[stage])
                    spans[source] = axis.union([reached, spans.get(source, reached)])
        return all(first >= 0 and end <= axis.extents[x.grid] for x, (first, end) in spans.items())

    starts = range(round_up(whole[0], step), whole[1] - step + 1, step)
    if (first := next(filter(is_inside, starts), None)) is None:
        return whole[0], whole[0]
    return first, next(filter(is_inside, reversed(starts))) + step


def _frame(whole: Rectangle, inner: Rectangle) -> list[Rectangle]:
    """What is above, below, left and right of `inner`."""
    (rows, columns), ((top, bottom), (left, right)) = whole, inner
    across = [[span, columns] for span in ((rows[0], top), (bottom, rows[1]))]
    return [*across, *([(top, bottom), span] for span in ((columns[0], left), (right, columns[1])))]


def by_blocks(
    order: Order,
    form: _Form,
    *,
    outs: list[Ref],
    operands: list[Any],
    extents: list[list[Value]],
    rows: Span,
    inner: list[Span],
    counts: list[Value],
) -> None:
    """`counts` are the images, and the first tasks, which have the frame."""
    (batch, framing), items = counts, lang.current_target().group_size
    slices = _slices(order)

    def own(task: Value) -> tuple[Value, list[Any], list[Ref]]:
        """This item's number, and the operands and results from its first channel on."""
        flat = task * items + lang.item()
        first, moved = (flat - flat // slices * slices) * _SLICE, [*operands, *outs]
        for i in [*dict(form.sources), *range(len(operands), len(moved))] * (slices > 1):
            moved[i] = Ref(moved[i].at(0, 0, 0, first).pointer, moved[i].strides)
        return flat // slices, moved[: len(operands)], moved[len(operands) :]

    if form.has_frame:
        with when(lang.task() < framing):
            nth, reads, writes = own(lang.task())
            frame = _frame([rows, (lang.as_value(0), extents[order.outputs[0].grid][1])], inner)
            image, ((y, _), (x, _)) = nth_piece(frame, _PIXEL, nth)
            with when(image < batch):
                channels = range(_SLICE if slices > 1 else 0)
                write_pixel(Pixels(reads, extents, image, {}), order, writes, y, x, channels)

    nth, reads, writes = own(lang.task() - framing)
    with when((lang.task() >= framing) & (nth < batch * pieces_in([inner], form.block))):
        image, *index = loops.unravel(nth, [0, *counts_in(inner, form.block)])
        ys, xs = (
            [Place(origin, i) for i in range(origin.multiple)]
            for origin in (
                Origin(span[0] + i * n, n, True) for span, i, n in zip(inner, index, form.block)
            )
        )
        pixels = Pixels(reads, extents, image, dict(form.sources))
        results = [
            (
                access,
                out.at(image, y.value),
                [pixels.row(x, y, xs, c) for c in range(x.channels // slices)],
            )
            for y in ys
            for x, out, access in zip(order.outputs, writes, form.outs)
        ]
        for access, row, values in results:
            _store(access, row, xs, values)


def _store(
    access: Access, row: Ref, xs: Sequence[Place], channels: Sequence[Sequence[Value]]
) -> None:
    lanes = access.lanes_from(xs[0].origin)
    elements = [(x, c, values[i]) for c, values in enumerate(channels) for i, x in enumerate(xs)]
    if access.steps and access.steps.channel is not None:
        elements.sort(key=lambda element: element[0].offset)
    for i in range(0, len(elements), lanes):
        start, at = access.locate(row, *elements[i][:2])
        (start + at).store_aligned(lang.vector([value for *_, value in elements[i : i + lanes]]))
