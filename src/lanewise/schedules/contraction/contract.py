"""Contract: sums of products, as in a matrix product or a convolution.

The left side is read in place, through a view whose rows and whose depth each have several axes;
that is how a convolution's patches need no buffer. The right side comes as panels. An epilogue
finishes each sum before it is stored.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from lanewise.core.dtypes import i32
from lanewise.lang import Formula
from lanewise.schedules.axes import Axis, along, axes_of, ceil_div, extents, merged, padded
from lanewise.schedules.contraction import dots, kernels, matrix_unit, shallow
from lanewise.schedules.contraction.gpu import contract as gpu
from lanewise.schedules.contraction.gpu.staging import Frame
from lanewise.schedules.contraction.packing import Panels, packed_left, panel_shape
from lanewise.schedules.contraction.shares import Share, choose_share, other_shares
from lanewise.schedules.contraction.terms import Quads, with_correction
from lanewise.schedules.contraction.tiles import choose_tile
from lanewise.schedules.map import copy, dense, reshaped
from lanewise.schedules.operands import Operand, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import PRODUCTS_PER_NS


def contract_into(
    plan: Plan,
    out: View,
    left: View,
    panels: Panels,
    epilogue: Formula,
    extras: Sequence[Operand] = (),
    frames: Sequence[Frame] = (),
) -> None:
    """`out = epilogue(sum(left * right), *extras)`.

    `out` has batch axes, axes of rows, and the columns. `left` holds terms, and has the same batch
    and row axes, and then those of depth. The batch axes of `panels` broadcast to those.
    Only a GPU takes `frames`, for terms whose padding is zero.
    """
    if panels.strategy == "both" or (panels.tile.dots and left.strides[-1] != 1):
        left = packed_left(plan, left, out.ndim - 1)
    if isinstance(panels.terms, Quads) and panels.terms.right_padding.word:
        epilogue = with_correction(epilogue)
        extras = [_row_sums(plan, out, left, panels.terms, panels.shape, frames), *extras]
    _contract_centred(plan, out, left, panels, epilogue, extras, frames)


def _row_sums(
    plan: Plan, out: View, left: View, terms: Quads, shape: Sequence[int], frames: Sequence[Frame]
) -> View:
    """What the right's zero point adds to each row: its product with one vector of that."""
    tile, (*batch, _, depth, _) = choose_tile(plan.target, terms, 1), shape
    words = panel_shape(tile, [1] * len(batch), depth, tile.columns)
    zeros = plan.constant(np.full(words, terms.right_padding.word, terms.dtype.dtype))
    sums = plan.temporary((*out.shape[:-1], tile.columns), i32)
    panel = Panels(**vars(zeros), tile=tile, terms=terms)
    _contract_centred(plan, sums, left, panel, Formula.identity(i32), (), frames)
    return sums.cropped(-1, 0, 1)


def _contract_centred(
    plan: Plan,
    out: View,
    left: View,
    panels: Panels,
    epilogue: Formula,
    extras: Sequence[Operand],
    frames: Sequence[Frame],
) -> None:
    """The contraction with the left's zero point taken off."""
    if isinstance(panels.terms, Quads) and panels.terms.padding.word:
        sums = _column_sums(plan, panels, out.shape[-1])
        lead = panels.ndim - 3
        sums = sums.permuted([*range(lead), *[lead] * (out.ndim - 1 - lead), -1])
        epilogue = with_correction(epilogue)
        extras = [sums, *extras]
    _launch(plan, out, left, panels, epilogue, extras, frames)


def _column_sums(plan: Plan, panels: Panels, columns: int) -> View:
    """What the left's zero point adds to each column: its product with a row of padding."""
    shape = *panels.shape[:-3], 1, columns

    def fill(plan: Plan, sums: View) -> None:
        zeros = dense(plan, panels.terms.padding, panels.shape[-2:-1])
        left = zeros.broadcast((*shape[:-1], panels.shape[-2]))
        _launch(plan, sums, left, panels, Formula.identity(i32), ())

    purpose = "column sums", panels.terms.padding, panels.tile.step
    return plan.derive(panels, purpose, shape, i32, fill)


def _launch(
    plan: Plan,
    out: View,
    left: View,
    panels: Panels,
    epilogue: Formula,
    extras: Sequence[Operand],
    frames: Sequence[Frame] = (),
) -> None:
    if out.size == 0:
        return
    batch, columns = out.shape[: panels.ndim - 3], out.shape[-1]

    def loops(start: int, stop: int) -> list[Axis]:
        axes = axes_of([left], left.shape, range(start, stop))
        return axes if frames else padded(merged(axes), 1 if plan.target.is_gpu else 3, [left])

    row_axes, depth_axes = loops(len(batch), out.ndim - 1), loops(out.ndim - 1, left.ndim)
    rows = math.prod(extents(row_axes))
    flat = (*batch, rows, columns)
    target = out.reshaped(flat)
    if target is None or (target.strides[-1] != 1 and columns > 1):
        staged = plan.temporary(out.shape, out.dtype)
        _launch(plan, staged, left, panels, epilogue, extras, frames)
        copy(plan, out, staged)
        return
    axes = [*axes_of([left], left.shape, range(len(batch))), *row_axes, *depth_axes]
    spread = [x.broadcast(out.shape) for x in extras]
    spread = [reshaped(plan, x, flat) if isinstance(x, View) else x for x in spread]
    target, left = target.restrided(flat, (*target.strides[:-1], 1)), along([left], axes)[0]
    spanning, leading = panels.broadcast((*batch, *panels.shape[-3:])), len(batch) + len(row_axes)
    if plan.target.is_gpu:
        gpu.launch(plan, target, left, leading, frames, spanning, epilogue, spread)
    elif matrix_unit.suits(plan.target, left, leading, panels.terms, panels):
        name = spanning.name(rows, columns)
        matrix_unit.launch(plan, target, left, leading, spanning, epilogue, spread, name)
    else:
        _on_vector_units(plan, target, left, leading, spanning, epilogue, spread)


def _on_vector_units(
    plan: Plan,
    out: View,
    left: View,
    row_axes: int,
    panels: Panels,
    epilogue: Formula,
    extras: Sequence[Operand],
) -> None:
    """`out` has one axis of rows. The first `row_axes` of `left` are those of batch and rows."""
    (*batch, rows, columns), count, tile = out.shape, math.prod(out.shape[:-2]), panels.tile
    ns = (count * max(rows, 4) * math.prod(panels.shape[-3:]) + out.nbytes) / PRODUCTS_PER_NS
    result, patches, right = (_unbatched(x, len(batch)) for x in (out, left, panels))
    # Where the batch lies within each row, as the groups of a convolution do, a thread keeps to
    # the rows that it has just written.
    batch_is_inner = (
        bool(batch) and 0 < left.strides[0] < left.strides[row_axes - 1] and 3 * rows > columns
    )
    general = choose_share(plan.threads, panels, out, left.shape[-1], batch_is_inner)
    share: Share | shallow.Share = general
    others: Iterable[Share | shallow.Share] = other_shares(plan.threads, panels, rows, general)
    if count == 1 and shallow.can_multiply(plan, result, patches, right, epilogue):
        few = shallow.choose_share(plan.threads, patches, right, ns)
        share = few if shallow.pays(result, right) else general
        others = chain([few, general], shallow.other_shares(plan.threads, patches, right), others)
    share = plan.choose_split(f"split of {panels.name(rows, columns)}", share, others)
    if isinstance(share, shallow.Share):
        lone = [_unbatched(x, len(batch)) for x in extras]
        shallow.launch(plan, result, patches, right, epilogue, lone, share, ns)
        return
    plan.launch(
        dots.contract_by_dots if tile.dots else kernels.contract_on_cpu,
        tile,
        epilogue,
        tasks=count * ceil_div(rows, share.rows) * ceil_div(panels.shape[-3], share.panels),
        ns=ns,
        out=out,
        left=left,
        panels=panels,
        extras=extras,
        batch=batch,
        row_shape=left.shape[len(batch) : row_axes],
        # Only a matrix product has edges. Its one axis of depth makes up for their code.
        depth_shape=left.shape[-1:] if tile.edges else left.shape[row_axes:],
        columns=columns,
        ends=panels.ends(columns),
        may_end_short=panels.strategy != "nothing",
        share=(share.rows, share.panels, share.band),
        shares_panel=share.order == "panels",
        rows_first=share.order == "rows",
        is_far=share.fetches,
    )


def _unbatched(x: Any, axes: int) -> Any:
    return x.permuted(range(axes, x.ndim)) if isinstance(x, View) else x
