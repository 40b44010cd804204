"""Matrix products."""

from lanewise.core import shapes
from lanewise.core.dtypes import DType, promote
from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, indexed, matrix_product, permuted
from lanewise.lang import Value
from lanewise.ops.checks import require_axes, require_float, require_rank, require_shape
from lanewise.ops.quantized import converted


def float_operands(operands: dict[str, Array]) -> tuple[DType, tuple[Array, Array]]:
    """The type of a product of two float arrays, and the two in the type that accumulates it."""
    for name, x in operands.items():
        require_float(name, x)
    a, b = operands.values()
    dtype = promote(a.dtype, b.dtype)
    return dtype, (converted(a, dtype.arithmetic), converted(b, dtype.arithmetic))


def with_bias(sums: Array, bias: Array | None, dtype: DType) -> Array:
    if bias is not None:
        require_float("bias", bias)
        require_shape("bias", bias, sums.shape[-1:])
        sums = elementwise(Value.__add__, sums, converted(bias, sums.dtype))
    return converted(sums, dtype)


def _product(a: Array, b: Array) -> Array:
    """NumPy's `a @ b` for operands of one type whose depths agree."""
    left, right = (
        indexed(a, None) if a.ndim == 1 else a,
        indexed(b, (..., None)) if b.ndim == 1 else b,
    )
    batch = shapes.broadcast(left.shape[:-2], right.shape[:-2])
    if batch is None:
        raise invalid("b", f"has shape {b.shape}", f"batch axes that broadcast with {a.shape[:-2]}")
    if right.ndim > 2:
        right = indexed(right, (None,) * (len(batch) + 2 - right.ndim))
    result = matrix_product(left, right, (*batch, left.shape[-2], right.shape[-1]))
    if 1 not in (a.ndim, b.ndim):
        return result
    return indexed(result, (..., *(0 if x.ndim == 1 else slice(None) for x in (a, b))))


@operator(acl="MatMul", types="floats")
def matmul(a: Array, b: Array) -> Array:
    """Return the matrix product `a @ b`, with NumPy's rules for vectors and batches.

    >>> lw.matmul(np.float32([[1, 2]]), np.float32([[3], [4]]))
    array([[11.]], dtype=float32)
    """
    require_axes("a", a, 1)
    require_axes("b", b, 1)
    if b.shape[-min(b.ndim, 2)] != a.shape[-1]:
        raise invalid("b", f"has shape {b.shape}", f"{a.shape[-1]} rows, as `a` has columns")
    dtype, operands = float_operands({"a": a, "b": b})
    return converted(_product(*operands), dtype)


@operator(acl="FullyConnectedLayer", types="floats")
def linear(x: Array, weights: Array, bias: Array | None = None) -> Array:
    """Return `x @ weights.T + bias`, for weights of shape (outputs, inputs).

    >>> lw.linear(np.float32([[1, 2]]), np.float32([[3, 4], [0, 1]]), np.float32([1, 0]))
    array([[12.,  2.]], dtype=float32)
    """
    require_axes("x", x, 1)
    require_rank("weights", weights, 2)
    require_shape("weights", weights, (weights.shape[0], x.shape[-1]))
    dtype, (x, weights) = float_operands({"x": x, "weights": weights})
    return with_bias(_product(x, permuted(weights, [1, 0])), bias, dtype)
