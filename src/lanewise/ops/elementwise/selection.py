"""Operators whose every result is one of their operands' elements.

They keep the range, so operands that share a quantization pass it on by default.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import as_dtype, f32
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import Value
from lanewise.ops.elementwise.bitwise import truth
from lanewise.ops.promotion import Body, as_operand, combine, require_broadcast
from lanewise.ops.quantized import quantized


def _shared_quantization(arrays: Sequence[Array], dtype: Any) -> Quantization | None:
    """The one that all arrays have, if the result has their type. Its axis counts from the end."""

    def own(x: Array) -> Quantization | None:
        q = x.quantization
        return q if q is None or q.axis is None else q.along(q.axis - x.ndim)

    types = {x.dtype for x in arrays} | (set() if dtype is None else {as_dtype(dtype)})
    found = {own(x) for x in arrays}
    return found.pop() if len(found) == len(types) == 1 else None


def _pick(
    body: Body, operands: dict[str, Operand], dtype: Any, quantization: Any, *conditions: Array
) -> Array:
    arrays = [x for x in operands.values() if isinstance(x, Array)]
    shared = _shared_quantization(arrays, dtype)
    quantization = shared if quantization is None else quantization
    if shared is None or shared != quantization or shared.axis is not None:
        return combine(
            operands, body, body, dtype, quantization, booleans=body, parameters=conditions
        )
    # Rounding keeps the order, so the stored values can be compared as they are.
    require_broadcast(operands)
    stored = [
        x
        if isinstance(x, Array)
        else quantized(literal(x, f32), arrays[0].dtype, shared, divide=True)
        for x in operands.values()
    ]
    return Array(elementwise(body, *stored, *conditions).node, shared)


@operator(acl="ElementwiseMax", types="any, quantized")
def maximum(
    a: Operand, b: Operand, *, dtype: Any = None, quantization: Quantization | None = None
) -> Array:
    """Return the larger of a and b, or NaN if either is.

    >>> lw.maximum(np.float32([1, 5, np.nan]), 2)
    array([ 2.,  5., nan], dtype=float32)
    """
    return _pick(lang.maximum, {"a": a, "b": b}, dtype, quantization)


@operator(acl="ElementwiseMin", types="any, quantized")
def minimum(
    a: Operand, b: Operand, *, dtype: Any = None, quantization: Quantization | None = None
) -> Array:
    """Return the smaller of a and b, or NaN if either is.

    >>> lw.minimum(np.float32([1, 5, np.nan]), 2)
    array([ 1.,  2., nan], dtype=float32)
    """
    return _pick(lang.minimum, {"a": a, "b": b}, dtype, quantization)


@operator(types="any, quantized")
def clip(
    x: Array,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    dtype: Any = None,
    quantization: Quantization | None = None,
) -> Array:
    """Return minimum(maximum(x, min), max). A bound may be None.

    >>> lw.clip(np.int16([-5, 3, 9]), 0, 6)
    array([0, 3, 6], dtype=int16)
    """
    operands: dict[str, Operand] = {"x": x}
    steps: list[Body] = []
    lowest, highest = (-math.inf, math.inf) if x.quantization else (x.dtype.lowest, x.dtype.highest)
    # As in NumPy, an integer that cannot bind need not fit the type.
    low = lowest if type(min) is int and min < lowest else min
    high = highest if type(max) is int and max > highest else max
    for name, given, extreme in ("min", low, lang.maximum), ("max", high, lang.minimum):
        if given is not None:
            operands[name] = bound = as_operand(given, name)
            is_number = not isinstance(bound, Array) and bound == bound  # Not NaN.
            steps.append(partial(extreme, b_is_number=is_number))

    def clipped(v: Value, *bounds: Value) -> Value:
        for step, bound in zip(steps, bounds):
            v = step(v, bound)
        return v

    return _pick(clipped, operands, dtype, quantization)


@operator(acl="Select", types="any, quantized")
def where(
    condition: Array,
    a: Operand,
    b: Operand,
    *,
    dtype: Any = None,
    quantization: Quantization | None = None,
) -> Array:
    """Return `a` where `condition` is not 0, and `b` elsewhere. All three broadcast.

    >>> lw.where(np.array([[True], [False]]), np.int8([1, 2]), -1).tolist()
    [[1, 2], [-1, -1]]
    """
    operands = {"a": a, "b": b}
    require_broadcast({"condition": condition, **operands})
    holds = truth(condition)
    return _pick(lambda p, q, c: lang.select(c, p, q), operands, dtype, quantization, holds)
