"""Matrix products."""

from typing import Any

import lanewise as lw
from lanewise.core.dtypes import f64
from lanewise.core.errors import invalid
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array
from lanewise.ops.checks import require_rank


def is_weights(b: Array) -> bool:
    """Whether a product's right side is a layer's weights, which passes can fold things into."""
    return b.ndim == 2 and b.node.is_fixed


def turned(x: Array, flag: int) -> Any:
    """The last two axes are swapped if `flag` is set, and if there are two."""
    axes = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]
    return lw.transpose(x, axes) if flag and x.ndim > 1 else x


def _wrapping_product(a: Array, b: Array) -> Any:
    """`a @ b` for wide integers, which have no matrix kernel."""
    if a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise invalid("B", f"has shape {b.shape}", f"{a.shape[-1]} rows, as `A` has columns")
    if b.ndim > 1:
        a, b = a[..., None], b[..., None, :, :] if a.ndim > 1 else b
    sums = lw.sum(lw.multiply(a, b, overflow="wrap"), -min(b.ndim, 2))
    return lw.cast(sums, a.dtype, overflow="wrap")


@converts("MatMul")
def matmul(a: Array, b: Array) -> Any:
    if not a.dtype.is_float:
        return _wrapping_product(a, b)
    return lw.linear(a, lw.transpose(b)) if is_weights(b) else lw.matmul(a, b)


@converts("Gemm")
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 1,
) -> Any:
    require_rank("B", b, 2)
    a = turned(a, transA)
    if not a.dtype.is_float:
        return _integer_gemm(a, turned(b, transB), c, alpha, beta)
    columns = b.shape[0 if transB else 1]
    has_bias = c is None or (beta == 1 and c.shape in ((columns,), (1, columns)))
    if is_weights(b) and alpha == 1 and has_bias:
        bias = c if c is None or c.ndim == 1 else lw.reshape(c, (columns,))
        return lw.linear(a, b if transB else lw.transpose(b), bias)
    return lw.gemm(a, b, c, alpha=alpha, beta=beta, transpose_b=transB)


def _integer_gemm(a: Array, b: Array, c: Array | None, alpha: float, beta: float) -> Any:
    product = _wrapping_product(a, b)
    if alpha == 1 and (c is None or beta == 1):
        return product if c is None else lw.add(product, c, overflow="wrap")
    scaled = lw.cast(product, f64) * alpha
    return lw.cast(scaled if c is None else scaled + lw.cast(c, f64) * beta, a.dtype)
