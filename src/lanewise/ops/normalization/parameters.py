"""The gains, biases and statistics that a normalization takes for each channel."""

from lanewise.core.dtypes import f32
from lanewise.graph.array import Array
from lanewise.graph.primitives import indexed, literal
from lanewise.ops.checks import require_float, require_shape
from lanewise.ops.quantized import converted


def channel_parameter(
    argument: str, given: Array | None, x: Array, axis: int, default: int = 0
) -> Array:
    """One float, or one for each index of `axis`, ready to be combined with the values of `x`."""
    work = f32 if x.quantization else x.dtype.arithmetic
    if given is None:
        return literal(default, work)
    require_float(argument, given)
    if given.ndim:
        require_shape(argument, given, (x.shape[axis],))
        given = indexed(given, (..., *[None] * (x.ndim - 1 - axis)))
    return converted(given, work)
