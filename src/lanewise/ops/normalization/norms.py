"""Normalization by statistics of the array itself.

A variance is the mean square of the differences from the mean, in a pass of its own: a mean that
dwarfs the spread then costs no digits. Rows stay in cache from one pass to the next.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from lanewise import lang
from lanewise.core import shapes
from lanewise.core.errors import as_integer, invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal, reshaped
from lanewise.lang import Value
from lanewise.ops.checks import as_real, require_axes, require_broadcasts_to, require_float
from lanewise.ops.normalization.parameters import channel_parameter
from lanewise.ops.promotion import repeated
from lanewise.ops.quantized import converted, real
from lanewise.ops.reductions.along import averaged, summed
from lanewise.ops.spatial import channel_axis


def _inverse_root(square: Array, epsilon: Any, join: Callable[..., Value] = Value.__add__) -> Array:
    least = literal(as_real("epsilon", epsilon), square.dtype)
    return elementwise(lambda s, e: 1 / lang.sqrt(join(s, e)), square, least)


def _rescaled(values: Array, factor: Array, gamma: Array, beta: Array) -> Array:
    return elementwise(
        lambda v, f, g, b: lang.multiply_add(v * f, g, b), values, factor, gamma, beta
    )


def _standardized(
    x: Array, average: Callable[..., Array], gamma: Array, beta: Array, epsilon: float
) -> Array:
    mean = average(real(x))

    def centred() -> Array:  # Made anew for each use, it is fused there and never stored.
        return elementwise(Value.__sub__, real(x), mean)

    factor = _inverse_root(average(centred(), squares=True), epsilon)
    return converted(_rescaled(centred(), factor, gamma, beta), x.dtype)


def _trailing(
    x: Array, gamma: Array | None, beta: Array | None, axis: int
) -> tuple[range, Array, Array]:
    """The axes from `axis` on, and a gain and a bias that broadcast to `x`."""
    require_float("x", x)

    def parameter(argument: str, given: Array | None, default: int) -> Array:
        if given is None:
            return literal(default, x.dtype.arithmetic)
        require_float(argument, given)
        require_broadcasts_to(argument, given, x.shape)
        return converted(given, x.dtype.arithmetic)

    axes = range(shapes.as_axis(axis, x.ndim), x.ndim)
    return axes, parameter("gamma", gamma, 1), parameter("beta", beta, 0)


def _planes(
    x: Array, gamma: Array | None, beta: Array | None, layout: str
) -> tuple[list[int], Array, Array]:
    """The spatial axes, and the gain and the bias of each channel."""
    require_float("x", x)
    require_axes("x", x, 2)
    channels = channel_axis(x, layout)
    axes = [axis for axis in range(1, x.ndim) if axis != channels]
    return (
        axes,
        channel_parameter("gamma", gamma, x, channels, 1),
        channel_parameter("beta", beta, x, channels),
    )


@operator(acl="MeanStdDevNormalizationLayer", types="floats")
def layer_norm(
    x: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Array:
    """Return (x - mean) / sqrt(variance + epsilon) * gamma + beta, over the axes from `axis` on.

    >>> lw.layer_norm(np.float32([[1, 3], [10, 50]]), np.float32([1, 2]), epsilon=0).tolist()
    [[-1.0, 2.0], [-1.0, 2.0]]
    """
    axes, gamma, beta = _trailing(x, gamma, beta, axis)
    return _standardized(x, partial(averaged, axes=axes), gamma, beta, epsilon)


@operator(types="floats")
def rms_norm(
    x: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Array:
    """Return x / sqrt(mean(x**2) + epsilon) * gamma + beta, over the axes from `axis` on.

    >>> lw.rms_norm(np.float32([4, 0, 0, 0]), epsilon=0)
    array([2., 0., 0., 0.], dtype=float32)
    """
    axes, gamma, beta = _trailing(x, gamma, beta, axis)
    factor = _inverse_root(averaged(real(x), axes, squares=True), epsilon)
    return converted(_rescaled(real(x), factor, gamma, beta), x.dtype)


@operator(acl="InstanceNormalizationLayer", types="floats")
def instance_norm(
    x: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    *,
    epsilon: float = 1e-5,
    layout: str = "NHWC",
) -> Array:
    """Return (x - mean) / sqrt(variance + epsilon) * gamma + beta, over each plane of each image.

    `gamma` and `beta` are each one float, or an array with one for each channel.

    >>> lw.instance_norm(np.float32([[[[1], [5]]]]), 3.0, 10.0, epsilon=0).ravel()
    array([ 7., 13.], dtype=float32)
    """
    axes, gamma, beta = _planes(x, gamma, beta, layout)
    return _standardized(x, partial(averaged, axes=axes), gamma, beta, epsilon)


@operator(types="floats")
def group_norm(
    x: Array,
    groups: int,
    gamma: Array | None = None,
    beta: Array | None = None,
    *,
    epsilon: float = 1e-5,
    layout: str = "NHWC",
) -> Array:
    """Return `instance_norm`, with one mean and variance for each group of neighbouring channels.

    >>> lw.group_norm(np.float32([[[[1, 3, 10, 50]]]]), 2, epsilon=0).ravel()
    array([-1.,  1., -1.,  1.], dtype=float32)
    """
    axes, gamma, beta = _planes(x, gamma, beta, layout)
    groups, channels = as_integer("groups", groups, 1), x.shape[channel_axis(x, layout)]
    if channels % groups != 0:
        raise invalid("groups", f"is {groups}", f"a divisor of the {channels} channels")

    def average(values: Array, squares: bool = False) -> Array:
        # Planes first: a group of NHWC alone is too narrow for vectors.
        planes = averaged(values, axes, squares)
        grouped = reshaped(planes, (x.shape[0], groups, channels // groups))
        shared = repeated(averaged(grouped, [2]), grouped.shape)
        return reshaped(shared, planes.shape)

    return _standardized(x, average, gamma, beta, epsilon)


@operator(acl="L2NormalizeLayer", types="floats")
def l2_normalize(x: Array, axis: int = -1, *, epsilon: float = 1e-12) -> Array:
    """Return x / sqrt(max(sum(x**2), epsilon)) along `axis`.

    >>> lw.l2_normalize(np.float32([[3, 4], [0, 0]]))
    array([[0.6, 0.8],
           [0. , 0. ]], dtype=float32)
    """
    require_float("x", x)
    square = summed(real(x), [shapes.as_axis(axis, x.ndim)], squares=True)
    factor = _inverse_root(square, epsilon, lang.maximum)
    return converted(elementwise(Value.__mul__, real(x), factor), x.dtype)
