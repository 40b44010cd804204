"""Independent units of irregular work: a range of them for a CPU's task, one for a work-item."""

from collections.abc import Iterator
from typing import Any

from lanewise import lang
from lanewise.lang import Value
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.plan import Plan
from lanewise.schedules.work import task_count


def shared_out(plan: Plan, count: int, ns: float) -> dict[str, Any]:
    """The keywords of a launch over `count` units. Its kernel hands `share` to `units`."""
    each = plan.target.group_size if plan.target.is_gpu else ceil_div(count, task_count(ns)) or 1
    return {"tasks": ceil_div(count, each), "ns": ns, "share": (each, count)}


def units(share: list[Value]) -> Iterator[Value]:
    """Loop over the units of this task or work-item."""
    each, count = share
    first = lang.task() * each
    if lang.current_target().is_gpu:
        unit = first + lang.item()
        with lang.when(unit < count):
            yield unit
    else:
        yield from lang.loop(first, lang.at_most(first + each, count))
