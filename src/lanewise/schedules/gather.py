"""Gather on a CPU: a map that only reads a table, and in which an index serves many elements.

It may name a run of neighbours, or the same place in each of many rows. So the offsets of a block
of indices are worked out once, by vectors, and plain copies follow.
"""

from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import i64
from lanewise.lang import Formula, Pointer, Value, at_most, loop, when
from lanewise.schedules import loops, runs
from lanewise.schedules.axes import Axis, along, padded
from lanewise.schedules.indexing import TableRef
from lanewise.schedules.operands import Ref, Source
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import estimate, in_context, outgrows_cache, split_rows

_BLOCK = 1024  # Offsets. They take a small part of the first-level cache.
_SHORTEST_LOOP = 64  # Rows with fewer indices are joined.
_LONGEST_RUN_BYTES = 64 << 10  # A map shares a longer one among threads.
_LANES = 16
_NS_PER_COPY = 0.25  # On Zen 5.


def gather(plan: Plan, formula: Formula, views: Sequence[Any], axes: Sequence[Axis]) -> bool:
    """Do the map if it is such a gather. The first of `views` is the output."""
    if (which := _table_read(formula)) is None:
        return False

    def keeps_index(axis: Axis) -> bool:
        return not any(stride for i, stride in enumerate(axis.strides[1:]) if i != which)

    *outer, last = axes
    if keeps_index(last) and last.strides[0] == last.strides[1 + which] == 1:
        axes, length = outer, last.extent
    elif outer and keeps_index(outer[-1]) and not keeps_index(last):
        length = 1
    else:
        return False
    if length * views[0].dtype.itemsize > _LONGEST_RUN_BYTES:
        return False
    *_, rows, columns = axes = padded(axes, 3, views)
    out, *inputs = along(views, axes)
    touched = [views[0], min(views[0], views[1 + which].whole, key=lambda x: x.nbytes)]
    ns = in_context(plan, estimate(0, [views[0]] * 2) + out.size * _NS_PER_COPY)
    tasks, share = split_rows(out.shape, ns, step=1)
    # Going down the rows block by block would fetch each row of the table many times.
    height = rows.extent if keeps_index(rows) and share[1] <= _BLOCK else 1
    can_join = rows.strides[0] == share[1] * columns.strides[0] and not columns.strides[1 + which]
    plan.launch(
        _gather,
        formula,
        which,
        length > 1,
        tasks=tasks,
        ns=ns,
        out=out,
        inputs=inputs,
        shape=out.shape,
        share=share,
        length=length,
        heights=(height, max(_SHORTEST_LOOP // share[1], 1) if can_join else 1),
        streams=out.buffer is plan.streamed or outgrows_cache(touched),
    )
    return True


def _table_read(formula: Formula) -> int | None:
    """Which input is the table, if the formula ends in its only lookup."""
    lookups = [i for i, step in enumerate(formula.steps) if step[0] == "lookup"]
    if lookups != [len(formula.steps) - 1] or formula.result != len(formula.dtypes) - 1:
        return None
    _, _, (table, *_), _ = formula.steps[-1]
    return table


def _gather(
    formula: Formula,
    which: int,
    has_runs: bool,
    *,
    out: Ref,
    inputs: list[Source],
    shape: list[Value],
    share: list[Value],
    length: Value,
    heights: list[Value],
    streams: Value,
) -> None:
    """`heights` say how many rows have the same offsets, and how many of them one loop copies."""
    table = inputs[which]
    assert isinstance(table, TableRef)
    offsets, (alike, joined) = lang.private(i64, _BLOCK), heights

    def locate(rows: list[Source], start: Value, width: Value) -> None:
        for x, count in loops.vectors(width, _LANES):
            given: list[Any] = [row.load(start + x, _LANES, count) for row in rows]
            given[which] = table.offset  # So the lookup gives where it would read.
            (offsets + x).store(lang.splat(lang.convert(formula(*given), i64), _LANES))

    def copy(target: Ref, source: Ref, start: Value, count: Value) -> None:
        def places(x: Value) -> tuple[Pointer, Pointer]:
            return target.at(start + x).pointer, source.at(start + x).pointer + offsets[x]

        if has_runs:
            runs.copy_any(count, places, length, out.pointer.dtype, streams != 0)
        else:
            runs.copy_exactly(count, places, 1)

    for (*outer, top), height, first, end in loops.row_blocks(shape, share, lambda _: alike):
        for start in loop(first, end, _BLOCK):
            width = at_most(end - start, _BLOCK)
            locate([x.row(*outer, top) for x in inputs], start, width)
            for x in loop(width, at_most(joined, height) * width):
                offsets[x] = offsets[x - width] + table.ref.strides[-2]
            for y in loop(top, top + height, joined):
                count = at_most(joined, top + height - y) * width
                copy(out.at(*outer, y), table.ref.at(*outer, y), start, count)
    with when(streams != 0):
        lang.drain()
