"""Arrays of every type, plain or quantized, for operators that take any."""

import numpy as np
from support import (
    ALL_TYPES,
    dequantize,
    random_quantized,
    saturate,
    wrap,
)
from support.operands import samples

import lanewise as lw
from fuzzing.verifiers import same_as

STORED = "uint8", "uint8", "int8", "int8", "uint16", "int16"
OVERFLOWS = {"saturate": saturate, "wrap": wrap}


def any_shape(draw, *ranks, empty=True):
    low = draw.choice(0, 1, 1, 1) if empty else 1
    return draw.shape(draw.choice(*ranks or (0, 1, 2, 2, 3, 4, 5)), low)


def any_axis(draw, rank):
    return draw.choice(*range(-rank, rank))


def some_axes(draw, rank):
    """Each may count from the end."""
    return tuple(axis - rank * draw.flag() for axis in range(rank) if draw.flag())


def broadcasting(draw, shape):
    """Mostly `shape` itself, or else a shape that broadcasts to it."""
    if draw.flag():
        return shape
    return tuple(draw.choice(n, n, 1) for n in shape[draw.choice(0, 0, 1, len(shape)) :])


def plain(draw, shape, dtype):
    """Numbers of every size, with the type's extremes and many ties."""
    pool = samples(draw.rng, np.dtype(dtype).name, 101)
    return np.asarray(pool[draw.rng.integers(len(pool), size=shape)])


def quantized(draw, shape, axes=(), dtype=None):
    """With one scale, or with one for each index along one of `axes`."""
    axis = draw.choice(None, draw.choice(None, *axes))
    return random_quantized(draw.rng, shape, dtype or draw.choice(*STORED), axis)


def any_array(draw, shape, axes=(), types=ALL_TYPES):
    if draw.choice(True, False, False, False):
        return quantized(draw, shape, axes)
    return plain(draw, shape, draw.choice(*types))


def is_quantized(x):
    return isinstance(x, lw.Tensor)


def stored(x):
    return x.numpy() if is_quantized(x) else x


def meaning(x):
    return np.asarray(dequantize(x)) if is_quantized(x) else x


def computed(x, dtype):
    """What an operator computes with, for a result of the float type `dtype`."""
    if is_quantized(x):
        q = x.quantization
        x = dequantize(
            lw.Tensor(x.numpy(), lw.Quantization(np.float32(q.scale), q.zero_point, q.axis))
        )
    return np.asarray(x).astype(arithmetic(dtype))


def arithmetic(dtype):
    return "float64" if np.dtype(dtype) == "float64" else "float32"


def divided(total, divisor, rounding):
    """The whole quotient of exact integers, with halves to even or toward zero."""
    whole, rest = total // divisor, total % divisor
    return whole + (
        2 * rest + whole % 2 > divisor if rounding == "nearest" else (total < 0) & (rest > 0)
    )


def moved(want, like, compare=same_as):
    """The result stands for `want`, and is stored as `like` is."""

    def verify(got):
        assert (is_quantized(got), got.dtype) == (is_quantized(like), like.dtype)
        compare(want)(meaning(got))

    return verify


def output_options(draw, shape):
    """How the result of an operator on quantized arrays is stored."""
    if draw.choice(True, False, False):
        return {"dtype": draw.choice("float32", "float32", "float16"), "quantization": None}
    like = quantized(draw, shape, range(len(shape)))
    return {"dtype": like.numpy().dtype.name, "quantization": like.quantization}
