"""Normalization of each channel by statistics that are given."""

from collections.abc import Sequence
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32
from lanewise.core.quantization import Quantization
from lanewise.core.shapes import as_axis
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.ops.checks import as_real, require_float, require_shape
from lanewise.ops.normalization.parameters import channel_parameter
from lanewise.ops.quantized import converted, real, stored_as
from lanewise.ops.spatial import channel_axis


@operator(acl="BatchNormalizationLayer", types="floats")
def batch_norm(
    x: Array,
    mean: Array,
    variance: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    *,
    epsilon: float = 1e-5,
    layout: str = "NHWC",
    axis: int | None = None,
) -> Array:
    """Return (x - mean) / sqrt(variance + epsilon) * gamma + beta, for each channel.

    The channels are where `layout` has them, unless `axis` is given. `lw.compile` folds this into
    the constant weights of the convolution before it.

    >>> lw.batch_norm(np.float32([[3, 8]]), np.float32([1, 2]), np.float32([4, 9]), epsilon=0)
    array([[1., 2.]], dtype=float32)
    """
    require_float("x", x)
    axis = channel_axis(x, layout) if axis is None else as_axis(axis, x.ndim)
    scale = elementwise(
        lambda g, v, e: g / lang.sqrt(v + e),
        channel_parameter("gamma", gamma, x, axis, 1),
        channel_parameter("variance", variance, x, axis),
        literal(as_real("epsilon", epsilon), x.dtype.arithmetic),
    )
    mean, beta = channel_parameter("mean", mean, x, axis), channel_parameter("beta", beta, x, axis)
    result = elementwise(lambda v, m, s, b: (v - m) * s + b, real(x), mean, scale, beta)
    return converted(result, x.dtype)


def folded(vectors: Sequence[Any], epsilon: float) -> tuple[Any, Any]:
    """The factor of each channel's weights, and its new bias. It takes NumPy's arrays too."""
    bias, mean, variance, gamma, beta = vectors
    factor = gamma / (variance + epsilon) ** 0.5
    return factor, (bias - mean) * factor + beta


@operator(acl="FuseBatchNormalization", types="floats")
def fuse_batch_norm(
    weights: Array,
    bias: Array | None,
    mean: Array,
    variance: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    *,
    epsilon: float = 1e-5,
    axis: int = 0,
) -> tuple[Array, Array]:
    """Return the weights and bias of one layer that does a layer's work and then `batch_norm`'s.

    With s = gamma / sqrt(variance + epsilon), they are weights * s and (bias - mean) * s + beta.
    `axis` is that of the weights' output channels: -1 for depthwise ones of shape (H, W, C).

    >>> lw.fuse_batch_norm(np.float32([[2, 4]]), None, np.float32([1]), np.float32([4]), epsilon=0)
    (array([[1., 2.]], dtype=float32), array([-0.5], dtype=float32))
    """
    require_float("weights", weights)
    axis = as_axis(axis, weights.ndim)
    require_shape("variance", variance, (weights.shape[axis],))
    require_float("variance", variance)
    given = {"bias": bias, "mean": mean, "variance": variance, "gamma": gamma, "beta": beta}
    vectors = [
        channel_parameter(name, x, variance, 0, int(name == "gamma")) for name, x in given.items()
    ]
    factor, bias = folded(vectors, as_real("epsilon", epsilon))
    scaled = real(weights) * channel_parameter("variance", factor, weights, axis)
    return converted(scaled, weights.dtype), converted(bias, weights.dtype)


@operator(acl="NormalizePlanarYUVLayer", types="any, quantized")
def normalize_channels(
    x: Array,
    mean: Array,
    std: Array,
    *,
    layout: str = "NHWC",
    dtype: Any = None,
    quantization: Quantization | None = None,
) -> Array:
    """Return (x - mean) / std, for each channel. Plain integers, such as pixels, give float32.

    `mean` and `std` may be quantized too.

    >>> lw.normalize_channels(np.uint8([[3, 8]]), np.float32([1, 2]), np.float32([2, 3]))
    array([[1., 2.]], dtype=float32)
    """
    if x.quantization is None and not x.dtype.is_float:
        x = converted(x, f32)
    axis = channel_axis(x, layout)
    mean, std = (
        channel_parameter(name, real(given), x, axis)
        for name, given in [("mean", mean), ("std", std)]
    )
    return stored_as(
        elementwise(lambda v, m, s: (v - m) / s, real(x), mean, std), x, dtype, quantization
    )
