"""The contraction on a GPU. A work-group has a tile, and takes the depth through local memory.

With few tiles, the depth is shared out too: within a group, and then among groups.
"""

import math
from collections.abc import Sequence

from lanewise.core.errors import Error
from lanewise.lang import Formula
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.contraction.gpu.kernels import WIDEST, Form, add_parts, contract_on_gpu
from lanewise.schedules.contraction.gpu.staging import Frame, Sizes
from lanewise.schedules.contraction.gpu.sums import Arithmetic
from lanewise.schedules.contraction.gpu.tiling import Problem, choose, other_ways
from lanewise.schedules.contraction.packing import Panels, product_name
from lanewise.schedules.gpu import dividing, places, wide
from lanewise.schedules.gpu.dividing import divisors
from lanewise.schedules.operands import Operand, View
from lanewise.schedules.plan import Plan

_BAND = 16  # Tiles across. Groups that run together then share more of what they fetch.


def launch(
    plan: Plan,
    out: View,
    left: View,
    row_axes: int,
    frames: Sequence[Frame],
    panels: Panels,
    epilogue: Formula,
    extras: Sequence[Operand],
) -> None:
    """`out` has one axis of rows. The first `row_axes` of `left` are those of batch and rows."""
    (*batch, rows, columns), depth, terms = out.shape, panels.shape[-2], panels.terms
    if max(rows, depth) >= dividing.LIMIT:
        raise Error(f"a product has {rows} rows of {depth} terms; a GPU takes fewer than 2**31")
    widths = _lanes(left, left.shape[-1]), _lanes(panels, 0 if panels.is_packed else columns)
    # The tiling sets the order of the sums, so only the shape may decide it.
    is_even = depth % 4 == 0 and (panels.is_packed or columns % 4 == 0)
    by_subgroups = bool(terms.factors) and "subgroup_product" in plan.target.instructions
    whole = panels.meets or (math.prod(batch), rows)
    problem = Problem(*whole, columns, depth, terms.dtype, by_subgroups, is_even)
    name = product_name(terms, *whole, columns, depth * terms.group)
    way = plan.choose(
        f"tiling of {name}, {panels.strategy} packed",
        choose(plan.target, problem),
        other_ways(plan.target, problem),
    )
    tiling, splits = way.tiling(by_subgroups), way.splits

    sums = out.restrided((1, *out.shape), (0, *out.strides))
    finish, others = epilogue, [x.broadcast(sums.shape) for x in extras]
    if splits > 1:
        sums = plan.temporary((splits, *out.shape), terms.sum_type)
        finish, others = Formula.identity(terms.sum_type), []
    across = ceil_div(columns, tiling.columns)
    band = max(n for n in range(1, _BAND + 1) if across % n == 0)
    grid = splits, *batch, across // band, ceil_div(rows, tiling.rows), band
    inner = divisors(left.shape[len(batch) : row_axes]), divisors(left.shape[row_axes:])
    is_wide = columns % WIDEST == 0 and all(wide.is_aligned(x, WIDEST) for x in (sums, *others))
    # One kernel serves all small products. With constant weights, their shape is fixed anyway.
    if problem.is_small and not panels.is_packed and not panels.dtype.is_half:
        widths, is_wide = (1, 1), False
    plan.launch(
        contract_on_gpu,
        Form(tiling, Arithmetic.of(terms), *widths, is_wide),
        finish,
        tasks=math.prod(grid),
        ns=0,
        out=sums,
        left=left,
        panels=panels,
        extras=others,
        grid=places.divisors(grid),
        sizes=Sizes(rows, columns, depth, *inner, frames),
        share=ceil_div(depth, splits * tiling.depth(terms.dtype)),
    )
    if splits > 1:
        plan.launch(
            add_parts,
            epilogue,
            tasks=ceil_div(out.size, plan.target.group_size),
            ns=0,
            out=out,
            parts=sums,
            extras=extras,
            shape=places.divisors(out.shape),
            counts=(splits, out.size),
        )


def _lanes(side: View, length: int) -> int:
    """The terms that can be copied at once, along runs of that length."""
    choices = (size // side.dtype.itemsize for size in (wide.BYTES, wide.BYTES // 2))
    whole = (n for n in choices if length % n == 0 and wide.is_aligned(side, n))
    return next(whole, 1) if side.strides[-1] == 1 else 1
