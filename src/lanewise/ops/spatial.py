"""What convolution and pooling share: layouts, padding and the size of the output."""

from typing import Any

from lanewise.core.errors import as_integer, invalid, require_choice
from lanewise.graph.array import Array
from lanewise.graph.primitives import permuted
from lanewise.ops.checks import require_rank
from lanewise.schedules.axes import ceil_div


def channels_last(argument: str, x: Array, layout: str, rank: int = 2) -> Array:
    """A view of `x` with its channels last. `rank` counts the spatial axes."""
    spatial = "DHW"[-rank:]
    require_choice("layout", layout, (f"N{spatial}C", f"NC{spatial}"))
    require_rank(argument, x, rank + 2)
    return x if layout.endswith("C") else permuted(x, [0, *range(2, x.ndim), 1])


def in_layout(x: Array, layout: str) -> Array:
    return x if layout.endswith("C") else permuted(x, [0, x.ndim - 1, *range(1, x.ndim - 1)])


def require_whole_channels(x: Array, spatial: tuple[int, ...]) -> None:
    if x.quantization is not None and x.quantization.axis in spatial:
        came = f"is quantized along axis {x.quantization.axis}"
        raise invalid("x", came, "one scale, or one for each channel")


def as_padding(
    padding: Any, extents: tuple[int, ...], reaches: list[int], strides: tuple[int, ...]
) -> list[tuple[int, int]]:
    """`(before, after)` for each spatial axis, from any spelling of `padding`."""
    if isinstance(padding, str):
        require_choice("padding", padding, ("same", "valid"))
        if padding == "valid":
            return [(0, 0)] * len(extents)
        totals = [
            max((ceil_div(n, s) - 1) * s + r - n, 0) if s > 1 else r - 1
            for n, r, s in zip(extents, reaches, strides)
        ]
        return [(total // 2, total - total // 2) for total in totals]
    listed = padding if isinstance(padding, tuple | list) else [padding] * len(extents)
    pairs = [item if isinstance(item, tuple | list) else (item, item) for item in listed]
    if len(pairs) != len(extents) or any(len(pair) != 2 for pair in pairs):
        expected = f'"same", "valid", a size, or {len(extents)} sizes or (before, after) pairs'
        raise invalid("padding", f"is {padding!r}", expected)
    return [(as_integer("padding", a, 0), as_integer("padding", b, 0)) for a, b in pairs]


def window_count(
    extent: int, padding: tuple[int, int], reach: int, stride: int, ceil: bool = False
) -> int:
    """How many windows that span `reach` elements fit along a padded axis."""
    room = extent + (padding[0] + padding[1] - reach)
    if room < 0 and not (ceil and room > -stride):
        came = f"has {extent} elements along an axis, and padding {padding}"
        raise invalid("x", came, f"room for a window of {reach}")
    if not ceil:
        return room // stride + 1
    count: int = ceil_div(room, stride) + 1
    last_starts_outside = (count - 1) * stride >= extent + padding[0]
    return count - 1 if last_starts_outside else count


def channel_axis(x: Array, layout: str) -> int:
    """Where the channels of `x` are. It may have any number of spatial axes."""
    require_choice("layout", layout, ("NHWC", "NCHW", "NWC", "NCW", "NDHWC", "NCDHW"))
    axis = x.ndim - 1 if layout.endswith("C") else 1
    if not 0 <= axis < x.ndim:
        raise invalid("x", f"has shape {x.shape}", f"an axis of channels, as in {layout}")
    return axis
