"""Several copies as one launch on a GPU."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise import lang
from lanewise.lang import Formula, Value
from lanewise.schedules.axes import Axis, along, axes_of, ceil_div, merged, padded
from lanewise.schedules.gpu import places
from lanewise.schedules.gpu.dividing import Divisor
from lanewise.schedules.gpu.map import Form, map_task
from lanewise.schedules.gpu.places import Access
from lanewise.schedules.map import copy
from lanewise.schedules.operands import Operand, Ref, View
from lanewise.schedules.plan import Plan

_MOST_COPIES = 10  # Their arguments fit the 1024 bytes that OpenCL promises.
_VECTORS, _NARROW_VECTORS = 2, 4


class _Copy(NamedTuple):
    out: Any
    source: Any
    size: Any
    width: Divisor
    first_task: Any


def copy_all(plan: Plan, pairs: Sequence[tuple[View, Operand]]) -> None:
    """`copy` each source to its output. None of them may read what another writes."""
    by_size: dict[int, list[list[View]]] = {}
    for out, source in pairs:
        if plan.target.is_gpu and len(pairs) > 1 and (rows := _as_rows(out, source)):
            by_size.setdefault(out.dtype.itemsize, []).append(rows)
        else:
            copy(plan, out, source)
    for alike in by_size.values():
        for start in range(0, len(alike), _MOST_COPIES):
            _launch(plan, alike[start : start + _MOST_COPIES])


def _as_rows(out: View, source: Operand) -> list[View] | None:
    """The two sides as matrices with contiguous rows, if the copy should share a launch."""
    if type(source) is not View or out.is_same(source) or not 0 < out.size <= places.SHORT:
        return None
    axes = merged(axes_of([out, source], out.shape, range(out.ndim)))
    if not axes or axes[-1].strides != (1, 1):
        axes.append(Axis(1, (1, 1)))
    return along([out.bits, source.bits], padded(axes, 2, [out, source])) if len(axes) < 3 else None


def _launch(plan: Plan, pairs: Sequence[Sequence[View]]) -> None:
    is_large = sum(out.size for out, _ in pairs) >= places.LARGE
    lanes = places.common_lanes([x for pair in pairs for x in pair]) if is_large else 1
    vectors = _NARROW_VECTORS if is_large and lanes < 4 else _VECTORS
    copies, tasks = [], 0
    for out, source in pairs:
        copies.append(_Copy(out, source, out.size, Divisor.of(out.shape[1]), tasks))
        tasks += ceil_div(out.size, lanes * vectors * plan.target.group_size)
    form = Form(lanes, vectors, (Access.ALIGNED,) * 2)
    plan.launch(_copy_rows, form, tasks=tasks, ns=0, copies=copies)


def _copy_rows(form: Form, *, copies: list[_Copy]) -> None:
    own = copies[0]
    for other in copies[1:]:
        own = _either(lang.task() >= other.first_task, other, own)
    task, identity = lang.task() - own.first_task, Formula.identity(own.out.pointer.dtype)
    map_task(identity, form, task, own.out, [own.source], own.size, [own.width])


def _either(condition: Value, a: Any, b: Any) -> Any:
    """`select`, for all that a copy consists of."""
    if isinstance(a, Ref):
        pointer = a.pointer.where(condition, b.pointer)
        return Ref(pointer, [lang.select(condition, a.strides[0], b.strides[0]), 1])
    if isinstance(a, Value):
        return lang.select(condition, a, b)
    return a._make(_either(condition, *pair) for pair in zip(a, b))
