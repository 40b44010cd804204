"""How stored integers stand for real numbers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lanewise.core.dtypes import DType
from lanewise.core.errors import as_integer, invalid

_FLOAT32 = np.finfo(np.float32)


@dataclass(frozen=True)
class Quantization:
    """`real = (stored - zero_point) * scale`, computed in float32.

    With `axis`, `scale` has one entry for each index along that axis, and `zero_point` has
    either as many or one for all. Both are then kept as tuples.

    >>> lw.Quantization([0.5, 2], 0, axis=0)
    Quantization(scale=(0.5, 2.0), zero_point=(0, 0), axis=0)
    """

    scale: Any
    zero_point: Any = 0
    axis: int | None = None
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        rank = 0 if self.axis is None else 1
        scale, zero_point = _numbers(self.scale), _numbers(self.zero_point)
        if scale.dtype.kind not in "fiu" or scale.ndim != rank:
            expected = "a number, or a sequence of numbers together with `axis`"
            raise invalid("scale", f"is {self.scale!r} with axis={self.axis}", expected)
        if not np.all((scale >= _FLOAT32.tiny) & (scale <= _FLOAT32.max)):
            raise invalid("scale", f"is {self.scale!r}", "positive, finite float32 values")
        integral = zero_point.dtype.kind in "iu" or zero_point.size == 0
        if not integral or zero_point.shape not in ((), scale.shape):
            raise invalid("zero_point", f"is {self.zero_point!r}", "an integer for each scale")
        scales = scale.astype(float).tolist()
        zero_points = np.broadcast_to(zero_point, scale.shape).tolist()
        if rank:
            scales, zero_points = tuple(scales), tuple(zero_points)
            object.__setattr__(self, "axis", as_integer("axis", self.axis))
        object.__setattr__(self, "scale", scales)
        object.__setattr__(self, "zero_point", zero_points)
        object.__setattr__(self, "_hash", hash((scales, zero_points)))

    def __hash__(self) -> int:
        return self._hash  # Every call on a quantized tensor looks its kernel up by this.

    def along(self, axis: int, channels: slice = slice(None)) -> "Quantization":
        """The same per-channel values, or a slice of them, on another axis."""
        return Quantization(self.scale[channels], self.zero_point[channels], axis)


def _numbers(given: Any) -> np.ndarray[Any, Any]:
    try:
        return np.asarray(given)
    except ValueError:  # Ragged. As an array of objects, it is refused under its own name.
        return np.array(None)


def fitted(quantization: Any, shape: tuple[Any, ...], dtype: DType) -> Quantization | None:
    """Check `quantization` against a tensor, and return it with a non-negative axis."""
    if quantization is None:
        return None
    if not isinstance(quantization, Quantization):
        raise invalid("quantization", f"is {quantization!r}", "an lw.Quantization or None")
    if not dtype.is_integer or dtype.bits > 32:
        raise invalid("quantization", f"was given for {dtype}", "integers of 8 to 32 bits")
    axis = quantization.axis
    lowest, highest = max(dtype.lowest, -(2**24)), min(dtype.highest, 2**24)  # Exact in float32.
    for zero_point in [quantization.zero_point] if axis is None else quantization.zero_point:
        if not lowest <= zero_point <= highest:
            expected = f"one from {lowest} to {highest} for {dtype}"
            raise invalid("quantization", f"has zero point {zero_point}", expected)
    if axis is None:
        return quantization
    if not -len(shape) <= axis < len(shape) or shape[axis] != len(quantization.scale):
        came = f"has {len(quantization.scale)} scales along axis {axis}"
        raise invalid("quantization", came, f"one for each index of an axis of shape {shape}")
    return quantization if axis >= 0 else quantization.along(axis + len(shape))
