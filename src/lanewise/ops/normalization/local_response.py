"""Local response normalization."""

from lanewise import lang
from lanewise.core.errors import as_integer, require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, indexed, literal, padded, windows
from lanewise.lang import Value
from lanewise.ops.checks import as_flag, as_real, require_axes, require_float
from lanewise.ops.quantized import converted, real
from lanewise.ops.reductions import totals
from lanewise.ops.spatial import channel_axis

_MOST_UNROLLED = 32  # Taps.


def _window_sums(x: Array, axis: int, size: int) -> Array:
    """The sum of `size` neighbours along `axis`, with zeros outside."""
    before, after = (size - 1) // 2, size // 2
    if size > _MOST_UNROLLED:  # A window that is longer than the axis adds only zeros.
        before, after = min(before, x.shape[axis]), min(after, x.shape[axis])
    widths = [(before, after) if i == axis else (0, 0) for i in range(x.ndim)]
    taps = windows(padded(x, widths, "constant"), axis, x.shape[axis], 1, before + 1 + after)
    if size > _MOST_UNROLLED:
        return totals.sum(taps, -1)  # type: ignore[no-any-return]
    total = indexed(taps, (..., 0))
    for tap in range(1, size):
        total = elementwise(Value.__add__, total, indexed(taps, (..., tap)))
    return total


@operator(acl="NormalizationLayer", types="floats")
def local_response_norm(
    x: Array,
    size: int = 5,
    *,
    alpha: float = 1e-4,
    beta: float = 0.5,
    kappa: float = 1.0,
    mode: str = "cross_map",
    is_scaled: bool = True,
    layout: str = "NHWC",
) -> Array:
    """Return x / (kappa + alpha * mean(x**2))**beta, over a window around each element.

    The window spans `size` channels ("cross_map"), columns ("in_map_1d"), or rows and columns
    ("in_map_2d"), and holds zeros outside the array. An even one reaches further forward than
    back. With `is_scaled=False`, the sum takes the place of the mean.

    >>> lw.local_response_norm(np.float32([[[[3, 4]]]]), 3, alpha=3, kappa=0).round(4).ravel()
    array([0.6, 0.8], dtype=float32)
    """
    require_float("x", x)
    require_choice("mode", mode, ("cross_map", "in_map_1d", "in_map_2d"))
    size, channels = as_integer("size", size, 1), channel_axis(x, layout)
    axes = [channels]
    if mode != "cross_map":
        count = 1 if mode == "in_map_1d" else 2
        require_axes("x", x, 2 + count)
        axes = [axis for axis in range(x.ndim) if axis != channels][-count:]
    energy = elementwise(lambda v: v * v, real(x))
    for axis in axes:
        energy = _window_sums(energy, axis, size)
    cells = size ** len(axes) if as_flag("is_scaled", is_scaled) else 1
    numbers = as_real("alpha", alpha) / cells, as_real("kappa", kappa), -as_real("beta", beta)

    def damped(v: Value, total: Value, weight: Value, least: Value, exponent: Value) -> Value:
        return v * lang.exp(exponent * lang.log(lang.multiply_add(total, weight, least)))

    parameters = (literal(number, energy.dtype) for number in numbers)
    return converted(elementwise(damped, real(x), energy, *parameters), x.dtype)
