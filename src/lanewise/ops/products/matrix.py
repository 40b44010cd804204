"""Matrix products, of floats and of bytes."""

from typing import Any

from lanewise import lang
from lanewise.core import shapes
from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import (
    elementwise,
    indexed,
    literal,
    matrix_product,
    permuted,
    reduce,
)
from lanewise.lang import Value
from lanewise.ops.checks import (
    as_flag,
    as_real,
    require_axes,
    require_broadcasts_to,
    require_float,
    require_rank,
    require_shape,
)
from lanewise.ops.movement.shaping import matrix_transpose
from lanewise.ops.products.product import Product
from lanewise.ops.quantized import converted
from lanewise.ops.reductions.reducers import ProductSum


def matrix_sums(product: Product, a: Array, b: Array) -> Array:
    """NumPy's `a @ b` for the two sides of `product`, or views of them, before any bias."""
    require_axes("a", a, 1)
    require_axes("b", b, 1)
    if b.shape[-min(b.ndim, 2)] != a.shape[-1]:
        raise invalid("b", f"has shape {b.shape}", f"{a.shape[-1]} rows, as `a` has columns")
    batch = shapes.broadcast(a.shape[:-2], b.shape[:-2])
    if batch is None:
        raise invalid("b", f"has shape {b.shape}", f"batch axes that broadcast with {a.shape[:-2]}")
    product.require_depth(a.shape[-1])
    # With one row or one column, each element of the other side is used once: packing it would
    # cost more than the product.
    if not product.is_integer and not b.node.is_fixed:
        if b.ndim == 1:
            return _inner(a, b, -1)
        if a.ndim == 1:
            return _inner(indexed(a, (..., None)), b, -2)
        if b.shape[-1] == 1:
            return _inner(a, matrix_transpose(b), -1, keepdims=True)
        if a.shape[-2] == 1 and (b.ndim > 2 or a.size == a.shape[-1]):
            return _inner(matrix_transpose(a), b, -2, keepdims=True)
    left = indexed(a, None) if a.ndim == 1 else a
    right = indexed(b, (..., None)) if b.ndim == 1 else b
    if right.ndim > 2:
        right = indexed(right, (None,) * (len(batch) + 2 - right.ndim))
    shape = *batch, left.shape[-2], right.shape[-1]
    result = matrix_product(
        left, right, shape, product.zeros(), product.is_symmetric, product.precision
    )
    if 1 not in (a.ndim, b.ndim):
        return result
    return indexed(result, (..., *(0 if x.ndim == 1 else slice(None) for x in (a, b))))


def _inner(a: Array, b: Array, axis: int, keepdims: bool = False) -> Array:
    terms = elementwise(Value.__mul__, a, b)
    return reduce(terms, [terms.ndim + axis], ProductSum(terms.dtype), ProductSum.value, keepdims)


def _sides(
    a: Array, b: Array, transpose_a: Any, transpose_b: Any, precision: str | None = None
) -> Product:
    a = matrix_transpose(a) if as_flag("transpose_a", transpose_a) and a.ndim > 1 else a
    b = matrix_transpose(b) if as_flag("transpose_b", transpose_b) and b.ndim > 1 else b
    return Product({"a": a, "b": b}, b.ndim - 1 if b.ndim > 1 else None, precision)


@operator(acl="MatMul", types="floats, bytes, quantized")
def matmul(
    a: Array,
    b: Array,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    dtype: Any = None,
    quantization: Quantization | None = None,
    rule: str = "fixed_point",
    precision: str | None = None,
) -> Array:
    """Return the matrix product `a @ b`, with NumPy's rules for vectors and batches.

    Plain 8-bit integers give exact int32 sums. Quantized ones are scaled as in `quantized_matmul`.
    A `precision` of "bf16" or "f16" allows float32 inputs to be rounded to that type, on processors
    that multiply it faster.

    >>> lw.matmul(np.float32([[1, 2]]), np.float32([[3], [4]]))
    array([[11.]], dtype=float32)
    """
    product = _sides(a, b, transpose_a, transpose_b, precision)
    sums = matrix_sums(product, product.left, product.right)
    return product.finish(sums, None, dtype, quantization, rule)


@operator(acl="GEMM", types="floats")
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Array:
    """Return `alpha * (a @ b) + beta * c`. `c` broadcasts to the product; `beta=0` ignores it.

    >>> lw.gemm(np.float32([[1, 2]]), np.float32([[3], [4]]), np.float32([10]), alpha=2, beta=0.5)
    array([[27.]], dtype=float32)
    """
    require_float("a", a)
    product, beta = _sides(a, b, transpose_a, transpose_b), as_real("beta", beta)
    sums = matrix_sums(product, product.left, product.right)
    sums = elementwise(Value.__mul__, sums, literal(as_real("alpha", alpha), sums.dtype))
    if c is not None:
        require_float("c", c)
        require_broadcasts_to("c", c, sums.shape)
        if beta != 0:
            sums = elementwise(
                lang.multiply_add, converted(c, sums.dtype), literal(beta, sums.dtype), sums
            )
    return converted(sums, product.dtype)


@operator(acl="GEMMLowpMatrixMultiplyCore", types="bytes, quantized")
def quantized_matmul(
    a: Array,
    b: Array,
    bias: Array | None = None,
    *,
    dtype: Any = None,
    quantization: Quantization | None = None,
    rule: str = "fixed_point",
) -> Array:
    """Return `(a - its zero point) @ (b - its zero point) + bias`, exactly, as int32.

    `b` may have a scale for each column. With `quantization` the sums are scaled to it, by the
    "fixed_point" rule of ACL and TFLite or the "float" rule of ONNX. A float `dtype` gives their
    real values.

    >>> lw.quantized_matmul(np.uint8([[255, 255]]), np.int8([[127, -128], [127, -128]]))
    array([[ 64770, -65280]], dtype=int32)
    """
    if a.dtype.is_float:
        raise invalid("a", f"has type {a.dtype}", "8-bit integers; lw.matmul takes floats")
    product = _sides(a, b, False, False)
    sums = matrix_sums(product, product.left, product.right)
    wanted = "int32" if dtype is None and quantization is None else dtype
    return product.finish(sums, bias, wanted, quantization, rule)


@operator(acl="FullyConnectedLayer", types="floats, bytes, quantized")
def linear(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    dtype: Any = None,
    quantization: Quantization | None = None,
    rule: str = "fixed_point",
    precision: str | None = None,
) -> Array:
    """Return `x @ weights.T + bias`, for weights of shape (outputs, inputs).

    8-bit inputs take an int32 bias, and are scaled as in `quantized_matmul`. `precision` is as for
    `matmul`.

    >>> lw.linear(np.float32([[1, 2]]), np.float32([[3, 4], [0, 1]]), np.float32([1, 0]))
    array([[12.,  2.]], dtype=float32)
    """
    require_axes("x", x, 1)
    require_rank("weights", weights, 2)
    require_shape("weights", weights, (weights.shape[0], x.shape[-1]))
    product = Product({"x": x, "weights": weights}, 0, precision)
    sums = matrix_sums(product, product.left, permuted(product.right, [1, 0]))
    return product.finish(sums, bias, dtype, quantization, rule)
