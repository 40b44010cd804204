"""Decides which primitives share a kernel, or a band of rows in the cache."""

from collections.abc import Sequence

from lanewise.graph.grouping.blocks import blocked
from lanewise.graph.grouping.chains import chained
from lanewise.graph.grouping.fusion import fuse
from lanewise.graph.grouping.pipelines import pipelined
from lanewise.graph.grouping.sharing import shared
from lanewise.graph.nodes import Node


def grouped(outputs: Sequence[Node], repeats_work: bool) -> list[Node]:
    """The outputs of a new graph that is ready to be bound. `repeats_work` is `fuse`'s."""
    return blocked(chained(pipelined(shared(fuse(outputs, repeats_work)))))
