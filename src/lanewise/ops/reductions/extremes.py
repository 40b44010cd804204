"""The smallest and the largest element along any axes, and where they are."""

from typing import Any

from lanewise.core.dtypes import as_dtype
from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.lang import convert
from lanewise.ops.quantized import converted, real
from lanewise.ops.reductions import reducers
from lanewise.ops.reductions.along import Along, Axes


def _extreme(x: Array, axis: Any, keepdims: Any, largest: bool) -> Array:
    along = Along(x, axis, keepdims)
    along.require_elements()
    if x.quantization is not None and along.kept_quantization() is None:
        raise invalid(
            "axis", f"is {axis}", f"axes without {x.quantization.axis}, the quantized one"
        )
    found = converted(along.reduce(along.stored, reducers.Extreme, largest), x.dtype)
    return Array(found.node, along.kept_quantization())


@operator(acl="ReductionOperation", types="any, quantized")
def min(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return the smallest element along `axis`, by default of all. Any NaN gives NaN.

    >>> lw.min(np.int16([[3, -1], [0, 5]]), axis=1)
    array([-1,  0], dtype=int16)
    """
    return _extreme(x, axis, keepdims, largest=False)


@operator(acl="ReductionOperation", types="any, quantized")
def max(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return the largest element along `axis`, by default of all. Any NaN gives NaN.

    >>> lw.max(np.float32([[1, np.nan], [0, 5]]), axis=1)
    array([nan,  5.], dtype=float32)
    """
    return _extreme(x, axis, keepdims, largest=True)


def _position(x: Array, axis: Any, keepdims: Any, dtype: Any, largest: bool) -> Array:
    along, wanted = Along(x, axis, keepdims), as_dtype(dtype)
    along.require_elements()
    if not wanted.is_integer or along.count - 1 > wanted.highest:
        raise invalid("dtype", f"is {wanted}", f"an integer type that holds {along.count - 1}")
    values = real(x) if along.is_per_channel else along.stored
    return along.reduce(
        values, reducers.FirstExtreme, largest, finish=lambda _, at: convert(at, wanted)
    )


@operator(acl="ArgMinMaxLayer", types="any, quantized")
def argmin(x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: Any = "int64") -> Array:
    """Return the index of the smallest element along `axis`.

    Of equal elements the first counts, and NaN beats every number. Several axes, by default all,
    are indexed as if they were flattened into one.

    >>> lw.argmin(np.uint8([[3, 1, 1], [0, 5, 0]]), axis=1)
    array([1, 0])
    """
    return _position(x, axis, keepdims, dtype, largest=False)


@operator(acl="ArgMinMaxLayer", types="any, quantized")
def argmax(x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: Any = "int64") -> Array:
    """Return the index of the largest element along `axis`.

    Of equal elements the first counts, and NaN beats every number. Several axes, by default all,
    are indexed as if they were flattened into one.

    >>> lw.argmax(np.float32([[1, 9, 9], [0, np.nan, 5]]), axis=1)
    array([1, 1])
    """
    return _position(x, axis, keepdims, dtype, largest=True)
