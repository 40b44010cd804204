"""How ONNX describes the windows of convolutions and poolings."""

from collections.abc import Sequence
from typing import Any, Literal

from lanewise.core.errors import invalid
from lanewise.formats import limits
from lanewise.graph.array import Array
from lanewise.ops.checks import require_rank
from lanewise.ops.spatial import as_padding

AutoPad = Literal["NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"]
Ints = Sequence[int]
"""One for each spatial axis. An attribute that is left out is empty."""


def spatial_rank(x: Array) -> int:
    require_rank("X", x, 3, 4, 5)
    return x.ndim - 2


def pairs(pads: Ints, rank: int) -> list[tuple[int, int]]:
    """`(before, after)` for each axis. ONNX lists all the beginnings, and then all the ends."""
    if pads and len(pads) != 2 * rank:
        raise invalid("pads", f"is {pads}", f"{2 * rank} sizes")
    return list(zip(pads[:rank], pads[rank:])) or [(0, 0)] * rank


def reaches(taps: Ints, dilations: Ints) -> list[int]:
    return [(n - 1) * gap + 1 for n, gap in zip(taps, dilations, strict=True)]


def window_options(
    x: Array, taps: Ints, auto_pad: AutoPad, pads: Ints, strides: Ints, dilations: Ints
) -> dict[str, Any]:
    """The `stride`, `dilation`, `padding` and `layout` of our operators."""
    limits.require_few_taps(taps)
    rank = spatial_rank(x)
    strides, dilations = tuple(strides or [1] * rank), tuple(dilations or [1] * rank)
    padding: Any
    if auto_pad == "SAME_UPPER":
        padding = "same"
    elif auto_pad == "SAME_LOWER":
        upper = as_padding("same", x.shape[2:], reaches(taps, dilations), strides)
        padding = [pair[::-1] for pair in upper]
    else:
        padding = pairs(() if auto_pad == "VALID" else pads, rank)
    layout = "NC" + "DHW"[-rank:]
    return {"stride": strides, "dilation": dilations, "padding": padding, "layout": layout}


def explicit_padding(x: Array, taps: Ints, options: dict[str, Any]) -> list[tuple[int, int]]:
    """`(before, after)` for each axis, from some `window_options`."""
    spans = reaches(taps, options["dilation"])
    return as_padding(options["padding"], x.shape[2:], spans, options["stride"])
