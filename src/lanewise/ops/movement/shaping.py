"""Operators that rearrange elements. Called alone they copy; in a compiled function they view."""

import math
from collections.abc import Sequence

from lanewise.core import shapes
from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization
from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.ops.checks import as_shape, require_axes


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


@operator(acl="FlattenLayer", types="any, quantized")
def flatten(x: Array, start_axis: int | None = None) -> Array:
    """Merge the axes from `start_axis` on. By default the last three, which keeps a batch.

    >>> lw.flatten(np.zeros((8, 7, 7, 64))).shape
    (8, 3136)
    """
    start = -3 if start_axis is None else shapes.as_axis(start_axis, x.ndim, "start_axis")
    return primitives.reshaped(x, (*x.shape[:start], math.prod(x.shape[start:])))


@operator(types="any, quantized")
def expand_dims(x: Array, axis: Sequence[int] | int = 0) -> Array:
    """Insert axes of one element. `axis` gives their positions in the result.

    >>> lw.expand_dims(np.zeros((2, 3)), (0, -1)).shape
    (1, 2, 3, 1)
    """
    listed = axis if isinstance(axis, tuple | list) else [axis]
    rank = x.ndim + len(listed)
    new = shapes.as_axes(listed, rank)
    return primitives.indexed(x, tuple(None if i in new else slice(None) for i in range(rank)))


@operator(types="any, quantized")
def squeeze(x: Array, axis: Sequence[int] | int | None = None) -> Array:
    """Remove axes of one element: those in `axis`, or by default all of them.

    >>> lw.squeeze(np.zeros((1, 2, 1)), axis=0).shape
    (2, 1)
    """
    named = shapes.as_axes(axis, x.ndim)
    dropped = [i for i in named if x.shape[i] == 1]
    if axis is not None and len(dropped) < len(named):
        raise invalid("axis", f"is {axis}", f"axes of one element in shape {x.shape}")
    return primitives.indexed(x, tuple(0 if i in dropped else slice(None) for i in range(x.ndim)))


@operator(types="any, quantized")
def broadcast_to(x: Array, shape: Sequence[int] | int) -> Array:
    """Repeat `x` along its axes of one element, and along new leading axes, to fill `shape`.

    >>> lw.broadcast_to(np.arange(3), (2, 3)).tolist()
    [[0, 1, 2], [0, 1, 2]]
    """
    wanted = as_shape("shape", shape)
    if shapes.broadcast(wanted, x.shape) != wanted:
        raise invalid("shape", f"is {shape}", f"one to which {x.shape} broadcasts")
    return primitives.broadcast(x, wanted)


@operator(acl="Tile", types="any, quantized")
def tile(x: Array, repetitions: Sequence[int] | int) -> Array:
    """Repeat the whole of `x` along each axis. `repetitions` lines up with the last axes.

    Per-channel scales are repeated with their channels.

    >>> lw.tile(np.arange(2), (2, 2)).tolist()
    [[0, 1, 0, 1], [0, 1, 0, 1]]
    """
    given = as_shape("repetitions", repetitions)
    rank = max(x.ndim, len(given))
    counts, extents = ((1,) * (rank - len(sizes)) + sizes for sizes in (given, x.shape))
    pairs = list(zip(counts, extents))
    spaced = primitives.indexed(Array(x.node), (None, slice(None)) * x.ndim)
    repeated = primitives.broadcast(spaced, tuple(extent for pair in pairs for extent in pair))
    q = x.quantization
    if q is not None and q.axis is not None:
        axis = q.axis + rank - x.ndim
        q = Quantization(q.scale * int(counts[axis]), q.zero_point * int(counts[axis]), axis)
    return Array(primitives.reshaped(repeated, tuple(map(math.prod, pairs))).node, q)


@operator(acl="Copy", types="any, quantized")
def copy(x: Array) -> Array:
    """Return the same elements in a new contiguous array, or in `out`.

    >>> lw.copy(np.arange(6)[::2])
    array([0, 2, 4])
    """
    return x  # Every result gets memory of its own.
