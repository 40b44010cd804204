"""Replays a trace's operator calls, and lets rules replace some of them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.graph.arguments import leaves, mapped
from lanewise.graph.array import Array
from lanewise.graph.nodes import Node
from lanewise.graph.trace import Call

Producer = Callable[[Array], Call | None]
"""Gives the call that made an array, if nothing else uses that array."""
Rule = Callable[[Call, Producer], Call | None]
"""Gives a call, not yet made, that has the same result; or None."""


def _arrays(item: Any) -> list[Array]:
    return [x for x in leaves(item) if isinstance(x, Array)]


def rewritten(calls: Sequence[Call], outputs: list[Array], rules: Sequence[Rule]) -> list[Array]:
    uses = Counter(x.node for x in _arrays([outputs, [call.arguments for call in calls]]))
    replaced: dict[Node, Node] = {}
    producers: dict[Node, Call] = {}

    def updated(item: Any) -> Any:
        if isinstance(item, Array):
            return Array(replaced.get(item.node, item.node), item.quantization)
        return item

    for old in list(calls):
        is_stale = any(x.node in replaced for x in _arrays(old.arguments))
        call = Call(old.operator, mapped(updated, old.arguments), old.result)
        for rule in rules:
            if (better := rule(call, lambda x: producers.get(x.node))) is not None:
                call, is_stale = better, True
        if is_stale:
            call.result = call.operator(**call.arguments)
        for before, after in zip(_arrays(old.result), _arrays(call.result)):
            if after.node is not before.node:
                replaced[before.node] = after.node
            if uses[before.node] == 1:
                producers[after.node] = call
    return [updated(x) for x in outputs]
