"""Operators in NumPy, for arithmetic on shapes and for small constants.

Integers may be symbolic extents, in arrays of type `object`. They stay symbolic, unless they
become floats or decide the size of an array that is computed here.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from lanewise.core.dtypes import DType
from lanewise.formats import fills, limits
from lanewise.formats.onnx.operators import creation, movement, reductions, shapes
from lanewise.formats.onnx.registry import on_host
from lanewise.formats.values import Known, from_numbers, pinned, taken


def _is_integer(x: Known) -> bool:
    return x.dtype.kind in "iuO"


def _plain(name: str, function: Callable[..., Any]) -> None:
    on_host(name)(lambda *inputs: function(*inputs))


_plain("Identity", lambda x: x)
_plain("Add", np.add)
_plain("Sub", np.subtract)
_plain("Mul", np.multiply)
_plain("Neg", np.negative)
_plain("Abs", np.abs)
_plain("Floor", np.floor)
_plain("Ceil", np.ceil)
_plain("Round", np.rint)
_plain("Sqrt", np.sqrt)
_plain("Reciprocal", np.reciprocal)
_plain("Equal", np.equal)
_plain("Greater", np.greater)
_plain("GreaterOrEqual", np.greater_equal)
_plain("Less", np.less)
_plain("LessOrEqual", np.less_equal)
_plain("Not", np.logical_not)
_plain("And", np.logical_and)
_plain("Or", np.logical_or)
_plain("Xor", np.logical_xor)
_plain("Where", np.where)
_plain("Max", lambda *inputs: reduce(lambda a, b: from_numbers(np.maximum(a, b)), inputs))
_plain("Min", lambda *inputs: reduce(lambda a, b: from_numbers(np.minimum(a, b)), inputs))
_plain("Expand", lambda x, shape: np.broadcast_to(x, movement.expanded_shape(x.shape, shape)))
on_host("Slice")(movement.sliced)


def _truncated(a: Known, b: Known) -> Known:
    below = from_numbers(a // b)
    if not np.any(below < 0):  # Asks nothing of an extent's remainder, which varies.
        return below
    return from_numbers(below + ((below < 0) & (from_numbers(a % b) != 0)))


@on_host("Div")
def divide(a: Known, b: Known) -> Any:
    return _truncated(a, b) if _is_integer(a) else a / b


@on_host("Mod")
def modulo(a: Known, b: Known, *, fmod: int = 0) -> Any:
    if not fmod:
        return a % b
    return np.fmod(a, b) if object not in (a.dtype, b.dtype) else a - _truncated(a, b) * b


@on_host("Cast")
def cast(x: Known, *, to: DType, saturate: int = 1, round_mode: str = "up") -> Any:
    if x.dtype == object and to.is_integer and to.is_signed and to.bits >= 32:
        return x
    if x.dtype == object and to.kind == "b":
        return x != 0
    if to.is_integer and not _is_integer(x):  # As in kernels, floats saturate and NaN gives 0.
        numbers = np.nan_to_num(x.astype(np.float64)).ravel().tolist()
        inside = [min(max(int(n), to.lowest), to.highest) for n in numbers]
        return np.array(inside, to.dtype).reshape(x.shape)
    return pinned(x).astype(to.dtype)


@on_host("Gather")
def gather(data: Known, indices: Known, *, axis: int = 0) -> Any:
    return taken(data, indices, axis)


@on_host("Tile")
def tile(x: Known, repeats: Known) -> Any:
    limits.require_few_numbers(x.size, *repeats.flat)
    return np.tile(x, pinned(repeats))


@on_host("Concat")
def concat(*inputs: Known, axis: int) -> Any:
    return np.concatenate(inputs, axis)


@on_host("Split")
def split(
    x: Known,
    split: Known | None = None,
    *,
    axis: int = 0,
    num_outputs: int | None = None,
    outputs: int,
) -> Any:
    return np.split(x, movement.cuts(x.shape[axis], split, outputs, num_outputs), axis)


@on_host("Reshape")
def reshape(data: Known, shape: Known, *, allowzero: int = 0) -> Any:
    return data.reshape(shapes.new_shape(data.shape, shape, allowzero))


@on_host("Squeeze")
def squeeze(data: Known, axes: Known | None = None) -> Any:
    return np.squeeze(data, None if axes is None else tuple(axes.ravel().tolist()))


@on_host("Unsqueeze")
def unsqueeze(data: Known, axes: Known) -> Any:
    return np.expand_dims(data, tuple(axes.ravel().tolist()))


@on_host("Transpose")
def transpose(data: Known, *, perm: list[int] | None = None) -> Any:
    return np.transpose(data, perm)


@on_host("ConstantOfShape")
def constant_of_shape(shape: Known, *, value: Any = creation.ZERO) -> Any:
    limits.require_few_numbers(*shape.flat)
    return np.full(pinned(shape), value.reshape(()))


@on_host("Range")
def arange(start: Known, limit: Known, delta: Known, *, stash_type: int = 1) -> Any:
    numbers = [pinned(x).item() for x in (start, limit, delta)]
    limits.require_few_numbers(fills.length_of_range(*numbers))
    return np.arange(*numbers).astype(creation.range_type(start, limit, delta))


def _reduction(name: str, function: Callable[..., Any]) -> None:
    @on_host(name)
    def reduced(
        data: Known, axes: Known | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Any:
        chosen = reductions.reduced_axes(data.ndim, axes, noop_with_empty_axes)
        wide = data.astype(np.float64) if data.dtype.kind not in "biuO" else data
        total = from_numbers(function(wide, chosen, keepdims=bool(keepdims)))
        return total if data.dtype == object else total.astype(data.dtype)


_reduction("ReduceProd", np.prod)
_reduction("ReduceSum", np.sum)
