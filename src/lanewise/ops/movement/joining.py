"""Operators that make one array of several."""

import functools
from collections.abc import Sequence
from typing import Any

from lanewise.core.dtypes import promote
from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization, fitted
from lanewise.core.shapes import as_axis
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import concatenated, reshaped
from lanewise.ops.checks import require_shape
from lanewise.ops.movement.shaping import expand_dims
from lanewise.ops.quantized import converted, quantized, real, require_no_quantization


@operator(acl="ConcatenateLayer", types="any, quantized")
def concatenate(
    arrays: Sequence[Array], axis: int | None = 0, *, quantization: Quantization | None = None
) -> Array:
    """Join arrays along an existing axis. With `axis=None`, they are flattened first.

    Plain types promote. Quantized inputs are requantized where they differ from `quantization`,
    which by default is the first one's. Per-channel scales along `axis` are joined instead.

    >>> lw.concatenate([np.int8([1, 2]), np.int8([3])])
    array([1, 2, 3], dtype=int8)
    """
    if axis is None:
        arrays, axis = [reshaped(x, (x.size,)) for x in arrays], 0
    first = _first(arrays)
    axis = as_axis(axis, first.ndim)
    for x in arrays:
        others = [y.shape[:axis] + y.shape[axis + 1 :] for y in (x, first)]
        if x.ndim != first.ndim or others[0] != others[1]:
            came = f"has shapes {first.shape} and {x.shape}"
            raise invalid("arrays", came, f"shapes that differ only along axis {axis}")
    if any(x.quantization for x in arrays):
        return _join_quantized(arrays, axis, quantization)
    require_no_quantization(quantization)
    dtype = functools.reduce(promote, (x.dtype for x in arrays))
    return concatenated([converted(x, dtype) for x in arrays], axis)


@operator(acl="StackLayer", types="any, quantized")
def stack(
    arrays: Sequence[Array], axis: int = 0, *, quantization: Quantization | None = None
) -> Array:
    """Join arrays of one shape along a new axis. Types and scales are treated as in `concatenate`.

    >>> lw.stack([np.int8([1, 2]), np.int8([3, 4])], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    first = _first(arrays)
    axis = as_axis(axis, first.ndim + 1)
    for x in arrays:
        require_shape("arrays", x, first.shape)
    parts = [expand_dims(x, axis) for x in arrays]
    joined: Array = concatenate(parts, axis, quantization=quantization)
    return joined


def _first(arrays: Sequence[Array]) -> Array:
    if not arrays:
        raise invalid("arrays", "is empty", "at least one array")
    return arrays[0]


def _join_quantized(arrays: Sequence[Array], axis: int, wanted: Any) -> Array:
    own, dtype = [x.quantization for x in arrays if x.quantization], arrays[0].dtype
    if len(own) < len(arrays):
        raise invalid("arrays", "has quantized and plain arrays", "only one kind")
    if wanted is None and all(q.axis == axis for q in own):
        scales = [scale for q in own for scale in q.scale]
        wanted = Quantization(scales, [zero for q in own for zero in q.zero_point], axis)
    shape = concatenated(arrays, axis).shape
    q = fitted(own[0] if wanted is None else wanted, shape, dtype)
    assert q is not None
    parts, start = [], 0
    for x in arrays:
        end = start + x.shape[axis]
        share = q.along(axis, slice(start, end)) if q.axis == axis else q
        is_ready = x.quantization == share and x.dtype is dtype
        parts.append(x if is_ready else quantized(real(x), dtype, share, divide=True))
        start = end
    return Array(concatenated(parts, axis).node, q)
