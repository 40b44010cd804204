"""Softmax, and its logarithm."""

import math
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import as_dtype
from lanewise.core.quantization import Quantization
from lanewise.core.shapes import as_axis
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal, reduce
from lanewise.lang import Value
from lanewise.ops.checks import as_real
from lanewise.ops.quantized import real, unit_quantization
from lanewise.ops.reducers import Peak
from lanewise.ops.statistics import require_real, stored, summed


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
    return stored(elementwise(Value.__mul__, powers, inverse), x, dtype, quantization)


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
    # The peak's own 1 stays out of the sum, where it would swamp a small rest.
    peaks = elementwise(lambda v: lang.convert(v == 0, v.dtype), _below_peak(x, peak, beta))
    others = elementwise(
        lambda v: lang.select(v == 0, 0, lang.negative_exp2(v)),
        _below_peak(x, peak, beta / math.log(2)),
    )
    sums = summed(peaks, [axis]), summed(others, [axis])
    logarithm = elementwise(lambda ones, rest: lang.log1p(rest + (ones - 1)), *sums)
    result = elementwise(Value.__sub__, _below_peak(x, peak, beta), logarithm)
    wanted = x.dtype if dtype is None else as_dtype(dtype)
    if quantization is None and x.quantization is not None and wanted.is_integer:
        quantization = Quantization(16 / 2**wanted.bits, wanted.highest)
    return stored(result, x, dtype, quantization)
