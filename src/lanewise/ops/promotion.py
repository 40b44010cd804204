"""Brings the operands of an elementwise operator to one type and shape, as NumPy 2 does."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from lanewise import lang
from lanewise.core import shapes
from lanewise.core.dtypes import DType, as_dtype, boolean, f32, f64, i8, i64, promote
from lanewise.core.errors import invalid, require_choice
from lanewise.core.extents import Extent
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand
from lanewise.graph.primitives import elementwise, literal
from lanewise.graph.trace import as_array
from lanewise.lang import Value
from lanewise.ops.checks import as_element
from lanewise.ops.quantized import converted, real, require_no_quantization, stored_as

Body = Callable[..., Value]


def as_operand(item: Any, argument: str) -> Operand:
    """What a parameter annotated `Operand` would receive, for one that may also be None."""
    operand: Operand = (
        item if type(item) in (bool, int, float, Extent) else as_array(item, argument)
    )
    return operand


def common_type(operands: dict[str, Operand]) -> DType:
    """A Python number adopts the arrays' type, unless it is of a higher kind."""
    arrays = [f32 if x.quantization else x.dtype for x in operands.values() if isinstance(x, Array)]
    dtype = functools.reduce(promote, arrays, boolean)
    for x in operands.values():
        if isinstance(x, float) and not dtype.is_float:
            dtype = f64
        elif not isinstance(x, Array | bool) and dtype is boolean:
            dtype = i64
    return dtype


def numeric_type(operands: dict[str, Operand], dtype: Any = None) -> Any:
    """The `dtype` for `combine` where NumPy has no bool loop, and counts in int8 instead."""
    return i8 if dtype is None and common_type(operands) is boolean else dtype


def require_broadcast(operands: dict[str, Operand]) -> None:
    shape: shapes.Shape = ()
    before: list[str] = []
    for name, x in operands.items():
        if isinstance(x, Array):
            joint = shapes.broadcast(shape, x.shape)
            if joint is None:
                expected = f"one that broadcasts with {shape}, the shape of {' and '.join(before)}"
                raise invalid(name, f"has shape {x.shape}", expected)
            shape = joint
            before.append(f"`{name}`")


def as_type(operands: dict[str, Operand], dtype: DType) -> list[Array]:
    """The operands' real values as `dtype`, or as float32 if that is a 16-bit float."""
    require_broadcast(operands)
    arrays = [
        x if isinstance(x, Array) else literal(as_element(name, x, dtype), dtype)
        for name, x in operands.items()
    ]
    return [converted(real(x), dtype.arithmetic) for x in arrays]


def first_quantized(operands: dict[str, Operand]) -> Array | None:
    """The first quantized operand. Plain integers beside one are likely a mistake."""
    arrays = {name: x for name, x in operands.items() if isinstance(x, Array)}
    found = next((x for x in arrays.values() if x.quantization), None)
    for name, x in arrays.items():
        if found is not None and x.quantization is None and x.dtype.is_integer:
            raise invalid(
                name, f"is plain {x.dtype}", "a quantized Tensor like the other, or floats"
            )
    return found


def wraps(overflow: Any) -> bool:
    require_choice("overflow", overflow, ("saturate", "wrap"))
    return bool(overflow == "wrap")


def result_type(operands: dict[str, Operand], dtype: Any) -> DType:
    """The common type of plain operands, or the wider `dtype` that the caller asks for."""
    common = common_type(operands)
    wanted = common if dtype is None else as_dtype(dtype)
    if promote(common, wanted) is not wanted and not (wanted.is_float and not common.is_float):
        raise invalid("dtype", f"is {wanted}", f"{common}, the inputs' common type, or a wider one")
    return wanted


def combine(
    operands: dict[str, Operand],
    floats: Body,
    integers: Body | None = None,
    dtype: Any = None,
    quantization: Any = None,
    *,
    booleans: Body | None = None,
    parameters: Sequence[Array | float] = (),
) -> Array:
    """Apply `floats` or `integers` to the operands, in their common type or in a wider `dtype`.

    Quantized operands go through `floats`. So do integers, in NumPy's float type for them, if
    `integers` is None. A bool result is refused, unless `booleans` computes it.

    `parameters` follow the operands into the body, but take no part in promotion: an array keeps
    its type, and a number has the one that is computed in.
    """

    def apply(body: Body, work: DType) -> Array:
        extras = [x if isinstance(x, Array) else literal(x, work.arithmetic) for x in parameters]
        return elementwise(body, *as_type(operands, work), *extras)

    if (like := first_quantized(operands)) is not None:
        return stored_as(apply(lang.always_fused()(floats), f32), like, dtype, quantization)
    require_no_quantization(quantization)
    wanted = result_type(operands, dtype)
    if integers is None and not wanted.is_float:
        if dtype is not None:
            raise invalid("dtype", f"is {wanted}", "a float type")
        wanted = promote(wanted, as_dtype("float16"))
    body = floats if wanted.is_float else booleans if wanted is boolean else integers
    if body is None:
        raise invalid(next(iter(operands)), "has type bool", "numbers, or a `dtype` for the result")
    return converted(apply(body, wanted), wanted)


def repeated(x: Array, shape: shapes.Shape) -> Array:
    """The stored values of `x`, broadcast to `shape`. It is a formula and no view, so it fuses."""
    return elementwise(lambda v: v, x, shape=shape)
