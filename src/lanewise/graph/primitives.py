"""What operators are written with: each function adds one primitive to the graph."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core import shapes
from lanewise.core.dtypes import DType, as_dtype, f32, i32, index_type
from lanewise.core.errors import ValidationError
from lanewise.core.quantization import Quantization, fitted
from lanewise.core.quantized_views import after_permuting, after_picking, after_reshaping
from lanewise.core.shapes import Shape
from lanewise.graph import nodes
from lanewise.graph.array import Array
from lanewise.graph.contractions import Convolve, MatMul
from lanewise.lang import Formula, Value, table_type
from lanewise.schedules.convolve import Geometry
from lanewise.schedules.reduction.reducer import Reducer


def literal(number: Any, dtype: DType) -> Array:
    """A scalar that reaches kernels as an argument, so that another value compiles nothing."""
    return Array(nodes.Literal((), dtype, (), number))


def constant(data: Any, quantization: Quantization | None = None) -> Array:
    """A copy of an array."""
    copied = np.array(data, order="C")
    return Array(nodes.Constant(copied.shape, as_dtype(copied.dtype), (), copied), quantization)


def elementwise(body: Callable[..., Value], *arrays: Array, shape: Shape = ()) -> Array:
    """`body` of the stored elements of some arrays, broadcast together and to `shape`."""
    for array in arrays:
        joint = shapes.broadcast(shape, array.shape)
        if joint is None:
            raise ValidationError(f"shapes {shape} and {array.shape} do not broadcast")
        shape = joint
    formula = Formula.trace(body, [array.dtype for array in arrays])
    return Array(nodes.Map(shape, formula.dtype, (), formula, tuple(x.node for x in arrays)))


def reduce(
    x: Array, axes: Sequence[int], reducer: Reducer, finish: Callable[..., Value], keepdims: bool
) -> Array:
    """`finish(*total)` for the total that `reducer` makes along `axes`."""
    shape = tuple(1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes)
    last, first = Formula.trace(finish, reducer.total_types()), Formula.identity(x.dtype)
    ordered = tuple(sorted(axes))
    return Array(
        nodes.Reduce(shape, last.dtype, (x.node,), last, (), first, x.shape, ordered, reducer)
    )


def padded(x: Array, widths: Sequence[tuple[int, int]], border: str, value: Any = 0) -> Array:
    """`x` with `(before, after)` more elements along each axis. `value` is a stored value."""
    shape = tuple(n + (before + after) for n, (before, after) in zip(x.shape, widths))
    operands, before = (x.node, literal(value, x.dtype).node), tuple(w[0] for w in widths)
    return Array(nodes.Pad(shape, x.dtype, operands, before, border), x.quantization)


def refilled(x: Array, widths: Sequence[tuple[int, int]], border: str, value: Any) -> Array:
    """`x` with its outermost elements replaced, as if what they enclose had been padded."""
    middle = indexed(
        x, tuple(slice(before, n - after) for n, (before, after) in zip(x.shape, widths))
    )
    node = padded(middle, widths, border, value).node
    assert isinstance(node, nodes.Pad)
    node.refills = x.node
    return Array(node, x.quantization)


def matrix_product(
    a: Array,
    b: Array,
    shape: Shape,
    zeros: Sequence[Array] = (),
    is_symmetric: bool = False,
    precision: str | None = None,
) -> Array:
    """`b` is a matrix, or has the rank of the result's `shape`. Bytes have their `zeros`."""
    return Array(MatMul(shape, *_contraction([a, b, *zeros]), is_symmetric, precision))


def convolution(
    x: Array,
    weights: Array,
    shape: Shape,
    geometry: Geometry,
    zeros: Sequence[Array] = (),
    is_symmetric: bool = False,
    precision: str | None = None,
) -> Array:
    fields = _contraction([x, weights, *zeros])
    return Array(Convolve(shape, *fields, is_symmetric, precision, geometry))


def _contraction(
    operands: Sequence[Array],
) -> tuple[DType, tuple[nodes.Node, ...], Formula, tuple[()]]:
    sides = [x.node for x in operands]
    dtype = sides[0].dtype if sides[0].dtype.is_float else i32
    left, right = map(_unwidened, sides[:2])
    if left and right and left.dtype is right.dtype:  # A GPU multiplies them as they are.
        sides[:2] = left, right
    return dtype, tuple(sides), Formula.identity(dtype), ()


def _unwidened(node: nodes.Node) -> nodes.Node | None:
    """The 16-bit floats that `node` holds as float32, if it is nothing more."""
    if isinstance(node, nodes.Rearrange):
        inner = _unwidened(node.operands[0])
        return inner and replace(node, dtype=inner.dtype, operands=(inner,))
    if type(node) is not nodes.Map or len(node.extras) != 1 or not node.extras[0].dtype.is_half:
        return None
    widening = Formula.trace(lambda x: lang.convert(x, f32), node.epilogue.inputs)
    return node.extras[0] if node.epilogue == widening else None


def _view(x: Array, shape: Shape, quantization: Quantization | None, how: str, *args: Any) -> Array:
    return Array(nodes.Rearrange(shape, x.dtype, (x.node,), how, args), quantization)


def permuted(x: Array, axes: Sequence[int]) -> Array:
    if list(axes) == list(range(x.ndim)):
        return x
    shape, quantization = tuple(x.shape[a] for a in axes), after_permuting(x.quantization, axes)
    return _view(x, shape, quantization, "permuted", tuple(axes))


def reshaped(x: Array, shape: Shape) -> Array:
    return _view(x, shape, after_reshaping(x.quantization, x.shape, shape), "reshaped", shape)


def broadcast(x: Array, shape: Shape) -> Array:
    q = x.quantization
    if q is not None and q.axis is not None:
        q = q.along(q.axis + len(shape) - x.ndim)
    return _view(x, shape, fitted(q, shape, x.dtype), "broadcast", shape)


def concatenated(parts: Sequence[Array], axis: int) -> Array:
    """The stored values of arrays that have one type, and differ only in their length on `axis`."""
    shape = list(parts[0].shape)
    shape[axis] = sum(x.shape[axis] for x in parts)
    return Array(
        nodes.Concatenate(tuple(shape), parts[0].dtype, tuple(x.node for x in parts), axis)
    )


def indexed(x: Array, index: Any) -> Array:
    picks = shapes.picks(x.shape, index)
    return _view(
        x, shapes.picked_shape(picks), after_picking(x.quantization, picks), "picked", picks
    )


def windows(x: Array, axis: int, count: int, step: int, size: int, dilation: int = 1) -> Array:
    """Turn `axis` into `count` windows, `step` apart. Their taps become a new last axis."""
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :], size)
    return _view(x, shape, x.quantization, "windows", axis, count, step, size, dilation)


def coordinates(length: int, dtype: DType | None = None, trailing: int = 0) -> Array:
    """0, 1, ... `length - 1`, followed by so many `trailing` axes of 1.

    A formula that uses them computes them in place, whereas a view of them takes memory.
    """
    count = Array(nodes.Count((length, *[1] * trailing), dtype or index_type(length), ()))
    return elementwise(lambda i: i, count)


def table(x: Array, *axes: int) -> Array:
    """`x` as an operand of `elementwise` that the formula reads by `lang.lookup(table, *index)`.

    The index is for `axes`, which must not be empty. The other axes are the table's shape, and
    broadcast as any operand's do: a lookup then stays in its own batch or channel.
    """
    shape = tuple(extent for axis, extent in enumerate(x.shape) if axis not in axes)
    return Array(nodes.Indexable(shape, table_type(x.dtype), (x.node,), axes))


def custom(
    schedule: Callable[..., None],
    operands: Sequence[Array],
    results: Sequence[tuple[Shape, DType]],
    *options: Any,
) -> list[Array]:
    """An irregular operator, with results of these shapes and types.

    At binding, `schedule(plan, results, operands, *options)` adds its launches. It gets dense
    views to fill, a view or a scalar for each operand, and options whose extents are now ints.
    """
    inputs = tuple(x.node for x in operands)
    first = nodes.Custom(*results[0], inputs, schedule, options, tuple(results))
    further = (nodes.Further(*result, (first,), i) for i, result in enumerate(results[1:]))
    return [Array(node) for node in (first, *further)]


def trimmed(x: Array, count: Array) -> Array:
    """The first `count` rows of `x`, for a 0-d `count`. A traced function can only return this."""
    return Array(nodes.Trimmed(x.shape, x.dtype, (x.node, count.node)), x.quantization)
