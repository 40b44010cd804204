"""Finds the dilated convolutions that TensorFlow spells with three operators.

SPACE_TO_BATCH_ND deals the pixels out to smaller images, an undilated convolution runs on those,
and BATCH_TO_SPACE_ND gathers them again. One dilated convolution saves both copies.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lanewise.core.info import TensorInfo
from lanewise.formats.tflite.schema import Operation

_PLAIN = dict.fromkeys(["stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"], 1)
_PLAIN_AND_VALID = _PLAIN | {"padding": "valid"}


def with_dilations(
    operations: list[Operation],
    infos: Mapping[str, TensorInfo],
    constants: Mapping[str, Any],
    outputs: list[str],
) -> list[Operation]:
    makers = {name: x for x in operations for name in x.outputs}
    uses = Counter([*outputs, *(name for x in operations for name in x.inputs)])

    replaced: set[str] = set()

    def before(operation: Operation, *names: str) -> Operation | None:
        maker = makers.get(operation.inputs[0])
        return maker if maker and maker.name in names and uses[operation.inputs[0]] == 1 else None

    def blocks(operation: Operation) -> tuple[Any, Any] | None:
        """Its block and its margins, if they are constant and it keeps the scale."""
        block, margins = (constants.get(x, ()) for x in operation.inputs[1:])
        ends = operation.inputs[0], operation.outputs[0]
        scales = {getattr(infos.get(x), "quantization", None) for x in ends}
        fits = np.shape(block) == (2,) and np.shape(margins) == (2, 2) and len(scales) == 1
        return (np.asarray(block).tolist(), margins) if fits else None

    def joined(last: Operation) -> Operation:
        layer = last.name == "BATCH_TO_SPACE_ND" and before(last, "CONV_2D", "DEPTHWISE_CONV_2D")
        if not layer or not (first := before(layer, "SPACE_TO_BATCH_ND")):
            return last
        dealt, gathered = blocks(first), blocks(last)
        if not dealt or not gathered or not _PLAIN_AND_VALID.items() <= layer.options.items():
            return last
        (rows, columns), padding = dealt[0], dealt[1] - gathered[1]
        if dealt[0] != gathered[0] or padding.min() < 0:
            return last
        replaced.update(first.outputs + layer.outputs)
        changed = {"dilation_h_factor": rows, "dilation_w_factor": columns}
        options = layer.options | changed | {"padding": padding.tolist()}
        inputs = [first.inputs[0], *layer.inputs[1:]]
        return replace(layer, inputs=inputs, outputs=last.outputs, options=options)

    found = list(map(joined, operations))
    return [x for x in found if replaced.isdisjoint(x.outputs)]
