"""Pooling: reductions over a view of windows."""

from typing import Any

from lanewise.core.dtypes import DType
from lanewise.core.errors import invalid
from lanewise.graph import primitives
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import Value
from lanewise.ops import reduction
from lanewise.ops.checks import as_flag, as_sizes, require_float
from lanewise.ops.quantized import converted, real
from lanewise.ops.spatial import as_padding, channels_last, in_layout, window_count


class _Windows:
    """Where the windows of a pooling lie on an NHWC image."""

    def __init__(self, x: Array, size: Any, stride: Any, padding: Any, ceil_mode: Any) -> None:
        self.extents = x.shape[1:3]
        self.sizes = self.extents if size is None else as_sizes("size", size, 2)
        self.strides = self.sizes if stride is None else as_sizes("stride", stride, 2)
        if 0 in self.extents:
            raise invalid("x", f"has {self.extents} pixels", "at least one")
        self.padding = as_padding(padding, self.extents, list(self.sizes), self.strides)
        if any(max(pair) >= size for pair, size in zip(self.padding, self.sizes)):
            raise invalid("padding", f"is {padding!r}", f"less than the window's size {self.sizes}")
        ceil = [as_flag("ceil_mode", ceil_mode)] * 2
        self.counts = list(
            map(window_count, self.extents, self.padding, self.sizes, self.strides, ceil)
        )
        self.has_border = ceil[0] or any(pair != (0, 0) for pair in self.padding)

    def of(self, x: Array, fill: Any, padded: bool = False) -> Array:
        """`x` with two more axes, the taps of each window. `fill` lies around it."""
        if self.has_border:
            widths = [(0, 0)] * 4
            for axis, (before, _) in enumerate(self.padding):
                reach = (self.counts[axis] - 1) * self.strides[axis] + self.sizes[axis]
                before = 0 if padded else before
                widths[axis + 1] = before, reach - before - x.shape[axis + 1]
            x = primitives.padded(x, widths, "constant", fill)
        for axis, steps in enumerate(zip(self.counts, self.strides, self.sizes), 1):
            x = primitives.windows(x, axis, *steps)
        return x

    def cells(self, dtype: DType, exclude_padding: bool) -> Array:
        """How many cells each window has: inside the image, or inside the padded image."""
        if not self.has_border:
            return literal(self.sizes[0] * self.sizes[1], dtype)
        extents = [
            n + (0 if exclude_padding else sum(pair)) for n, pair in zip(self.extents, self.padding)
        ]
        ones = elementwise(lambda one: one, literal(1, dtype), shape=(1, *extents, 1))
        cells: Array = reduction.sum(self.of(ones, 0, padded=not exclude_padding), (4, 5))
        return cells


@operator(acl="PoolingLayer", types="any, quantized")
def max_pool2d(
    x: Array,
    size: Any = None,
    *,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    layout: str = "NHWC",
) -> Array:
    """Return the largest element of each window. Padding does not count.

    Without `size` the window is the whole image, and `stride` is by default the size.

    >>> lw.max_pool2d(np.arange(8.0).reshape(1, 2, 4, 1), size=2).ravel()
    array([5., 7.])
    """
    x = channels_last("x", x, layout)
    windows = _Windows(x, size, stride, padding, ceil_mode).of(x, x.dtype.lowest)
    return in_layout(reduction.max(windows, (4, 5)), layout)


@operator(acl="PoolingLayer", types="floats")
def avg_pool2d(
    x: Array,
    size: Any = None,
    *,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclude_padding: bool = False,
    layout: str = "NHWC",
) -> Array:
    """Return the mean of each window. Padding counts as zeros, unless `exclude_padding`.

    >>> lw.avg_pool2d(np.arange(8.0).reshape(1, 2, 4, 1), size=2).ravel()
    array([2.5, 4.5])
    """
    require_float("x", x)
    image = channels_last("x", x, layout)
    windows = _Windows(image, size, stride, padding, ceil_mode)
    sums = reduction.sum(real(windows.of(image, 0)), (4, 5))
    cells = windows.cells(sums.dtype, as_flag("exclude_padding", exclude_padding))
    return in_layout(converted(elementwise(Value.__truediv__, sums, cells), x.dtype), layout)
