"""What the families of network layers share: real operands, constants, and error bounds."""

import ml_dtypes
import numpy as np
from support import assert_within, dequantize, epsilon, is_float, random_quantization

import lanewise as lw
from fuzzing.cases import Case

FLOAT_TYPES = "float32", "float32", "float32", "float16", "bfloat16", "float64"
QUANTIZED_TYPES = "uint8", "int8", "uint16", "int16"
NOT_FINITE = np.nan, np.inf, -np.inf


def real(x):
    return dequantize(x) if isinstance(x, lw.Tensor) else np.asarray(x).astype(np.float64)


def roundoff(dtype):
    """The epsilon of the type in which a result of `dtype` is computed."""
    return epsilon("float64" if dtype == "float64" else "float32")


def sprinkled(draw, x, values=NOT_FINITE, count=3):
    """In one case of four, a few elements of a float array become one of `values`."""
    if isinstance(x, np.ndarray) and is_float(x.dtype) and x.size and draw.rng.random() < 0.25:
        x.flat[draw.rng.integers(x.size, size=count)] = draw.rng.choice(values, count)
    return x


def operand(draw, shape, dtype, axis=None):
    """Floats, or else a quantized tensor."""
    x = draw.array(shape, dtype)
    if is_float(dtype):
        return x
    channels = None if axis is None else shape[axis]
    return lw.Tensor(x, random_quantization(draw.rng, dtype, channels, axis))


def perhaps(draw, x):
    return x if draw.flag() else None


def perhaps_empty(draw, shape):
    """In one case of twenty, an extent becomes 0."""
    emptied = draw.rng.integers(20 * len(shape) + 1)
    return tuple(0 if axis == emptied else n for axis, n in enumerate(shape))


def layout_of(draw, rank=2):
    """The name of a layout, and a function that puts a channels-last shape or array in it."""
    spatial, is_last = "DHW"[-rank:], draw.flag()
    order = range(rank + 2) if is_last else [0, rank + 1, *range(1, rank + 1)]

    def arranged(x):
        return tuple(x[i] for i in order) if isinstance(x, tuple) else x.transpose(order)

    return f"N{spatial}C" if is_last else f"NC{spatial}", arranged


def channels_last(x, layout):
    return x if layout.endswith("C") else np.moveaxis(x, 1, -1)


def rounded_from(want, bound, dtype, quantization=None):
    """Checks a result that was within `bound` of the real `want` before it was stored.

    Next to the limit of a float type, the limit and an infinity are both right.
    """

    def verify(got):
        assert (got.dtype, getattr(got, "quantization", None)) == (dtype, quantization)
        if quantization is None:
            info = ml_dtypes.finfo(got.dtype)
            high = np.where(np.isinf(want), np.inf, float(info.max))
            low, aim = -high, want
            rounding = float(info.eps) / 2 * np.abs(want) + float(info.smallest_normal)
        else:
            info = np.iinfo(dtype)
            low, high, zero, one = (
                real(lw.Tensor(np.full(got.shape, n, dtype), quantization))
                for n in (info.min, info.max, 0, 1)
            )
            aim = np.where(np.isnan(want), low, want)
            rounding = (one - zero) * (0.5 + 2 * roundoff(dtype) * info.max)
        assert got.shape == np.shape(want)
        allowed = bound + 4 * roundoff(dtype) * np.abs(want) + rounding
        assert_within(np.clip(real(got), low, high), np.clip(aim, low, high), allowed)

    return verify


def layer_case(draw, name, inputs, weights, options, verify):
    """In half of the structures, the `weights` are the constants of a compiled function."""
    operator = getattr(lw, name)
    if draw.flag():
        return Case(operator, (*inputs, *weights), options, verify)
    return Case(lw.compile(lambda *x: operator(*x, *weights, **options)), tuple(inputs), {}, verify)
