"""Lanewise has no sequences. But PyTorch makes one for each split whose sizes are not constants,
only to take its parts out again, and those need none."""

from typing import Any

from lanewise.formats.onnx.messages import NodeProto
from lanewise.formats.onnx.ordering import names_read

PART_OF_A_SPLIT = "SplitToSequence+SequenceAt"


def with_parts_of_splits(nodes: list[Any], outputs: list[str]) -> list[Any]:
    """Each SequenceAt of a SplitToSequence becomes one node that cuts out its part."""
    splits = {name: x for x in nodes if x.op_type == "SplitToSequence" for name in x.output}

    def rewritten(node: Any) -> Any:
        if node.op_type != "SequenceAt" or len(node.input) != 2 or node.input[0] not in splits:
            return node
        sequence, position = node.input
        inputs = [position, *splits[sequence].input]
        part = NodeProto(op_type=PART_OF_A_SPLIT, input=inputs, output=node.output, name=node.name)
        part.attribute.extend(splits[sequence].attribute)
        return part

    nodes = list(map(rewritten, nodes))
    unread = splits.keys() - {*outputs, *(name for x in nodes for name in names_read(x))}
    return [x for x in nodes if unread.isdisjoint(x.output)]
