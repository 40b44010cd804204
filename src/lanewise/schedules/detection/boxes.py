"""A map over boxes, whose formula sees vectors of whole boxes and may mix their four numbers."""

from collections.abc import Callable, Sequence

from lanewise import lang
from lanewise.lang import Value
from lanewise.schedules import loops
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.map import dense, reshaped, with_dense_rows
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan
from lanewise.schedules.units import shared_out, units

_PIECE = 1024  # Numbers in a CPU's unit of work.


def map_boxes(
    plan: Plan, results: Sequence[View], operands: Sequence[Operand], body: Callable[..., Value]
) -> None:
    """`out = body(*boxes, *settings)`. The last operand has a row of four for each setting."""
    [out], (*boxes, settings) = results, operands
    flat = []
    for x in [out, *boxes]:
        whole = x if isinstance(x, View) and x.size == out.size else dense(plan, x, out.shape)
        flat.append(with_dense_rows(plan, reshaped(plan, whole, (out.size,))))
    assert isinstance(settings, View)
    pieces = ceil_div(out.size, 4 if plan.target.is_gpu else _PIECE)
    work = shared_out(plan, pieces, out.size / 4)
    plan.launch(
        _map_boxes, body, settings.shape[0], **work, flat=flat, settings=settings, size=out.size
    )


def _map_boxes(
    body: Callable[..., Value],
    rows: int,
    *,
    flat: list[Ref],
    settings: Ref,
    size: Value,
    share: list[Value],
) -> None:
    (out, *boxes), target = flat, lang.current_target()
    lanes, piece = max(target.lanes(out.pointer.dtype), 4), 4 if target.is_gpu else _PIECE
    repeated = [lang.join([settings.at(i).load(0, 4)] * (lanes // 4)) for i in range(rows)]
    for unit in units(share):
        for at, count in loops.vectors(lang.at_most((unit + 1) * piece, size), lanes, unit * piece):
            out.store(at, body(*(x.load(at, lanes, count) for x in boxes), *repeated), count)
