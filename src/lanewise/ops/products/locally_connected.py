"""A convolution whose weights differ at every position."""

from typing import Any

from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, padded, permuted, reshaped, windows
from lanewise.lang import Value
from lanewise.ops.checks import as_sizes, require_float, require_rank, require_shape
from lanewise.ops.products.matrix import matrix_sums
from lanewise.ops.products.product import Product
from lanewise.ops.quantized import converted
from lanewise.ops.spatial import as_padding, channels_last, in_layout, window_count


@operator(acl="LocallyConnectedLayer", types="floats")
def locally_connected2d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    layout: str = "NHWC",
) -> Array:
    """`conv2d` with its own weights for each output pixel.

    In either layout, the weights are (rows, columns, O, H, W, I) and the bias (rows, columns, O).

    >>> weights = np.float32([2, 3]).reshape(1, 2, 1, 1, 1, 1)
    >>> lw.locally_connected2d(np.ones((1, 1, 2, 1), np.float32), weights).ravel()
    array([2., 3.], dtype=float32)
    """
    require_float("x", x)
    require_rank("weights", weights, 6)
    product = Product({"x": channels_last("x", x, layout), "weights": weights}, None)
    x, taps, strides = product.left, weights.shape[3:5], as_sizes("stride", stride, 2)
    if 0 in taps:
        raise invalid("weights", f"has shape {weights.shape}", "at least one tap")
    widths = as_padding(padding, x.shape[1:3], list(taps), strides)
    counts = tuple(map(window_count, x.shape[1:3], widths, taps, strides))
    outputs, depth = weights.shape[2], taps[0] * taps[1] * x.shape[-1]
    require_shape("weights", weights, (*counts, outputs, *taps, x.shape[-1]))
    patches = padded(x, [(0, 0), *widths, (0, 0)], "constant")
    for axis, steps in enumerate(zip(counts, strides, taps), 1):
        patches = windows(patches, axis, *steps)
    left = reshaped(permuted(patches, [1, 2, 0, 4, 5, 3]), (*counts, x.shape[0], depth))
    right = permuted(reshaped(product.right, (*counts, outputs, depth)), [0, 1, 3, 2])
    sums = permuted(matrix_sums(product, left, right), [2, 0, 1, 3])
    if bias is not None:
        require_float("bias", bias)
        require_shape("bias", bias, sums.shape[1:])
        sums = elementwise(Value.__add__, sums, converted(bias, sums.dtype))
    return in_layout(converted(sums, product.dtype), layout)
