"""Operators that read or write at indices, which may be far out of range, or that find indices."""

import numpy as np
from references.movement import COMBINE, scattered
from support import ALL_TYPES, INTEGERS, NUMBERS, exact, is_float

import lanewise as lw
from fuzzing import elements
from fuzzing.cases import Case, draws
from fuzzing.elements import any_array, any_axis, any_shape, meaning, moved
from fuzzing.verifiers import each_of, equal_to, same_as


def _indices(draw, shape, extents):
    """Mostly near the range of `extents`, which broadcast, and otherwise anything."""
    wild = elements.plain(draw, shape, draw.choice("int32", "int64", *INTEGERS))
    extents = np.asarray(extents)
    near = draw.rng.integers(-extents * (wild.dtype.kind == "i") - 1, extents + 1, shape)
    return np.where(draw.rng.random(shape) < 0.2, wild, np.asarray(near).astype(wild.dtype))


def _nearest(indices, extents):
    places = indices.astype("float64")
    return np.clip(places + (places < 0) * extents, 0, np.subtract(extents, 1)).astype(int)


def _few(draw, most):
    return draw.shape(draw.choice(0, 1, 1, 2), draw.choice(0, 1, 1), size=most)


@draws("take")
def take(draw, name):
    shape = any_shape(draw, 1, 2, 3, 4, empty=False)
    axis = draw.choice(None, *range(-len(shape), len(shape)))
    others = [] if axis is None else [i for i in range(len(shape)) if i != axis % len(shape)]
    x = any_array(draw, shape, others)
    extent = np.prod(shape) if axis is None else shape[axis]
    indices = _indices(draw, _few(draw, int(6000 * extent // np.prod(shape)) + 2), extent)
    want = np.take(meaning(x), _nearest(indices, extent), axis)
    return Case(lw.take, (x, indices, axis), {}, moved(want, x))


@draws("take_along_axis")
def take_along_axis(draw, name):
    shape = any_shape(draw, 1, 2, 3, 4, empty=False)
    axis = any_axis(draw, len(shape))
    sizes = [[draw.choice(n, n, 1) for n in shape] for _ in "ab"]
    sizes[0][axis], sizes[1][axis] = shape[axis], draw.extent(0, 2 * shape[axis])
    x, indices = any_array(draw, tuple(sizes[0])), _indices(draw, sizes[1], shape[axis])
    want = np.take_along_axis(meaning(x), _nearest(indices, shape[axis]), axis)
    return Case(lw.take_along_axis, (x, indices, axis), {}, moved(want, x))


@draws("gather_nd")
def gather_nd(draw, name):
    x = any_array(draw, shape := any_shape(draw, 1, 2, 3, 4, empty=False))
    batch = draw.choice(*range(len(shape)))
    extents = shape[batch : draw.choice(*range(batch, len(shape))) + 1]
    indices = _indices(draw, (*shape[:batch], *_few(draw, 20), len(extents)), extents)
    leading = np.indices(indices.shape[:-1], sparse=True)[:batch]
    want = meaning(x)[*leading, *np.moveaxis(_nearest(indices, extents), -1, 0)]
    return Case(lw.gather_nd, (x, indices, batch), {}, moved(want, x))


@draws("scatter_nd")
def scatter_nd(draw, name):
    shape, reduction = any_shape(draw, 1, 2, 3, 4), draw.choice(*COMBINE)
    depth, overflow = draw.choice(*range(len(shape))) + 1, draw.choice(*elements.OVERFLOWS)
    dtype = draw.choice(*ALL_TYPES if reduction == "update" else NUMBERS)
    indices = _indices(draw, (*_few(draw, 40), depth), shape[:depth])
    x, updates = (
        elements.plain(draw, s, dtype) for s in (shape, indices.shape[:-1] + shape[depth:])
    )
    want = scattered(x, indices, updates, reduction, overflow)
    if draw.flag() and dtype in elements.STORED and reduction in ("update", "max", "min"):
        q = lw.Quantization(0.5, 3)
        x, updates, want = (lw.Tensor(array, q) for array in (x, updates, want))
    verify = moved(meaning(want), x, equal_to)
    return Case(lw.scatter_nd, (x, indices, updates, reduction), {"overflow": overflow}, verify)


def _ordered(x):
    return exact(x) if is_float(x.dtype) else x


@draws("top_k")
def top_k(draw, name):
    shape, largest = any_shape(draw, 1, 1, 2, 3), draw.flag()
    axis = any_axis(draw, len(shape))
    x = any_array(draw, shape, [i for i in range(len(shape)) if i != axis % len(shape)])
    if draw.flag() and not elements.is_quantized(x):
        x = draw.array(shape, x.dtype)  # With few ties.
    k = draw.extent(0, draw.choice(min(shape[axis], 9), shape[axis]))
    ranks = np.unique(_ordered(meaning(x)), return_inverse=True)[1].reshape(shape)
    order = np.argsort(-ranks if largest else ranks, axis, stable=True).take(np.arange(k), axis)
    verify = each_of(moved(np.take_along_axis(meaning(x), order, axis), x), same_as(order))
    return Case(lw.top_k, (x, k, axis), {"largest": largest}, verify)


@draws("in_top_k")
def in_top_k(draw, name):
    shape = any_shape(draw, 1, 2, 2, 3, empty=False)
    x, classes = any_array(draw, shape, range(len(shape)), NUMBERS), shape[-1]
    targets, k = _indices(draw, shape[:-1], classes), draw.extent(0, classes + 1)
    scores = elements.computed(x, "float32") if elements.is_quantized(x) else _ordered(x)
    own = np.take_along_axis(scores, _nearest(targets[..., None], classes), -1)
    is_class = (targets >= 0) & (targets < classes) & (own == own)[..., 0]
    return Case(lw.in_top_k, (x, targets, k), {}, same_as(is_class & ((scores > own).sum(-1) < k)))
