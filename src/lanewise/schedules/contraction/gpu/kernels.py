"""The kernels of the contraction on a GPU."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from lanewise import lang
from lanewise.lang import Formula, Pointer, Value, Variable, at_most, groups, loop, select, when
from lanewise.schedules import loops
from lanewise.schedules.axes import floor_power_of_two
from lanewise.schedules.contraction.gpu.staging import Left, Right, Sizes
from lanewise.schedules.contraction.gpu.sums import (
    Arithmetic,
    ItemSums,
    SubgroupSums,
    UnpairedSums,
    crossed,
)
from lanewise.schedules.contraction.gpu.tiling import Tiling
from lanewise.schedules.gpu import wide
from lanewise.schedules.gpu.dividing import Divisor, unravel
from lanewise.schedules.operands import Ref, Source

_BLOCK_TERMS = 512  # Sums of floats are set aside after so many, which bounds their error.
_ROWS_AT_ONCE = 4  # An item fetches their extras together.
WIDEST = 8  # Columns that an item finishes together.


class Form(NamedTuple):
    """What is compiled in."""

    tiling: Tiling
    terms: Arithmetic
    left_lanes: int
    right_lanes: int
    out_is_wide: bool


def add_parts(
    epilogue: Formula,
    *,
    out: Ref,
    parts: Ref,
    extras: list[Source],
    shape: list[Divisor],
    counts: list[Value],
) -> None:
    (splits, size), total = counts, Variable(lang.constant(0, parts.pointer.dtype))
    position = loops.own_position()
    with when(position < size):
        index = unravel(position, shape)
        for part in loop(splits):
            total.value += parts.at(part).pointer[position]
        out.at(*index).pointer.store(epilogue(total.value, *(x.element(*index) for x in extras)))


def contract_on_gpu(
    form: Form,
    epilogue: Formula,
    *,
    out: Ref,
    left: Ref,
    panels: Ref,
    extras: list[Source],
    grid: list[Divisor],
    sizes: Sizes,
    share: Value,
) -> None:
    """`share` is the steps of a group."""
    tiling, dtype = form.tiling, form.terms.dtype
    split, *batch, band, down, across = unravel(lang.task(), grid)
    top, leftmost = down * tiling.rows, (band * grid[-1].number + across) * tiling.columns
    sides = (
        Left(tiling, left.at(*batch), sizes, top, form.left_lanes),
        Right(tiling, panels.at(*batch), sizes, leftmost, form.right_lanes),
    )
    pitch, size = tiling.pitch, tiling.local_terms(dtype)
    memory, first = lang.local(dtype, size), split * share * tiling.depth(dtype)
    stop = at_most(first + share * tiling.depth(dtype), sizes.depth)
    sums = _multiply(form, sides, memory, first, stop, panels.pointer.dtype.is_half)

    # The sums go back through local memory, some rows at a time. That adds up the teams', and
    # gives each item whole vectors of the result.
    height = min(floor_power_of_two(size // (tiling.teams * pitch)), tiling.rows)
    parts = Ref(memory.to(form.terms.sum_type), [height * pitch, pitch, 1])
    out, extras = out.at(split, *batch), [x.at(0, *batch) for x in extras]
    cells = list(sums.cells())
    for start in loop(0, tiling.rows, height):
        lang.barrier()
        for cell in cells:
            with when(start == cell.top // height * height):
                place = parts.at(sums.team, cell.top % height + cell.row, cell.column)
                place.pointer.store_aligned(cell.sums)
        lang.barrier()
        corner = top + start, leftmost
        _finish(form, epilogue, parts, height, corner, out, extras, sizes)


def _multiply(
    form: Form,
    sides: Sequence[Left | Right],
    memory: Pointer,
    first: Value,
    stop: Value,
    is_unpaired: bool,
) -> ItemSums | SubgroupSums:
    """While one stage of local memory is multiplied, the others are being filled."""
    tiling, depth = form.tiling, form.tiling.depth(memory.dtype)
    by_subgroups = UnpairedSums if is_unpaired else SubgroupSums
    sums = by_subgroups(tiling, form.terms) if tiling.by_subgroups else ItemSums(tiling, form.terms)

    def places(stage: lang.Index) -> list[Pointer]:
        start = memory + stage * ((tiling.rows + tiling.columns) * depth)
        return [start, start + tiling.rows * depth]

    def fetch(stage: lang.Index, term: Value, meanwhile: Callable[[], None] = lambda: None) -> None:
        pairs = zip(sides, places(stage))
        finishes = [finish for side, to in pairs for finish in side.start(to, term, stop)]
        meanwhile()
        for finish in finishes:
            finish()
        groups.end_copies()

    for stage in range(tiling.stages - 1):
        fetch(stage, first + stage * depth)
    reading, writing = Variable(0), Variable(tiling.stages - 1)
    for start, end in _blocks(sums, form, first, stop):
        for term in loop(start, end, depth):
            groups.await_copies(tiling.stages - 2)
            lang.barrier()
            ahead = term + (tiling.stages - 1) * depth
            fetch(writing.value, ahead, partial(sums.add, *places(reading.value)))
            writing.value = reading.value
            reading.value = select(reading.value == tiling.stages - 1, 0, reading.value + 1)
    groups.await_copies(0)
    return sums


def _blocks(
    sums: ItemSums | SubgroupSums, form: Form, first: Value, stop: Value
) -> Iterator[tuple[Value, Value]]:
    """Loop over blocks of the depth, whose sums start from zero and are then added up."""
    if form.terms.is_packed:  # Integers are exact, and narrow floats err far more by themselves.
        yield first, stop
        return
    length = _BLOCK_TERMS * form.tiling.teams
    # An offset of zero that the compiler cannot know keeps these out of the registers.
    earlier = lang.private(form.terms.sum_type, 4 * len(sums.vectors)) + (stop >> 62)
    for start in loop(first, stop, length):
        yield start, at_most(start + length, stop)
        with when(start + length < stop):
            for i, total in enumerate(sums.vectors):
                place = earlier + 4 * i
                place.store(total.value + select(start > first, place.load(4), 0))
                total.value = 0
    with when(first + length < stop):
        for i, total in enumerate(sums.vectors):
            total.value += (earlier + 4 * i).load(4)


def _finish(
    form: Form,
    epilogue: Formula,
    parts: Ref,
    height: int,
    corner: tuple[Value, Value],
    out: Ref,
    extras: Sequence[Source],
    sizes: Sizes,
) -> None:
    """Places beyond the edge read the last extras, so that no load has to wait for a store."""
    tiling = form.tiling
    lanes = 1
    if form.out_is_wide:
        most = max(height * tiling.columns // tiling.items, 1)
        lanes = min(wide.BYTES // out.pointer.dtype.itemsize, WIDEST, most)
    item, across = lang.item(tiling.items), tiling.columns // lanes
    own, down = item % across * lanes, tiling.items // across
    column = corner[1] + own
    x, at_once = at_most(column, sizes.columns - lanes), min(height // down, _ROWS_AT_ONCE)

    def sums_of(team: int, row: Value) -> Value:
        if lanes == 1:
            return parts.element(team, row, own if tiling.by_subgroups else own ^ 1)
        stored = parts.at(team, row, own).pointer.load_aligned(lanes)
        return stored if tiling.by_subgroups else crossed(stored)

    for first in loop(item // across, height, max(at_once, 1) * down):
        results = []
        for row in (first + i * down for i in range(max(at_once, 1))):
            one, *others = (sums_of(team, row) for team in range(tiling.teams))
            y = at_most(corner[0] + row, sizes.rows - 1)
            given = [wide.load(extra.at(y), x, lanes) for extra in extras]
            results.append((corner[0] + row, epilogue(sum(others, one), *given)))
        for y, result in results:
            with when((y < sizes.rows) & (column < sizes.columns)):
                (out.at(y).pointer + column).store_aligned(lang.splat(result, lanes))
