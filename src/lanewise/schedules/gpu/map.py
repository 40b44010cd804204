"""The map on a GPU. Neighbouring work-items take neighbouring vectors of the output."""

import math
from collections.abc import Sequence
from itertools import product, starmap
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.lang import Formula, Value
from lanewise.schedules.axes import Axis, along, ceil_div, extents, floor_power_of_two, padded
from lanewise.schedules.choices import nearest_first, spelled
from lanewise.schedules.gpu import dividing, places, wide
from lanewise.schedules.gpu.dividing import Divisor
from lanewise.schedules.gpu.places import Access, Place
from lanewise.schedules.operands import Operand, Ref, Source, View
from lanewise.schedules.plan import Plan

_WIDEST_READ = 32  # The bytes of an operand's vector, if the output's type is narrower.
_BYTES_IN_FLIGHT = 32  # What an item must ask for at once, to keep memory busy.
_MOST_VECTORS, _MOST_STEPS = 8, 1024
_NARROW_LANES = 8  # With more, loads of single elements would touch too many cache lines.
_FEW_CHANNELS, _THIN, _MANY_MATRICES = 4, 24, 64


class Form(NamedTuple):
    lanes: int
    vectors: int
    """For each work-item."""
    accesses: tuple[Access, ...]
    has_tail: bool = False
    """Whether some elements are left after the last whole vector."""
    period: int | None = None
    """The length of a row, if a vector holds several."""
    items: int = 0
    """In a group, unless that is the most."""


class _Groups(NamedTuple):
    items: int
    vectors: int


def map_on_gpu(
    plan: Plan, formula: Formula, operands: Sequence[Operand], axes: Sequence[Axis]
) -> None:
    """The first operand is the output."""
    views = along(operands, axes)
    if views[0].size >= places.LARGE:
        form, out = _wide_form(formula, views), views[0]
        types = ", ".join(x.dtype.name for x in views if isinstance(x, View))
        problem = f"groups of {len(formula.steps)} steps on {spelled(out.shape)} of {types}"
        usual = _Groups(plan.target.group_size, form.vectors)
        others = starmap(_Groups, product(plan.target.group_sizes, (1, 2, 4)))
        form = form._replace(**plan.choose(problem, usual, nearest_first(usual, others))._asdict())
    else:
        views = along(operands, padded(axes, 4, operands))
        form = Form(1, 2, (Access.ROW,) * len(views))
    out, *inputs = views
    plan.launch(
        _map,
        formula,
        form,
        tasks=ceil_div(
            out.size, form.lanes * form.vectors * (form.items or plan.target.group_size)
        ),
        ns=0,
        out=out,
        inputs=inputs,
        size=out.size,
        divisors=places.divisors(out.shape),
    )


def reads_across(axes: Sequence[Axis], turned: int, is_copy: bool) -> bool:
    """Whether an operand that is contiguous along `turned` is better read where it lies.

    The alternative is a transpose, which for any map but a copy is one more launch and pass.
    """
    size, rows, columns = math.prod(extents(axes)), axes[turned].extent, axes[-1].extent
    if is_copy:  # Such matrices would leave most of a tile empty.
        return max(rows, columns) <= _THIN and size >= _MANY_MATRICES * rows * columns
    return size < places.LARGE or rows <= _FEW_CHANNELS or columns <= _THIN


def _wide_form(formula: Formula, views: Sequence[Any]) -> Form:
    out, *inputs = views
    # The others stay in cache, and cost little however they are read.
    streams = [x for x in inputs if isinstance(x, View) and (x.strides[-1] and all(x.strides))]
    sizes = [x.dtype.itemsize for x in streams]
    lanes = min(wide.BYTES // out.dtype.itemsize, _WIDEST_READ // max(sizes, default=1))

    def is_wide(x: View) -> bool:
        return Access.of(x, out.ndim, lanes).is_wide(x)

    while lanes > 1 and not (
        is_wide(out) and (lanes <= _NARROW_LANES or all(map(is_wide, streams)))
    ):
        lanes //= 2
    wanted = ceil_div(_BYTES_IN_FLIGHT, lanes * (sum(sizes) or out.dtype.itemsize))
    vectors = min(wanted, _MOST_VECTORS, ceil_div(_MOST_STEPS, lanes * (len(formula.steps) + 1)))
    accesses = tuple(Access.of(x, out.ndim, lanes) for x in views)
    period = out.shape[-1] if out.shape[-1] < lanes and Access.REPEATED in accesses else None
    return Form(lanes, floor_power_of_two(vectors), accesses, out.size % lanes > 0, period)


def _map(formula: Formula, form: Form, **parameters: Any) -> None:
    map_task(formula, form, lang.task(), **parameters)


def map_task(
    formula: Formula,
    form: Form,
    task: Value,
    out: Ref,
    inputs: list[Source],
    size: Value,
    divisors: list[Divisor],
) -> None:
    group, lanes = form.items or lang.current_target().group_size, form.lanes
    item = lang.item(group)
    whole, first = size & -lanes, (task * (form.vectors * group) + item) * lanes
    with lang.when(first < whole):
        # All loads come before any store, so that they are in flight together. Past the end, an
        # item reads its first vector again: another item may be overwriting any other.
        positions = [first + i * group * lanes for i in range(form.vectors)]
        starts = [lang.select(at < whole, at, first) for at in positions]
        own = [Place(at, lanes, divisors, form.period) for at in starts]
        loaded = [list(map(place.load, inputs, form.accesses[1:])) for place in own]
        results = [formula(*values) for values in loaded]
        for position, place, result in zip(positions, own, results):
            with lang.when(position < whole):
                place.store(out, form.accesses[0], result)
    if form.has_tail:
        for position in lang.loop(whole + task * group + item, size, size):
            index = dividing.unravel(position, divisors)
            out.at(*index).pointer.store(formula(*(x.element(*index) for x in inputs)))
