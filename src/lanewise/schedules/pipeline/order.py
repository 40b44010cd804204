"""Sorts a pipeline's stages into loops, and finds which pixels each loop has to compute."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from lanewise.schedules.pipeline.stages import COLUMNS, ROWS, SAMPLED, Read, Stage

Span = tuple[Any, Any]
"""A first pixel and an end: in a kernel, or in arrays that hold them for each strip."""


@dataclass(eq=False)
class Loop:
    """Stages that are computed together at each pixel, and pass their values in registers."""

    lead: int
    """How many rows it is ahead of the last loop of its pace."""
    stages: list[Stage] = field(default_factory=list)

    @property
    def head(self) -> Stage:
        """Any of its stages. They have one grid, one pace and one number of channels."""
        return self.stages[0]


class Axis(NamedTuple):
    """How to compute with spans along one axis."""

    number: int
    extents: Sequence[Any]
    """By grid."""
    least: Callable[[Any, Any], Any]
    most: Callable[[Any, Any], Any]
    sampled: Callable[[Stage, Any, Any], Span] | None = None

    def union(self, spans: Sequence[Span]) -> Span:
        firsts, ends = zip(*spans)
        return reduce(self.least, firsts), reduce(self.most, ends)

    def reached(self, stage: Stage, read: Read, first: Any, end: Any) -> Span:
        """What a span of `stage` reads, inside its source or not."""
        reach = read.along(self.number)
        if reach is SAMPLED:
            assert self.sampled is not None
            return self.sampled(stage, first, end)
        return reach.centre(first) + reach.low, reach.centre(end - 1) + (reach.high + 1)

    def inside(self, source: Stage, read: Read, first: Any, end: Any) -> Span:
        """The pixels of `source` that a span stands for, once its border is folded back."""
        if not read.leaves(self.number):
            return first, end
        extent = self.extents[source.grid]
        if read.border in ("reflect", "symmetric"):
            if self.number == ROWS:  # Or a later row could fold back to one that was skipped.
                first += read.hull(ROWS)[0] - read.near(ROWS).low
            first, end = self.least(first, 2 * extent - 1 - end), self.most(end, 1 - first)
        return self.most(self.least(first, extent - 1), 0), self.least(self.most(end, 1), extent)


class Order:
    """Each stage goes to the latest loop that it can, so that few values have to be kept."""

    def __init__(self, outputs: tuple[Stage, ...]) -> None:
        self.outputs = outputs
        self.readers: dict[Stage, list[tuple[Stage, Read]]] = defaultdict(list)
        self.stages = list(self._sorted(outputs, set()))
        ranks: dict[Stage, int] = {}
        loops: dict[Any, Loop] = {}
        self.loop: dict[Stage, Loop] = {}
        for stage in reversed(self.stages):
            readers = self.readers[stage]
            ranks[stage] = max(
                (ranks[x] + (not _joins(stage, x, r)) for x, r in readers), default=0
            )
            leads = [self.loop[x].lead + r.hull(ROWS)[1] for x, r in readers if r.keeps_pace(ROWS)]
            lead, alone = max(leads, default=0), stage.is_sampled(COLUMNS) and stage
            key = ranks[stage], lead, stage.pace, stage.grid, stage.channels, alone
            self.loop[stage] = loops.setdefault(key, Loop(lead))
            self.loop[stage].stages.insert(0, stage)
        self.loops = sorted(loops.values(), key=lambda x: (-ranks[x.head], -x.lead))
        self.kept = [
            stage
            for stage in self.stages
            if any(self.loop[x] is not self.loop[stage] for x, _ in self.readers[stage])
        ]
        """The stages whose values another loop reads."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Order) and self.outputs == other.outputs

    def __hash__(self) -> int:
        return hash(self.outputs)

    def _sorted(self, stages: Sequence[Stage], seen: set[Stage]) -> Iterator[Stage]:
        for stage in stages:
            if stage not in seen:
                seen.add(stage)
                for source, read in stage.images():
                    if isinstance(source, Stage):
                        yield from self._sorted([source], seen)
                        self.readers[source].append((stage, read))
                yield stage

    def spans(
        self,
        loops: Sequence[Loop],
        axis: Axis,
        wanted: Span,
        widened: Callable[[Loop, Any, Any], Span] = lambda _, first, end: (first, end),
    ) -> dict[Loop, Span]:
        """What each of `loops` computes, if those that no other of them reads give `wanted`."""
        found: dict[Loop, Span] = {}
        for loop in reversed(loops):
            needs = [
                axis.inside(stage, read, *axis.reached(reader, read, *found[self.loop[reader]]))
                for stage in loop.stages
                for reader, read in self.readers[stage]
                if self.loop[reader] in found
            ]
            is_output = not needs or any(stage in self.outputs for stage in loop.stages)
            found[loop] = widened(loop, *axis.union([wanted] * is_output + needs))
        return found


def _joins(stage: Stage, reader: Stage, read: Read) -> bool:
    """Whether `reader` can take the stage's value from a register."""
    is_alike = (stage.grid, stage.channels) == (reader.grid, reader.channels)
    is_own_channel = not reader.mixes or stage.channels == 1
    return is_alike and is_own_channel and read.is_pointwise and not stage.is_sampled(COLUMNS)


ordered = lru_cache(256)(Order)
