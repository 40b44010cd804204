"""Fusion: elementwise work joins the kernel that makes its operand, or the reduction that uses it.

Formulas are only composed, so every intermediate keeps its type and its rounding.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter

from lanewise.graph.nodes import (
    Computed,
    Count,
    Fusable,
    Literal,
    Map,
    Node,
    Reduce,
    in_order,
    users_of,
)
from lanewise.lang import Formula, Value

# OpenCL promises room for 128 words of arguments, and a kernel has some of its own.
MOST_WORDS = 90
_MOST_MEMBERS = 240  # Compilers take more than linear time over longer kernels.


@dataclass(eq=False)
class _Group:
    """Nodes that become one kernel. The first is the one whose result is stored."""

    members: list[Fusable]
    core: Fusable | None = None
    """The one member that is more than a map."""
    operands: set[Node] = field(default_factory=set)


def fuse(outputs: Sequence[Node], repeats_work: bool = False) -> list[Node]:
    """Return the outputs of an equivalent graph with fewer kernels.

    If it `repeats_work`, a map of inputs is computed for each element that it is broadcast to.
    """
    order = in_order(outputs)
    users = users_of(order)
    stored = {*outputs, *_narrow_ends(order, users)}
    repeatable = _maps_of_inputs(order) if repeats_work else set()
    repeatable.update(filter(_only_counts, order))
    groups: dict[Node, _Group] = {}
    for node in reversed(order):
        if isinstance(node, Fusable):
            group = None if node in stored else _joinable(node, users[node], groups)
            if group and node not in repeatable and node.shape != group.members[0].shape:
                group = None
            groups[node] = group = group or _Group([])
            group.members.append(node)
            group.operands = group.operands - {node} | set(node.extras)
            if not isinstance(node, Map):
                group.core = node

    fused: dict[Node, Node] = {}
    private: set[Node] = set()  # Fused nodes with a single user.
    for node in order:
        if node not in groups:
            operands = tuple(fused[x] for x in node.operands)
            fused[node] = replace(node, operands=operands) if operands else node
        elif groups[node].members[0] is node:
            fused[node] = _with_prologue(_merge(groups[node], fused), private)
            if len(users[node]) == 1 and node not in outputs:
                private.add(fused[node])
    return [fused[node] for node in outputs]


def could_repeat_work(outputs: Sequence[Node]) -> bool:
    """Whether `repeats_work` may save a kernel."""
    order = in_order(outputs)
    maps = _maps_of_inputs(order)
    readers = (node for node in order if isinstance(node, Map))
    return any(x in maps and x.shape != node.shape for node in readers for x in node.extras)


def _only_counts(node: Node) -> bool:
    return isinstance(node, Map) and not node.epilogue.steps and isinstance(node.extras[0], Count)


def _maps_of_inputs(order: Sequence[Node]) -> set[Node]:
    """Those that change from call to call, and follow no kernel whose epilogue they could be."""
    found: set[Node] = set()
    for node in order:
        if isinstance(node, Map) and not node.is_fixed:
            computed = (x for x in node.extras if isinstance(x, Computed) and not x.is_fixed)
            if found.issuperset(computed):
                found.add(node)
    return found


def _narrow_ends(order: Sequence[Node], users: dict[Node, list[Node]]) -> Iterator[Node]:
    """Where two kernels' maps meet, only the later kernel can have the rest in its epilogue.

    The other should store its result where that is narrowest: as bytes, say, and not as sums.
    """
    trails: dict[Node, tuple[int, Node]] = {}  # The kernel's place, and the narrowest node since.
    for place, node in enumerate(order):
        if isinstance(node, Map):
            own = [x for x in node.extras if x in trails and len(users[x]) == 1]
            if found := sorted(
                (trails[x] for x in own if x.shape == node.shape), key=itemgetter(0)
            ):
                *others, (start, narrowest) = found
                yield from (end for _, end in others if isinstance(end, Map))
                trails[node] = start, min(narrowest, node, key=lambda x: x.dtype.itemsize)
        elif isinstance(node, Fusable) and not node.is_fixed:
            trails[node] = place, node
            if isinstance(node, Reduce) and (source := node.operands[0]) in trails:
                end = trails[source][1]  # What widens it again can be the reduction's prologue.
                if end.dtype.itemsize < source.dtype.itemsize and len(users[source]) == 1:
                    yield end


def _joinable(node: Fusable, users: Sequence[Node], groups: dict[Node, _Group]) -> _Group | None:
    """The group that alone reads `node`, element by element, if it has room."""
    group = groups.get(users[0])
    if group is None or any(groups.get(x) is not group or node in x.operands for x in users):
        return None
    if len(group.members) >= _MOST_MEMBERS:
        return None
    if node.is_fixed and not isinstance(node, Map) and not group.members[0].is_fixed:
        return None  # On its own, it runs only once.
    core = group.core if isinstance(node, Map) else node
    if group.core not in (None, core):
        return None
    # Other kernels may have to copy an extra into their own layout, and a table cannot be.
    has_table = any(x.dtype.kind == "t" for x in (*group.operands, *node.extras))
    if has_table and core is not None and not isinstance(core, Reduce):
        return None
    fits = _words(group.operands | set(node.extras)) <= MOST_WORDS
    return group if fits else None


def _words(operands: Iterable[Node]) -> int:
    """About how many words of arguments they take."""
    return sum(1 if isinstance(x, Literal) else 5 for x in operands)


def _merge(group: _Group, fused: dict[Node, Node]) -> Fusable:
    root, members = group.members[0], group.members[::-1]
    core = group.core or root
    extras = list(dict.fromkeys(x for m in members for x in m.extras if x in group.operands))
    own = core.epilogue.inputs[: len(core.epilogue.inputs) - len(core.extras)]

    def compose(*inputs: Value) -> Value:
        values = dict(zip(extras, inputs[len(own) :]))
        for member in members:
            results = inputs[: len(own)] if member is core else ()
            values[member] = member.epilogue(*results, *(values[x] for x in member.extras))
        return values[root]

    return replace(
        core,
        dtype=root.dtype,
        origin=tuple(name for member in members for name in member.origin),
        operands=tuple(fused[x] for x in core.operands),
        epilogue=Formula.trace(compose, [*own, *(x.dtype for x in extras)]),
        extras=tuple(fused[x] for x in extras),
    )


def _with_prologue(node: Fusable, private: set[Node]) -> Fusable:
    if not isinstance(node, Reduce) or not isinstance(source := node.operands[0], Map):
        return node
    if source not in private or _words(source.extras + node.extras) > MOST_WORDS // 2:
        return node
    return replace(node, operands=source.extras, element=source.epilogue)
