"""Which maps, views and concatenations of images a pipeline can do, and as what stages."""

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.core.extents import is_symbolic
from lanewise.graph import nodes
from lanewise.graph.nodes import Node
from lanewise.graph.stages import Staged, image_extents, traced
from lanewise.schedules.pipeline.stages import MOST_MIXED, Formulas, Near, Read


def as_stages(order: Sequence[Node]) -> dict[Node, Staged]:
    stages: dict[Node, Staged] = {}
    for node in order:
        found = None
        if isinstance(node, Staged):
            found = node
        elif not _is_image(node) or node.is_fixed:
            continue
        elif isinstance(node, nodes.Map):
            found = _map(node)
        # A view of memory is free as it is.
        elif any(x in stages for x in node.operands) and all(map(_is_image, node.operands)):
            if isinstance(node, nodes.Rearrange):
                found = _view(node)
            elif isinstance(node, nodes.Concatenate):
                found = _joined(node)
        if found is not None:
            stages[node] = found
    return stages


def _is_image(node: Node) -> bool:
    return 2 <= len(node.shape) <= 4 and image_extents(node.shape)[3] > 0


def _map(node: nodes.Map) -> Staged | None:
    reads: list[Read | None] = []
    is_narrow = image_extents(node.shape)[3] <= MOST_MIXED
    for x in node.extras:
        is_table = isinstance(x, nodes.Indexable)
        if isinstance(x, nodes.Count) or (
            x.shape and (is_table or not (is_narrow or x.shape == node.shape))
        ):
            return None
        reads.append(None if is_table else Read())
    body = Formulas.pointwise(node.epilogue)
    return Staged(node.shape, node.dtype, node.extras, body, tuple(reads))


def _view(node: nodes.Rearrange) -> Staged | None:
    """A crop, a choice of channels, or another spelling of the same image's shape."""
    [source] = node.operands
    old, new = image_extents(source.shape), image_extents(node.shape)
    if node.how == "reshaped":
        return _stage(node, lambda pixel: pixel(), Read()) if old == new else None
    if node.how != "picked" or old[0] != new[0]:
        return None
    picks, rows = node.arguments[0], int(len(source.shape) == 4)
    kept = [pick for pick in picks if pick.length is not None]
    down, across = kept[len(kept) == 4 :][:2]
    if (down.axis, across.axis, down.step, across.step) != (rows, rows + 1, 1, 1):
        return None
    channel = next((pick for pick in picks if pick.axis == rows + 2), None)
    if is_symbolic((down.start, across.start)) or (rows and picks[0].step != 1):
        return None
    read = Read(Near(down.start, down.start), Near(across.start, across.start))
    if channel is None or (channel.step == 1 and old[3] == new[3]):
        return _stage(node, lambda pixel: pixel(down.start, across.start), read)
    if old[3] > MOST_MIXED:
        return None
    chosen = [int(channel.start) + i * channel.step for i in range(new[3])]
    return _stage(
        node, lambda pixel: [pixel(down.start, across.start, c) for c in chosen], read, True
    )


def _joined(node: nodes.Concatenate) -> Staged | None:
    if len(node.shape) == 2 or node.axis != len(node.shape) - 1 or node.shape[-1] > MOST_MIXED:
        return None

    def channels(*parts: Any) -> list[Any]:
        counts = (x.shape[-1] for x in node.operands)
        return [part(0, 0, c) for part, count in zip(parts, counts) for c in range(count)]

    return _stage(node, channels, Read(), True)


def _stage(node: Node, formula: Callable[..., Any], read: Read, mixes: bool = False) -> Staged:
    body, _ = traced(formula, node.operands)
    reads = (read,) * len(node.operands)
    return Staged(node.shape, node.dtype, node.operands, body, reads, mixes)
