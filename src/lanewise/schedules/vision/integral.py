"""Integral image: each element is the sum of its channel above it and to its left.

A CPU cuts an image into bands. One launch totals each band's columns, and the next goes down each
band from the totals above it. Bands depend on the shape alone, so threads change no result.
"""

from collections.abc import Sequence

from lanewise import lang
from lanewise.lang import Value, Variable
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div, round_up
from lanewise.schedules.lanes import zeros
from lanewise.schedules.map import reshaped
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.scan import scan, scan_lanes
from lanewise.schedules.vision.channel_rows import packed_rows
from lanewise.schedules.work import estimate, task_count

_MOST_BANDS, _FEWEST_ROWS = 16, 64


def integral(plan: Plan, results: Sequence[View], operands: Sequence[Operand]) -> None:
    """The image is (N, H, W, C). Sums are made in the result's type."""
    [out], [image] = results, operands
    assert isinstance(image, View)
    if out.size == 0:
        return
    out = reshaped(plan, out, image.shape)
    if plan.target.is_gpu:
        along_rows = plan.temporary(out.shape, out.dtype)
        scan(plan, [along_rows], [image], 2, out.dtype)
        scan(plan, [out], [along_rows], 1, out.dtype)
        return
    rows, channels = packed_rows(plan, image), out.shape[3]
    (batch, height, length), ns = rows.shape, estimate(out.size, [out, rows], 8)
    wanted = min(
        task_count(ns / batch), _MOST_BANDS, 1 << (height // _FEWEST_ROWS // 2).bit_length()
    )
    band = ceil_div(height, wanted)
    bands = ceil_div(height, band)
    # Each band has two padded rows: for its own totals, and for its columns' running sums.
    scratch = plan.temporary((batch, bands, 2, round_up(length, 16) + 16), out.dtype)
    given = {"rows": rows, "scratch": scratch, "sizes": (bands, band, height, length)}
    plan.launch(_total_columns, tasks=batch * bands * (bands > 1), ns=ns / 4, **given)
    out = reshaped(plan, out, rows.shape)
    plan.launch(_integrate, channels, tasks=batch * bands, ns=ns, out=out, **given)


def _total_columns(*, rows: Ref, scratch: Ref, sizes: list[Value]) -> None:
    bands, band, _, length = sizes
    work = scratch.pointer.dtype
    lanes = lang.current_target().lanes(work)
    image, part = loops.unravel(lang.task(), [0, bands])
    totals = scratch.at(image, part, 0)
    with lang.when(part < bands - 1):  # Nothing lies below the last.
        for at in lang.loop(0, length, lanes):
            totals.store(at, zeros(work, lanes))
        for y in lang.loop(part * band, (part + 1) * band):
            for at, count in loops.vectors(length, lanes):
                pixels = lang.convert(rows.at(image, y).load(at, lanes, count), work)
                totals.store(at, totals.load(at, lanes) + pixels)


def _integrate(channels: int, *, rows: Ref, scratch: Ref, sizes: list[Value], out: Ref) -> None:
    bands, band, height, length = sizes
    work = scratch.pointer.dtype
    lanes = max(lang.current_target().lanes(work), 4)
    image, part = loops.unravel(lang.task(), [0, bands])
    columns = scratch.at(image, part, 1)
    for at in lang.loop(0, length, lanes):
        total = Variable(lang.constant(0, work), lanes)
        for above in lang.loop(part):
            total.value += scratch.at(image, above, 0).load(at, lanes)
        columns.store(at, total.value)
    for y in lang.loop(part * band, lang.at_most((part + 1) * band, height)):
        _integrate_row(out.at(image, y), rows.at(image, y), columns, length, lanes, channels)


def _integrate_row(
    out: Ref, pixels: Ref, columns: Ref, length: Value, lanes: int, channels: int
) -> None:
    """Add a row to the sums of the `columns`, and store the running sums of those."""
    work = columns.pointer.dtype
    carry = Variable(lang.constant(0, work), lanes)
    # For each lane of the next vector, the last lane of this one that has its channel.
    last = [lanes - channels + i % channels for i in range(lanes)]
    # The carry has the same value in all the lanes of a channel, and mostly need not move.
    turned = [(i + lanes) % channels if lanes % channels else i for i in range(lanes)]
    for at, count in loops.vectors(length, lanes):
        terms = columns.load(at, lanes) + lang.convert(pixels.load(at, lanes, count), work)
        columns.store(at, terms)
        sums = scan_lanes(terms, channels)
        out.store(at, carry.value + sums, count)
        carry.value = lang.take(carry.value, turned) + lang.take(sums, last)
