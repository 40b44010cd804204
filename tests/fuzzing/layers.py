"""What the families of network layers share: real operands, constants, and error bounds."""

import numpy as np
from support import dequantize, epsilon, is_float, random_quantization

import lanewise as lw
from fuzzing.cases import Case, perhaps_constant
from fuzzing.elements import arithmetic
from fuzzing.verifiers import rounded

FLOAT_TYPES = "float32", "float32", "float32", "float16", "bfloat16", "float64"
QUANTIZED_TYPES = "uint8", "int8", "uint16", "int16"
NOT_FINITE = np.nan, np.inf, -np.inf


def real(x):
    return dequantize(x) if isinstance(x, lw.Tensor) else np.asarray(x).astype(np.float64)


def roundoff(dtype):
    """The epsilon of the type in which a result of `dtype` is computed."""
    return epsilon(arithmetic(dtype))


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
    """Like `rounded`, with room for the few roundings of a layer's last steps."""
    return rounded(want, bound + 4 * roundoff(dtype) * np.abs(want), dtype, quantization)


def layer_case(draw, name, inputs, weights, options, verify):
    case = Case(getattr(lw, name), (*inputs, *weights), options, verify)
    return perhaps_constant(draw, case, len(inputs))
