"""Convolution, and its transpose."""

from typing import Any

import lanewise as lw
from lanewise.formats.onnx.operators.windows import AutoPad, Ints, spatial_rank, window_options
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array


def convolved(x: Array, w: Array, b: Array | None, **options: Any) -> Any:
    return getattr(lw, f"conv{spatial_rank(x)}d")(x, w, b, **options)


@converts("Conv")
def conv(
    x: Array,
    w: Array,
    b: Array | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    options = window_options(x, w.shape[2:], auto_pad, pads, strides, dilations)
    return convolved(x, w, b, groups=group, **options)
