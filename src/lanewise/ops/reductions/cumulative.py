"""Running sums."""

from typing import Any

from lanewise.core.dtypes import i64
from lanewise.core.shapes import as_axis
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import custom, reshaped
from lanewise.ops.checks import refuse_uint64, require_plain
from lanewise.ops.promotion import wraps
from lanewise.ops.reductions.along import total_type
from lanewise.schedules.scan import scan


@operator(types="any")
def cumsum(
    x: Array, axis: int | None = None, *, dtype: Any = None, overflow: str = "saturate"
) -> Array:
    """Return y[i] = x[0] + ... + x[i] along `axis`, by default along the flattened array.

    As in NumPy, integers are added in 64 bits, and wrap beyond those. A narrower `dtype` saturates
    each running sum on its own, unless `overflow="wrap"`.

    >>> lw.cumsum(np.uint8([[200, 100, 1], [1, 2, 3]]), axis=1)
    array([[200, 300, 301],
           [  1,   3,   6]], dtype=uint64)
    """
    require_plain("x", x)
    wanted = total_type(x, dtype)
    if x.dtype is i64 and not wraps(overflow):
        refuse_uint64(dtype)
    work = wanted.arithmetic if wraps(overflow) or wanted.is_float else total_type(x, None)
    if axis is None or x.ndim == 0:
        x = reshaped(x, (x.size,))
    along = as_axis(0 if axis is None else axis, x.ndim)
    return custom(scan, [x], [(x.shape, wanted)], along, work)[0]
