"""Lets all traces of a function share what they compute from its constants alone.

Each trace has its own node for a cast or a dequantized weight. Equal ones get one `known`, so the
values are computed and packed once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from lanewise.graph import nodes
from lanewise.graph.nodes import Constant, Node, in_order

_SMALL = 1 << 14  # Operators make constants of so few elements anew in each trace.
_NOT_ITS_OWN = "operands", "extras", "origin"
_PLAIN = (
    nodes.Fusable,
    nodes.Rearrange,
    nodes.Concatenate,
    nodes.Pad,
    nodes.Indexable,
    nodes.Count,
)


@dataclass(eq=False)
class _Value:
    """What equal nodes have in common. It lives as long as the largest constant behind it."""

    known: dict[Any, Any] = field(default_factory=dict)


def shared(outputs: Sequence[Node]) -> list[Node]:
    """Give equal fixed nodes one `known`, in place, and return the outputs."""
    keys: dict[Node, Any] = {}
    owners: dict[Node, Constant] = {}
    for node in in_order(outputs):
        if isinstance(node, Constant):
            owners[node] = node
        elif not node.is_fixed or not all(x in keys or x in owners for x in node.inputs):
            continue
        elif isinstance(node, nodes.Literal):
            keys[node] = node.dtype, repr(node.number)
        elif isinstance(node, _PLAIN):
            own = (getattr(node, x.name) for x in fields(node) if x.name not in _NOT_ITS_OWN)
            key = type(node), *own, *(keys.get(x) or _key(x) for x in node.inputs)
            if behind := [owners[x] for x in node.inputs if x in owners]:
                owners[node] = owner = max(behind, key=lambda x: x.data.size)
                keys[node] = value = owner.known.setdefault(key, _Value())
                node.known = value.known
            elif not any(x.inputs for x in node.inputs):
                keys[node] = key
    return list(outputs)


def _key(node: Node) -> Any:
    assert isinstance(node, Constant)
    if node.data.size <= _SMALL:
        return node.dtype, node.shape, node.data.tobytes()
    return node.known.setdefault(_Value, _Value())  # The node itself would keep its owner alive.
