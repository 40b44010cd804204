"""The losses of classifiers."""

from typing import Any, Literal

import lanewise as lw
from lanewise import lang
from lanewise.formats import fills
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, table
from lanewise.ops.checks import require_shape

Reduction = Literal["none", "sum", "mean"]


@operator()
def _of_class(x: Array, labels: Array) -> Array:
    """x[n, labels[n, ...], ...]"""
    return elementwise(lang.lookup, table(x, 1), labels)


@converts("NegativeLogLikelihoodLoss")
def negative_log_likelihood(
    x: Array,
    target: Array,
    weight: Array | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> Any:
    require_shape("target", target, (x.shape[0], *x.shape[2:]))
    work = x.dtype.arithmetic
    weights = fills.full(target.shape, 1) if weight is None else lw.take(weight, target, 0)
    weights = lw.cast(weights, work)
    losses = -weights * _of_class(x, target)
    if ignore_index is not None:
        losses, weights = (lw.where(target == ignore_index, 0, y) for y in (losses, weights))
    if reduction != "none":
        losses = lw.sum(losses) / lw.sum(weights) if reduction == "mean" else lw.sum(losses)
    return lw.cast(losses, x.dtype)


@converts("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy(
    scores: Array,
    labels: Array,
    weights: Array | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> Any:
    logs = lw.log_softmax(scores, 1)
    loss = negative_log_likelihood(
        logs, labels, weights, ignore_index=ignore_index, reduction=reduction
    )
    return loss, logs
