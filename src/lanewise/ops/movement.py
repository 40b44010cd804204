"""Operators that rearrange elements. Called alone they copy; in a compiled function they view."""

from collections.abc import Sequence
from typing import Any

from lanewise.core import shapes
from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.ops.checks import require_axes


@operator(acl="Transpose", types="any, quantized")
def matrix_transpose(x: Array) -> Array:
    """Swap the last two axes.

    >>> lw.matrix_transpose(np.uint8([[1, 2, 3], [4, 5, 6]])).tolist()
    [[1, 4], [2, 5], [3, 6]]
    """
    require_axes("x", x, 2)
    return primitives.permuted(x, [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])


@operator(acl="Permute", types="any, quantized")
def transpose(x: Array, axes: Sequence[int] | None = None) -> Array:
    """Return the array whose axis i is `axes[i]` of `x`. By default the axes are reversed.

    >>> lw.transpose(np.zeros((480, 640, 3)), (2, 0, 1)).shape
    (3, 480, 640)
    """
    return primitives.permuted(x, shapes.as_permutation(axes, x.ndim))


@operator(acl="ReshapeLayer", types="any, quantized")
def reshape(x: Array, shape: Sequence[int] | int) -> Array:
    """Return the elements, in row-major order, in another shape. One extent may be -1.

    >>> lw.reshape(np.arange(4), (2, -1)).tolist()
    [[0, 1], [2, 3]]
    """
    return primitives.reshaped(x, shapes.reshaped(x.shape, shape))


@operator(acl="StridedSlice", types="any, quantized")
def strided_slice(x: Array, index: Any) -> Array:
    """Return `x[index]`, for integers, slices, None and an Ellipsis.

    >>> lw.strided_slice(np.arange(6).reshape(2, 3), np.s_[::-1, 1:]).tolist()
    [[4, 5], [1, 2]]
    """
    return primitives.indexed(x, index)
