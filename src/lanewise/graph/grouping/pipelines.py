"""Gathers stages, and the maps and views between them, into pipelines that are one kernel each."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lanewise.core.border import BorderSize
from lanewise.core.shapes import Shape
from lanewise.core.window import Window
from lanewise.graph import nodes
from lanewise.graph.grouping.as_stages import as_stages
from lanewise.graph.grouping.fusion import MOST_WORDS
from lanewise.graph.nodes import Computed, Node, Step, in_order, replace_all, users_of
from lanewise.graph.stages import Staged, image_extents
from lanewise.schedules.map import reshaped
from lanewise.schedules.operands import View
from lanewise.schedules.pipeline.stages import ROWS, Near, Read

_MOST_STAGES, _MOST_RESULTS = 64, 4

Pace = tuple[Node, int] | None
"""The stage that outruns another or lags behind it, and as which operand it reads that."""


@dataclass(eq=False, repr=False)
class Pipeline(Computed):
    """Its results are those of `roots`, which have one height and width."""

    members: dict[Node, tuple[Staged, Pace]]
    """Each node that it stands for, after its inputs, as a stage."""
    roots: Sequence[Node]
    sources: Sequence[Node]
    """The operands, as the members know them."""

    @property
    def further(self) -> Any:
        return tuple((x.shape, x.dtype) for x in self.roots[1:])

    def hull(self, window: Window, shape: Shape) -> Window:
        whole = 2 if len(shape) == 4 else 1  # The axes after the rows are computed whole.
        return Window(*window.bounds[:whole], *Window.covering(shape[whole:]))

    def run(self, step: Step) -> None:
        from lanewise.schedules.pipeline.builder import Builder  # It is slow to import.

        plan, sizes = step.plan, step.sizes
        batch, rows = ([range(1)] * (len(self.shape) < 4) + [*step.window])[:2]
        builder, outside = Builder(plan, len(batch)), dict(zip(self.sources, step.operands))
        numbers = {node: i for i, node in enumerate(self.members)}
        made: dict[Any, Any] = {}

        def source(node: Node, read: Read | None, shape: Shape) -> Any:
            if node in numbers:
                return made[node]
            x, key = outside[node], (node, read and shape)
            if key in made:
                return made[key]
            if read is None or type(x) is not View:
                is_list = type(x) is View and x.ndim > 0
                made[key] = builder.operand(reshaped(plan, x, (x.size,)) if is_list else x)
            else:
                images = _as_images(x.broadcast(shape))
                made[key] = builder.image(images.cropped(0, batch.start, len(batch)))
            return made[key]

        for node, (stage, pace) in self.members.items():
            is_map = isinstance(node, nodes.Map)
            sources = [
                source(x, read, sizes.of((node if is_map else x).shape))
                for x, read in zip(stage.operands, stage.reads)
            ]
            made[node] = builder.stage(
                stage.body,
                sources,
                [read or Read() for read in stage.reads],
                image_extents(sizes.of(node.shape))[1:],
                node.dtype,
                stage.mixes,
                (pace and (numbers[pace[0]], pace[1]), numbers[node]),
                stage.sampling[0](*sizes.of(stage.sampling[1:])) if stage.sampling else None,
            )
        outs = [_as_images(x) for x in (step.out, *step.further)]
        builder.run([made[x] for x in self.roots], outs, rows)

    def border_size(self) -> BorderSize:
        """How far around a pixel its value depends on the operands."""
        spans: dict[Node, tuple[int, ...]] = {}
        for node, (stage, _) in self.members.items():
            found = [(0, 0)]
            for x, read in zip(stage.operands, stage.reads):
                reaches = [read.rows, read.columns] if read else []
                own = [r.high - r.low if isinstance(r, Near) else 0 for r in reaches] or [0, 0]
                rows, columns = map(sum, zip(own, spans.get(x, (0, 0))))
                found.append((rows, columns))
            spans[node] = tuple(map(max, zip(*found)))
        return BorderSize(*(max(n) // 2 for n in zip(*(spans[x] for x in self.roots))))


def _as_images(view: View) -> View:
    strides = (0,) * (view.ndim < 4) + view.strides + (1,) * (view.ndim == 2)
    return view.restrided(image_extents(view.shape), strides)


@dataclass(eq=False)
class _Group:
    roots: list[Node]
    members: dict[Node, Pace] = field(default_factory=dict)


class _Gatherer:
    """Goes from the outputs back. A node joins the group that alone reads it, or starts one."""

    def __init__(self, outputs: Sequence[Node], order: Sequence[Node]) -> None:
        self.stages, self.users = as_stages(order), users_of(order)
        self.groups: dict[Node, _Group] = {}
        for node in reversed(order):
            self._merge_readers(node)
            if node not in self.stages:
                continue
            groups, paces = {self.groups.get(x) for x in self.users[node]}, self._paces(node)
            group = groups.pop() if len(groups) == len(paces) == 1 else None
            if group is None or node in outputs or not self._fits([*group.members, node]):
                group, paces = _Group([node]), {None}
            group.members[node], self.groups[node] = paces.pop(), group

    def _paces(self, node: Node) -> set[Pace]:
        """Those at which its users read `node`; none if one of them needs it in memory."""
        paces: set[Pace] = set()
        for user in self.users[node]:
            if user not in self.stages or (
                isinstance(user, nodes.Map) and not _is_like(node, user)
            ):
                return set()
            for i, (x, read) in enumerate(zip(self.stages[user].operands, self.stages[user].reads)):
                if x is node and read is None:
                    return set()
                if x is node and read is not None:
                    own = self.groups[user].members[user]
                    paces.add(own if read.keeps_pace(ROWS) else (user, i))
        return paces

    def _fits(self, members: Sequence[Node]) -> bool:
        outside = {x for member in members for x in member.inputs}.difference(members)
        words = sum(1 if isinstance(x, nodes.Literal) else 6 for x in outside)
        return words <= MOST_WORDS and len(members) <= _MOST_STAGES

    def _merge_readers(self, node: Node) -> None:
        """Make one of the groups that read an image, if they can go down it together."""
        if len(node.shape) < 2:
            return
        groups = list(dict.fromkeys(self.groups[x] for x in self.users[node] if x in self.groups))
        for group, other in itertools.combinations(groups, 2):
            if group.roots and other.roots and self._can_merge(group, other):
                group.roots, other.roots = group.roots + other.roots, []
                group.members |= other.members
                self.groups |= dict.fromkeys(other.members, group)

    def _can_merge(self, a: _Group, b: _Group) -> bool:
        fits = len(a.roots + b.roots) <= _MOST_RESULTS and self._fits([*a.members, *b.members])
        is_alike = image_extents(a.roots[0].shape)[:3] == image_extents(b.roots[0].shape)[:3]
        return fits and is_alike and not self._feeds(a, b) and not self._feeds(b, a)

    def _feeds(self, group: _Group, other: _Group) -> bool:
        seen, waiting = set(group.roots), list(group.roots)
        while waiting:
            for user in self.users[waiting.pop()]:
                if self.groups.get(user) is other:
                    return True
                results = self.groups[user].roots if user in self.groups else [user]
                waiting += [x for x in results if x not in seen]
                seen.update(results)
        return False


def _is_like(node: Node, user: Node) -> bool:
    """Whether a map reads `node` pixel by pixel, broadcasting at most its channels."""
    is_same_rank = len(node.shape) == len(user.shape)
    return is_same_rank and image_extents(node.shape)[:3] == image_extents(user.shape)[:3]


def pipelined(outputs: Sequence[Node]) -> list[Node]:
    """Gather a fused graph's nodes into pipelines, in place, and return its outputs."""
    order = in_order(outputs)
    if not any(isinstance(node, Staged) for node in order):
        return list(outputs)
    gathered = _Gatherer(outputs, order)
    new: dict[Node, Node] = {}
    pipelines = []
    for group in dict.fromkeys(gathered.groups.values()):
        if any(isinstance(node, Staged) for node in group.members):
            members = {
                x: (gathered.stages[x], group.members[x]) for x in order if x in group.members
            }
            pipelines.append(pipeline := _pipeline(members, group.roots))
            new[group.roots[0]] = pipeline
            for i, root in enumerate(group.roots[1:]):
                new[root] = nodes.Further(root.shape, root.dtype, (pipeline,), i)
    inside = {x for pipeline in pipelines for x in pipeline.members}
    return replace_all(new, (x for x in order if x not in inside), outputs)


def _pipeline(members: dict[Node, tuple[Staged, Pace]], roots: Sequence[Node]) -> Pipeline:
    sources = tuple(dict.fromkeys(x for m in members for x in m.inputs if x not in members))
    pipeline = Pipeline(
        roots[0].shape, roots[0].dtype, sources, members, list(roots), list(sources)
    )
    pipeline.is_fixed = all(x.is_fixed for x in roots)
    return pipeline
