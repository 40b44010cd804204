"""Operators that only move elements. Quantized ones must stand for the same values afterwards."""

import numpy as np
from references.movement import BORDERS, LAYOUTS, MODES, filled, phases
from support import ALL_TYPES, random_index, random_reshape

import lanewise as lw
from fuzzing import elements
from fuzzing.cases import Case, draws
from fuzzing.elements import any_array, any_axis, any_shape, meaning, moved, some_axes
from fuzzing.verifiers import each_of, rounded, same_as


def _new_axes(draw, shape):
    return tuple(draw.rng.permutation(len(shape) + 2)[:2].tolist())


def _divisor(draw, extent):
    return int(draw.rng.choice([n for n in range(1, 7) if extent % n == 0]))


def _cuts(draw, shape):
    axis = any_axis(draw, len(shape))
    cuts = draw.rng.integers(-shape[axis] - 2, shape[axis] + 3, draw.choice(0, 1, 3)).tolist()
    return draw.choice(cuts, _divisor(draw, shape[axis])), axis


# For operators with NumPy's name and meaning: the least rank, and the arguments for a shape.
LIKE_NUMPY = {
    "copy": (0, lambda draw, shape: ()),
    "matrix_transpose": (2, lambda draw, shape: ()),
    "transpose": (0, lambda draw, shape: (draw.rng.permutation(len(shape)).tolist(),)),
    "expand_dims": (0, lambda draw, shape: (_new_axes(draw, shape),)),
    "squeeze": (0, lambda draw, shape: ()),
    "flip": (0, lambda draw, shape: (draw.choice(None, some_axes(draw, len(shape))),)),
    "reshape": (0, lambda draw, shape: (random_reshape(draw.rng, shape),)),
    "tile": (0, lambda draw, shape: ([draw.extent(0, 3) for _ in range(draw.choice(1, 2, 3))],)),
    "split": (1, _cuts),
}
ONE_SCALE = "reshape", "tile", "squeeze"


@draws(*LIKE_NUMPY)
def like_numpy(draw, name):
    least, arguments = LIKE_NUMPY[name]
    shape = any_shape(draw, *range(least, 6))
    x = any_array(draw, shape, () if name in ONE_SCALE else range(len(shape)))
    args = arguments(draw, shape)
    return _case(name, x, args, getattr(np, name)(meaning(x), *args))


def _case(name, x, args, want, **options):
    is_many = isinstance(want, list | tuple)
    verify = each_of(*(moved(part, x) for part in want)) if is_many else moved(want, x)
    return Case(getattr(lw, name), (x, *args), options, verify)


@draws("flatten")
def flatten(draw, name):
    x = any_array(draw, shape := any_shape(draw, 1, 2, 3, 4, 5))
    start = draw.choice(None, any_axis(draw, len(shape)))
    at = -3 if start is None else start
    return _case(name, x, [start], meaning(x).reshape(*shape[:at], np.prod(shape[at:])))


@draws("broadcast_to")
def broadcast_to(draw, name):
    x = any_array(draw, elements.broadcasting(draw, shape := any_shape(draw)))
    return _case(name, x, [shape], np.broadcast_to(meaning(x), shape))


@draws("unstack")
def unstack(draw, name):
    shape = list(any_shape(draw, 0, 1, 2, 3))
    shape.insert(axis := draw.choice(*range(len(shape) + 1)), draw.extent(1, 4))
    x = any_array(draw, tuple(shape), range(len(shape)))
    return _case(name, x, [axis], np.unstack(meaning(x), axis=axis))


@draws("slice", "strided_slice")
def slices(draw, name):
    shape = any_shape(draw)
    x = any_array(draw, shape, range(len(shape)))
    if name == "strided_slice" and draw.flag():
        index = random_index(draw.rng, shape)
        return _case(name, x, [index], meaning(x)[index])

    def bounds():
        choices = [
            [None, -(2**62), 2**62, *draw.rng.integers(-n, n + 1, 9).tolist()] for n in shape
        ]
        return [draw.rng.choice(np.array(own, object)) for own in choices]

    starts, ends = bounds(), bounds()
    if name == "slice":
        return _case(name, x, [starts, ends], meaning(x)[tuple(map(slice, starts, ends))])
    steps, mask = [draw.choice(1, 2, 7, -1, -3) for _ in shape], draw.choice(*range(2**x.ndim))
    opened = [None if mask >> axis & 1 else end for axis, end in enumerate(ends)]
    want = meaning(x)[tuple(map(slice, starts, opened, steps))]
    return _case(name, x, [], want, starts=starts, ends=ends, strides=steps, end_mask=mask)


@draws("concatenate", "stack")
def join(draw, name):
    shape = any_shape(draw, 1, 2, 3, 4)
    axis = any_axis(draw, len(shape) + (name == "stack"))
    shapes = [list(shape) for _ in range(draw.choice(1, 2, 3, 5))]
    for own in shapes[1:] * (name == "concatenate"):
        own[axis] = draw.extent(0, shape[axis] + 2)
    if draw.choice(True, False, False):
        dtype = draw.choice(*elements.STORED)
        arrays = [elements.quantized(draw, tuple(own), (), dtype) for own in shapes]
        want = getattr(np, name)([elements.computed(x, "float32") for x in arrays], axis)
        verify = rounded(want, 0, dtype, arrays[0].quantization)
    else:
        types = draw.choice([draw.choice(*ALL_TYPES)], ["bool", "uint8", "int16", "float32"])
        arrays = [elements.plain(draw, own, draw.choice(*types)) for own in shapes]
        verify = same_as(getattr(np, name)(arrays, axis))
    return Case(getattr(lw, name), (arrays, axis), {}, verify)


def _fill(draw, x):
    """A stored value or None, and what it stands for."""
    value = elements.plain(draw, (), elements.stored(x).dtype)
    real = meaning(lw.Tensor(value, x.quantization)) if elements.is_quantized(x) else value
    return draw.choice((None, 0), (value.item(), real))


@draws("pad")
def pad(draw, name):
    mode = draw.choice(*MODES)
    x = any_array(draw, shape := any_shape(draw, 1, 2, 3, 4, empty=mode == "constant"))
    most = [140, 20, 4, 2][len(shape) - 1]
    widths = [[draw.flag() * draw.extent(0, most) for _ in "ab"] for _ in shape]
    if mode != "constant":
        return _case(name, x, [widths, mode], np.pad(meaning(x), widths, mode))
    value, real = _fill(draw, x)
    want = np.pad(meaning(x), widths, constant_values=real)
    return _case(name, x, [widths], want, constant_values=value)


@draws("fill_border")
def fill_border(draw, name):
    shape, border = list(any_shape(draw, 2, 3, 4, empty=False)), draw.choice(*BORDERS)
    axes = draw.choice((0, 1), (len(shape) - 2, len(shape) - 1))
    size = lw.BorderSize(*(draw.extent(0, 5) for _ in range(4)))
    shape[axes[0]] += size.top + size.bottom
    shape[axes[1]] += size.left + size.right
    x = any_array(draw, tuple(shape))
    value, real = _fill(draw, x) if border == "constant" else (None, 0)
    want = filled(meaning(x), size, border, axes, real)
    return _case(name, x, [size], want, border=border, value=value, axes=axes)


@draws(
    "space_to_depth",
    "reorg",
    "depth_to_space",
    "space_to_batch",
    "batch_to_space",
    "channel_shuffle",
)
def blocks(draw, name):
    n, h, w, c = draw.shape(4, draw.choice(0, 1, 1, 1), size=1500)
    layout, p, q = draw.choice(*LAYOUTS), draw.choice(1, 2, 2, 3, 4), draw.choice(1, 2, 3)
    margins = [[draw.flag() * min(draw.extent(0, 3), k // 2) for _ in "ab"] for k in (h * p, w * q)]
    like, options = any_array(draw, (n, h * p, w * (q if "batch" in name else p), c)), {}
    wide, zero = (
        elements.stored(like),
        like.quantization.zero_point if elements.is_quantized(like) else 0,
    )
    if "batch" in name:
        inner = wide[:, *(slice(a, k - b) for (a, b), k in zip(margins, wide.shape[1:]))]
        whole = np.pad(inner, [(0, 0), *margins, (0, 0)], constant_values=zero)
        pair, args = [inner, np.concatenate(phases(whole, p, q))], [(p, q), margins]
    else:
        pair, args = [wide, np.concatenate(phases(wide, p, p), 3)], [p]
    if name == "depth_to_space" and draw.flag():
        pair[1], options = np.stack(phases(wide, p, p), 4).reshape(pair[1].shape), {"mode": "CRD"}
    if name == "channel_shuffle":
        pair = [pair[1], pair[1][..., np.arange(c * p * p).reshape(p, c * p).T.ravel()]]
    pair = [image.transpose(LAYOUTS[layout]).copy() for image in pair]
    if elements.is_quantized(like):
        pair = [lw.Tensor(image, like.quantization) for image in pair]
    x, want = pair[:: -1 if name.endswith("to_space") else 1]
    return _case(name, x, args, meaning(want), layout=layout, **options)
