"""Normalization, and softmax."""

from lanewise import lang
from lanewise.core.shapes import as_axis
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, indexed, literal, reduce
from lanewise.lang import Value
from lanewise.ops import reducers, reduction
from lanewise.ops.checks import as_real, require_float, require_shape
from lanewise.ops.quantized import converted, real


@operator(acl="BatchNormalizationLayer", types="floats")
def batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    *,
    epsilon: float = 1e-5,
    axis: int = -1,
) -> Array:
    """Return (x - mean) / sqrt(variance + epsilon) * gamma + beta, for the channels along `axis`.

    `lw.compile` folds this into the constant weights of the convolution before it.

    >>> lw.batch_norm(np.float32([[3, 8]]), np.float32([1, 2]), np.float32([4, 9]), epsilon=0)
    array([[1., 2.]], dtype=float32)
    """
    require_float("x", x)
    axis, work = as_axis(axis, x.ndim), x.dtype.arithmetic

    def per_channel(name: str, given: Array | None, default: float = 0) -> Array:
        if given is None:
            return literal(default, work)
        require_float(name, given)
        require_shape(name, given, (x.shape[axis],))
        return converted(indexed(given, (..., *[None] * (x.ndim - 1 - axis))), work)

    spread = per_channel("variance", variance), literal(as_real("epsilon", epsilon), work)
    scale = elementwise(
        lambda g, v, e: g / lang.sqrt(v + e), per_channel("gamma", gamma, 1), *spread
    )
    operands = real(x), per_channel("mean", mean), scale, per_channel("beta", beta)
    return converted(elementwise(lambda v, m, s, b: (v - m) * s + b, *operands), x.dtype)


@operator(acl="SoftmaxLayer", types="floats")
def softmax(x: Array, axis: int = -1, *, beta: float = 1.0) -> Array:
    """Return exp(beta * x) / sum(exp(beta * x)) along `axis`, without overflow.

    >>> lw.softmax(np.float32([1000, -np.inf, 1000]))
    array([0.5, 0. , 0.5], dtype=float32)
    """
    require_float("x", x)
    axis, work, beta = as_axis(axis, x.ndim), x.dtype.arithmetic, as_real("beta", beta)
    peak = reduce(real(x), [axis], reducers.Extreme(work, beta >= 0), lambda top: top, True)
    powers = elementwise(lambda v, m, b: lang.exp((v - m) * b), real(x), peak, literal(beta, work))
    total = reduction.sum(powers, axis, keepdims=True)
    return converted(elementwise(Value.__truediv__, powers, total), x.dtype)
