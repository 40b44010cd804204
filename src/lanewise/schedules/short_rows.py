"""Maps over rows that are too short for a vector, or whose elements lie a few places apart.

These kernels have such extents and strides compiled in, so they serve only large inputs.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise import lang
from lanewise.core.dtypes import integer, u8
from lanewise.lang import Formula, Pointer, Target, Value, loop
from lanewise.schedules import loops
from lanewise.schedules.axes import (
    Axis,
    along,
    ceil_div,
    ceil_power_of_two,
    floor_power_of_two,
    longer_inside,
    padded,
)
from lanewise.schedules.lanes import picked
from lanewise.schedules.operands import Operand, Ref, Source, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.runs import copy_pieces
from lanewise.schedules.work import estimate, split_rows, task_count

_FEWEST_ELEMENTS, _FEWEST_RUNS = 4096, 1024
_FEWEST_REVERSED = 1024  # Elements. A plain map reads those one by one, however long their rows.
_MOST_CHANNELS = 8
_SPARSEST = 4  # Vector loads pay while at least one in this many loaded elements is used.
_MOST_STEPS = 400  # In the copies of a formula, one for each channel.
_LONGEST_RUN_BYTES = 64
_FEWEST_COVERED, _MOST_COVERED_STEPS = 2048, 32  # Rows, and the steps of a light formula.
SHORT_ROW = 64
"""Elements. Tasks never part within such a row."""


class Pixels(NamedTuple):
    """How to read a map as rows of pixels, whose channels follow one another in the output."""

    axes: list[Axis]
    """The last one counts a row's pixels."""
    channels: int
    steps: tuple[tuple[int, int], ...]
    """Each input's stride from pixel to pixel, and from channel to channel."""
    lanes: int


def as_pixels(
    plan: Plan, formula: Formula, views: Sequence[Operand], axes: Sequence[Axis]
) -> Pixels | None:
    """The plan for `map_pixels`, if it applies and a plain map would not fill its vectors."""
    out = views[0]
    assert isinstance(out, View)
    fewest = _FEWEST_REVERSED if min(axes[-1].strides) < 0 else _FEWEST_ELEMENTS
    if out.size < fewest or axes[-1].strides[0] != 1:
        return None
    if axes[-1].extent <= _MOST_CHANNELS:
        *outer, channel = axes
    elif any(stride not in (0, 1) for stride in axes[-1].strides):
        outer, channel = list(axes), Axis(1, (0,) * len(views))
    else:
        return None
    channels, row = channel.extent, outer[-1]
    steps = tuple(zip(row.strides[1:], channel.strides[1:]))
    # Tables and coordinates cannot be shuffled, but one that stays the same need not be.
    is_near = all(
        max(map(abs, step)) <= _SPARSEST * channels if type(x) is View else step == (0, 0)
        for x, step in zip(views[1:], steps)
    )
    if row.strides[0] != channels or not is_near or channels * len(formula.steps) > _MOST_STEPS:
        return None
    narrowest = min(x.dtype.itemsize for x in views if isinstance(x, View))
    lanes = min(plan.target.vector_bytes // narrowest, floor_power_of_two(row.extent))
    return Pixels(outer, channels, steps, lanes) if lanes >= 4 else None


def map_pixels(plan: Plan, formula: Formula, views: Sequence[Operand], pixels: Pixels) -> None:
    """The last vector of a row overlaps its neighbour, so then `out` must not be an input."""
    out, *inputs = along(views, padded(pixels.axes, 4, views))
    ns = estimate(out.size * pixels.channels, views, len(formula.steps) + 2)
    tasks, share = split_rows(out.shape, ns)
    given = {"out": out, "inputs": inputs, "shape": out.shape, "share": share}
    plan.launch(_map_pixels, formula, *pixels[1:], tasks=tasks, ns=ns, **given)


def _map_pixels(
    formula: Formula,
    channels: int,
    steps: Sequence[tuple[int, int]],
    lanes: int,
    *,
    out: Ref,
    inputs: list[Source],
    shape: list[Value],
    share: list[Value],
) -> None:
    """`lanes` pixels at a time fill one vector for each channel that they have."""

    def read(row: Source, step: tuple[int, int], x: Value | int) -> list[Value]:
        if not isinstance(row, Ref):
            return [row.load(0, lanes)] * channels
        if step == (0, 0):
            return [row.element(0)] * channels
        offsets = [i * step[0] + c * step[1] for i in range(lanes) for c in range(channels)]
        first = row.pointer + x * step[0]
        return [picked(first, offsets[at : at + lanes]) for at in range(0, len(offsets), lanes)]

    for (*outer, top), height, first, end in loops.row_blocks(shape, share):
        for y in loop(top, top + height):
            target, rows = out.at(*outer, y).pointer, [x.at(*outer, y) for x in inputs]
            fixed = [None if step[0] else read(row, step, 0) for row, step in zip(rows, steps)]
            for x in loops.overlapping(first, end, lanes):
                for row, whole, (step, _) in zip(rows, inputs, steps):
                    if step < 0 and isinstance(row, Ref) and isinstance(whole, Ref):
                        _prefetch(row.pointer + (whole.strides[-2] + x * step), -step * lanes)
                loaded = [
                    known or read(row, step, x) for known, row, step in zip(fixed, rows, steps)
                ]
                for i, values in enumerate(zip(*loaded)):
                    (target + (x * channels + i * lanes)).store(lang.splat(formula(*values), lanes))


def _prefetch(pointer: Pointer, length: int) -> None:
    """A processor does not foresee the jump from one reversed row to the next."""
    for at in range(0, length, loops.LINE_BYTES // pointer.dtype.itemsize):
        (pointer + -at).prefetch()


class Cover(NamedTuple):
    """A few vectors that cover a row with no loop. The last one ends where the row does."""

    lanes: int
    vectors: int
    width: int | None = None
    """Of rows that are shorter than their one vector."""

    def fill(
        self, row: Ref, length: Value, compute: Callable[[Value, Value | None], Value]
    ) -> None:
        starts = [lang.as_value(i * self.lanes) for i in range(self.vectors)]
        if self.vectors > 1:
            starts[-1] = length - self.lanes
        count = lang.as_value(self.width) if self.width else None
        # All are computed first, since they overlap and the row may be an input too.
        for at, value in [(at, compute(at, count)) for at in starts]:
            row.store(at, value, count)


def cover(target: Target, out: View, formula: Formula) -> Cover | None:
    """How to fill the rows, if they are so many and short that it is worth compiling in."""
    width = out.shape[-1]
    if width == 1 or out.size < _FEWEST_RUNS * width:
        return None
    if width <= _MOST_CHANNELS:
        lanes = ceil_power_of_two(width)
        return Cover(lanes, 1, width if width < lanes else None)
    lanes = min(floor_power_of_two(width), target.lanes(out.dtype))
    vectors = ceil_div(width, lanes)
    # Products pack their operands by copies, and a new size of those should compile nothing.
    pays = out.size >= _FEWEST_COVERED * width and 0 < len(formula.steps) <= _MOST_COVERED_STEPS
    return Cover(lanes, vectors) if pays and vectors <= 4 and width <= SHORT_ROW else None


def has_short_runs(out: View, source: Operand, axes: Sequence[Axis]) -> bool:
    """Whether a copy moves many runs of a few neighbouring elements."""
    run = axes[-1]
    is_short = run.strides == (1, 1) and run.extent * out.dtype.itemsize <= _LONGEST_RUN_BYTES
    return is_short and type(source) is View and out.size >= _FEWEST_RUNS * run.extent


def widened(view: View) -> View | None:
    """`view` with each run along its last axis as one element, if a type has that size."""
    size = view.shape[-1] * view.dtype.itemsize
    words = view.as_words(-1, integer(size, signed=False)) if size in (2, 4, 8) else None
    return words and words.permuted(range(view.ndim - 1))


def copy_runs(plan: Plan, views: Sequence[View], axes: Sequence[Axis]) -> None:
    """Copy each run as two pieces of a power of two bytes, which may overlap."""
    *outer, run = axes
    size, ns = run.extent * views[0].dtype.itemsize, estimate(0, views)
    ns += views[0].size / run.extent / 2
    out, source = along(views, padded(longer_inside(outer, task_count(ns)), 4, views))
    tasks, share = split_rows(out.shape, ns)
    given = {"out": out, "source": source, "shape": out.shape, "share": share, "size": size}
    piece = floor_power_of_two(size)
    plan.launch(_copy_runs, piece, piece == size, tasks=tasks, ns=ns, **given)


def _copy_runs(
    piece: int,
    is_whole: bool,
    *,
    out: Ref,
    source: Ref,
    shape: list[Value],
    share: list[Value],
    size: Value,
) -> None:
    starts: list[Value | int] = [0] if is_whole else [0, size - piece]
    for (*outer, top), height, first, end in loops.row_blocks(shape, share):
        for y in loop(top, top + height):
            for x in loop(first, end):
                writes, reads = (view.at(*outer, y, x).pointer.to(u8) for view in (out, source))
                copy_pieces(writes, reads, piece, starts)
