"""Softmax, and its logarithm."""

import math
from dataclasses import dataclass
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import as_dtype
from lanewise.core.quantization import Quantization
from lanewise.core.shapes import as_axis
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal, reduce
from lanewise.lang import Value
from lanewise.ops.checks import as_real, require_real
from lanewise.ops.quantized import real, stored_as, unit_quantization
from lanewise.ops.reductions.along import summed
from lanewise.ops.reductions.reducers import FloatSum, Peak
from lanewise.schedules.reduction.reducer import State


@dataclass(frozen=True)
class _OnesApart(FloatSum):
    """Counts the elements that are 1, such as the peak's, which would swamp a small rest."""

    def empty(self) -> State:
        return [lang.constant(0, self.dtype)] * 2

    def step(self, partial: State, elements: State) -> State:
        [x] = elements
        rest, ones = partial
        return [lang.select(x == 1, rest, rest + x), lang.select(x == 1, ones + x, ones)]

    def merge(self, a: State, b: State) -> State:
        return [p + q for p, q in zip(a, b)]

    def widen(self, partial: State, position: Value) -> State:
        return [*super().widen(partial, position), partial[1]]

    def combine(self, a: State, b: State) -> State:
        return [*super().combine(a, b), a[2] + b[2]]


def _below_peak(x: Array, peak: Array, beta: float) -> Array:
    """beta * x, less the largest such value: never positive."""
    return elementwise(lambda v, m, b: (v - m) * b, real(x), peak, literal(beta, peak.dtype))


def _powers(x: Array, peak: Array, beta: float) -> Array:
    return elementwise(lang.negative_exp2, _below_peak(x, peak, beta / math.log(2)))


def _peak(x: Array, axis: int, beta: float) -> Array:
    values = real(x)
    return reduce(values, [axis], Peak(values.dtype, beta >= 0), lambda top: top, True)


@operator(acl="SoftmaxLayer", types="floats, quantized")
def softmax(
    x: Array,
    axis: int = -1,
    *,
    beta: float = 1.0,
    dtype: Any = None,
    quantization: Quantization | None = None,
) -> Array:
    """Return exp(beta * x) / sum(exp(beta * x)) along `axis`, without overflow.

    A quantized result spans [0, 1] by default: in 8 bits, its scale is 1 / 256.

    >>> lw.softmax(np.float32([1000, -np.inf, 1000]))
    array([0.5, 0. , 0.5], dtype=float32)
    """
    require_real("x", x)
    axis, beta = as_axis(axis, x.ndim), as_real("beta", beta)
    powers = _powers(x, _peak(x, axis, beta), beta)
    inverse = elementwise(lambda total: 1 / total, summed(powers, [axis]))
    quantization = unit_quantization(x, dtype, quantization, signed=False)
    return stored_as(elementwise(Value.__mul__, powers, inverse), x, dtype, quantization)


@operator(acl="LogSoftmaxLayer", types="floats, quantized")
def log_softmax(
    x: Array,
    axis: int = -1,
    *,
    beta: float = 1.0,
    dtype: Any = None,
    quantization: Quantization | None = None,
) -> Array:
    """Return beta * x - log(sum(exp(beta * x))) along `axis`, without overflow.

    A quantized result spans [-16, 0] by default: in 8 bits, its scale is 16 / 256.

    >>> lw.log_softmax(np.float32([1000, -np.inf, 1000])).round(4)
    array([-0.6931,    -inf, -0.6931], dtype=float32)
    """
    require_real("x", x)
    axis, beta = as_axis(axis, x.ndim), as_real("beta", beta)
    peak = _peak(x, axis, beta)
    powers = _powers(x, peak, beta)

    def log_of_sum(high: Value, low: Value, ones: Value) -> Value:
        return lang.log1p(FloatSum.value(high, low) + (ones - 1))

    logarithm = reduce(powers, [axis], _OnesApart(powers.dtype), log_of_sum, keepdims=True)
    result = elementwise(Value.__sub__, _below_peak(x, peak, beta), logarithm)
    wanted = x.dtype if dtype is None else as_dtype(dtype)
    if quantization is None and x.quantization is not None and wanted.is_integer:
        quantization = Quantization(16 / 2**wanted.bits, wanted.highest)
    return stored_as(result, x, dtype, quantization)
