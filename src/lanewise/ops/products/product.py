"""What surrounds the sums of a matrix product or a convolution: types, bias and scaling."""

from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import PRECISIONS, DType, as_dtype, f32, i8, i32, promote, u8
from lanewise.core.errors import invalid, require_choice
from lanewise.core.extents import is_symbolic
from lanewise.core.quantization import Quantization, fitted
from lanewise.graph.array import Array
from lanewise.graph.nodes import Constant, Rearrange
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import Value, convert
from lanewise.ops.checks import require_float, require_shape
from lanewise.ops.elementwise.requantization import per_channel, rescaled
from lanewise.ops.quantized import converted, require_no_quantization, to_steps

_PLAIN = Quantization(1.0)


class Product:
    """Checks the two sides of a product, and turns their sums into the operator's result.

    Floats accumulate in float32 or float64. Bytes, plain or quantized, accumulate exactly in int32
    with their zero points taken off. The right side may be quantized along `channel_axis`, which
    is the last axis of the sums.
    """

    def __init__(
        self, sides: dict[str, Array], channel_axis: int | None, precision: str | None = None
    ) -> None:
        if precision is not None:
            require_choice("precision", precision, PRECISIONS)
        self.precision = precision
        (left_name, left), (right_name, right) = sides.items()
        self.is_integer = not left.dtype.is_float
        self._like, self._right_name = left, right_name
        self._reach = i32.highest
        """The most that a sum of bytes can come to."""
        if not self.is_integer:
            require_float(right_name, right)
            self.dtype = promote(left.dtype, right.dtype)
            self.left, self.right = (converted(x, self.dtype.arithmetic) for x in (left, right))
            return
        for name, x in sides.items():
            if x.dtype not in (u8, i8):
                raise invalid(
                    name, f"has type {x.dtype}", "floats on both sides, or 8-bit integers"
                )
        if (left.quantization is None) != (right.quantization is None):
            raise invalid(right_name, f"and `{left_name}` differ", "both quantized, or neither")
        self.dtype, self.left, self.right = i32, Array(left.node), Array(right.node)
        self._left, self._right = left.quantization or _PLAIN, right.quantization or _PLAIN
        if self._left.axis is not None:
            raise invalid(left_name, "is quantized per channel", "one scale for the whole tensor")
        if self._right.axis not in (None, channel_axis):
            came = f"is quantized along axis {self._right.axis}"
            raise invalid(right_name, came, "one scale, or one for each output channel")

    @property
    def zero(self) -> int:
        """The stored value on the left that adds nothing: what padding holds."""
        return int(self._left.zero_point) if self.is_integer else 0

    @property
    def right_zero(self) -> Array:
        """The zero point of the right side of bytes, as int32: one, or one for each channel."""
        return per_channel(self._right.zero_point, i32)

    def zeros(self, repeats: int = 1) -> list[Array]:
        """The zero points as a contraction takes them, for channels repeated that many times."""
        if not self.is_integer:
            return []
        distinct = list(set(np.ravel(self._right.zero_point)))  # `np.unique` imports `np.ma`.
        right = distinct[0] if len(distinct) == 1 else np.tile(self._right.zero_point, repeats)
        return [literal(self.zero, i32), per_channel(right, i32)]

    @property
    def is_symmetric(self) -> bool:
        """Whether the right side of bytes is int8 with zero point 0, or the same moved by 128."""
        middle = self.right.dtype.lowest + 128
        return self.is_integer and bool(np.all(np.array(self._right.zero_point) == middle))

    @property
    def byte_parts(self) -> int:
        """How many int8 add up to any value of the right side less its zero point: 1, 2, or 0."""
        if not self.is_integer or np.min(self._right.zero_point) == self.right.dtype.lowest:
            return 0
        return 1 if self.is_symmetric else 2

    def require_depth(self, depth: int) -> None:
        """Refuse sums of so many bytes' products that int32 might not hold them."""
        if self.is_integer:
            sides = (self.left.dtype, self.zero), (self.right.dtype, self._right.zero_point)
            a, b = (
                int(np.abs(np.subtract.outer([t.lowest, t.highest], z)).max(initial=1))
                for t, z in sides
            )
            if depth > (most := i32.highest // (a * b)):
                expected = f"at most {most}, whose sum int32 is sure to hold"
                raise invalid(self._right_name, f"adds {depth} products", expected)
            self._reach = i32.highest if is_symbolic(depth) else depth * a * b

    def finish(
        self,
        sums: Array,
        bias: Array | None,
        dtype: Any = None,
        quantization: Any = None,
        rule: str = "fixed_point",
    ) -> Array:
        """Add the bias, and store the result as the caller of the operator asks.

        Sums of bytes may come as float32, if that holds them exactly.
        """
        require_choice("rule", rule, ("fixed_point", "float"))
        reach = self._reach + _largest(bias) if self.is_integer else 0
        may_stay_float = rule == "float" and quantization and reach <= 2**24
        if self.is_integer and not may_stay_float:
            sums = converted(sums, i32)
        if bias is not None:
            self._require_bias(bias, sums)
            add = lang.saturating_add if reach > i32.highest else Value.__add__
            sums = elementwise(add, sums, converted(bias, sums.dtype))
        if self._like.quantization is not None:
            wanted = self._like.dtype if dtype is None else as_dtype(dtype)
            return self._scaled(sums, wanted, quantization, rule, reach)
        require_no_quantization(quantization)
        wanted = self.dtype if dtype is None else as_dtype(dtype)
        if wanted not in (self.dtype, sums.dtype):
            raise invalid("dtype", f"is {wanted}", f"{self.dtype}, or the {sums.dtype} of the sums")
        return converted(sums, wanted)

    def _require_bias(self, bias: Array, sums: Array) -> None:
        require_shape("bias", bias, sums.shape[-1:])
        q = bias.quantization
        if not self.is_integer:
            require_float("bias", bias)
        elif bias.dtype is not i32:
            raise invalid("bias", f"has type {bias.dtype}", "int32, in the steps of the sums")
        elif q and (np.any(q.zero_point) or not np.allclose(q.scale, self._step, 1e-3, 0)):
            expected = f"the scale of the sums, {self._step}, and no zero point"
            raise invalid("bias", f"has {q}", expected)

    @property
    def _step(self) -> Any:
        """The real value of 1 in the sums of bytes."""
        return np.float32(self._left.scale) * np.float32(self._right.scale)

    def _scaled(
        self, sums: Array, dtype: DType, quantization: Any, rule: str, reach: float
    ) -> Array:
        step = self._step
        if quantization is None and dtype is i32:
            return sums
        if quantization is None and dtype.is_float:
            return converted(
                elementwise(lambda v, s: convert(v, f32) * s, sums, per_channel(step, f32)), dtype
            )
        out = fitted(quantization, sums.shape, dtype)
        if out is None or out.axis is not None or dtype.bits > 16:
            expected = 'one scale for an output of 8 or 16 bits; or a `dtype` of "int32" or floats'
            raise invalid("quantization", f"is {quantization}", expected)
        scale = step / np.float32(out.scale)
        if rule == "float":
            numbers = per_channel(scale, f32), literal(out.zero_point, f32)
            fits = bool(reach * np.max(scale) < 2**30)
            stored = elementwise(
                lambda v, s, z: to_steps(convert(v, f32) * s, z, dtype, fits), sums, *numbers
            )
            return Array(stored.node, out)
        return Array(rescaled(sums, scale, dtype, out.zero_point).node, out)


def _largest(bias: Array | None) -> float:
    """The magnitude that an integer bias may have."""
    if bias is None:
        return 0
    node = bias.node
    while isinstance(node, Rearrange):
        [node] = node.operands
    if not isinstance(node, Constant):
        return 2**31
    return float(np.abs(node.data.astype(float)).max(initial=0))
