"""The layers that normalize, softmax among them."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import lanewise as lw
from lanewise.core.dtypes import DType, f32
from lanewise.core.shapes import as_axis
from lanewise.formats.onnx.operators.shapes import flatten
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array


def moments(x: Array, axes: Sequence[int]) -> tuple[Any, Any]:
    """The mean and the variance, with their axes kept."""
    x = lw.cast(x, x.dtype.arithmetic)
    mean = lw.mean(x, tuple(axes), keepdims=True)
    return mean, lw.mean(lw.squared_difference(x, mean), tuple(axes), keepdims=True)


@converts("BatchNormalization")
def batch_normalization(
    x: Array,
    scale: Array,
    b: Array,
    mean: Array,
    var: Array,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
    is_test: int = 1,
    outputs: int,
) -> Any:
    def normalized(mean: Array, var: Array) -> Any:
        if x.ndim > 1 and scale.ndim == 1:
            return lw.batch_norm(x, mean, var, scale, b, epsilon=epsilon, layout="NCHW")
        return lw.cast((x - mean) * (scale / lw.sqrt(var + epsilon)) + b, x.dtype)

    if not training_mode and outputs == 1:
        return normalized(mean, var)
    axes = [0, *range(2, x.ndim)] if spatial else [0]
    own = [lw.reshape(moment, mean.shape) for moment in moments(x, axes)]
    running = [old * momentum + new * (1 - momentum) for old, new in zip((mean, var), own)]
    return normalized(*own), *(lw.cast(moment, mean.dtype) for moment in (*running, *own))


@converts("LayerNormalization")
def layer_normalization(
    x: Array,
    scale: Array,
    b: Array | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: DType = f32,
    outputs: int,
) -> Any:
    y = lw.layer_norm(x, scale, b, axis=axis, epsilon=epsilon)
    if outputs == 1:
        return y
    mean, variance = moments(x, range(as_axis(axis, x.ndim), x.ndim))
    return y, lw.cast(mean, stash_type), lw.cast(lw.rsqrt(variance + epsilon), stash_type)


@converts("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(
    x: Array, scale: Array, *, axis: int = -1, epsilon: float = 1e-5, stash_type: DType = f32
) -> Any:
    y = lw.rms_norm(x, scale, axis=axis, epsilon=epsilon)
    return y if y.dtype is scale.dtype else lw.cast(y, scale.dtype)


@converts("InstanceNormalization")
def instance_normalization(x: Array, scale: Array, b: Array, *, epsilon: float = 1e-5) -> Any:
    return lw.instance_norm(x, scale, b, epsilon=epsilon, layout="NCHW")


@converts("GroupNormalization")
def group_normalization(
    x: Array,
    scale: Array,
    bias: Array,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: DType = f32,
    opset: int,
) -> Any:
    if opset < 21:  # Each group had one scale and one bias.
        shape = num_groups, x.shape[1] // num_groups
        scale, bias = (lw.reshape(lw.broadcast_to(v[:, None], shape), -1) for v in (scale, bias))
    return lw.group_norm(x, num_groups, scale, bias, epsilon=epsilon, layout="NCHW")


@converts("MeanVarianceNormalization")
def mean_variance_normalization(
    x: Array, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9
) -> Any:
    mean, variance = moments(x, axes or range(x.ndim))
    return lw.cast((x - mean) / (lw.sqrt(variance) + epsilon), x.dtype)


@converts("LpNormalization")
def lp_normalization(x: Array, *, axis: int = -1, p: Literal[1, 2] = 2) -> Any:
    wide = lw.cast(x, x.dtype.arithmetic)
    if p == 1:
        norm = lw.sum(lw.abs(wide), axis, keepdims=True)
    else:
        norm = lw.sqrt(lw.sum_squares(wide, axis, keepdims=True))
    return lw.cast(wide / lw.where(norm == 0, 1, norm), x.dtype)


@converts("LRN")
def lrn(x: Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Any:
    return lw.local_response_norm(x, size, alpha=alpha, beta=beta, kappa=bias, layout="NCHW")


def _on_rows(function: Callable[[Array, int], Any], x: Array, axis: int | None, opset: int) -> Any:
    """Before opset 13, a softmax takes all the axes from `axis` on as one."""
    if opset >= 13:
        return function(x, -1 if axis is None else axis)
    axis = as_axis(1 if axis is None else axis, x.ndim)
    if axis == x.ndim - 1:
        return function(x, -1)
    return lw.reshape(function(flatten(x, axis=axis), -1), x.shape)


@converts("Softmax")
def softmax(x: Array, *, axis: int | None = None, opset: int) -> Any:
    return _on_rows(lw.softmax, x, axis, opset)


@converts("LogSoftmax")
def log_softmax(x: Array, *, axis: int | None = None, opset: int) -> Any:
    return _on_rows(lw.log_softmax, x, axis, opset)
