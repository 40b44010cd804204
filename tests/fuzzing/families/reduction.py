import math

import numpy as np
from references.reductions import ORDERING, ordered, widest
from support import ALL_TYPES, FLOATS, INTEGERS, epsilon, exact, is_float

import lanewise as lw
from fuzzing import elements
from fuzzing.cases import Case, draws
from fuzzing.elements import OVERFLOWS, any_shape, is_quantized, meaning
from fuzzing.verifiers import equal_to, rounded, same_as


def _geometry(draw, empty):
    """A shape, the options that say where to reduce it, and those axes."""
    shape = any_shape(draw, empty=empty)
    axis = draw.choice(None, *[elements.some_axes(draw, len(shape))] * 2, *range(-len(shape), 0))
    axes = np.lib.array_utils.normalize_axis_tuple(
        range(len(shape)) if axis is None else axis, len(shape)
    )
    return shape, {"axis": axis, "keepdims": draw.flag()}, axes


def _spoiled(draw, x):
    """Now and then, floats get a few values that are not finite."""
    if is_float(x.dtype) and x.size and draw.rng.random() < 0.3:
        x.flat[draw.rng.integers(x.size, size=2)] = draw.rng.choice([np.nan, np.inf, -np.inf], 2)
    return x


def _factors(draw, shape, dtype, count):
    """Mostly 1 and -1, so that a float product stays in range in any order."""
    x = draw.rng.choice([1, -1] if np.dtype(dtype).kind not in "ub" else [1], shape)
    others = (
        draw.rng.uniform(0.5, 2, shape) if is_float(dtype) else elements.plain(draw, shape, dtype)
    )
    chosen = draw.rng.random(shape) < 3 / max(count, 1)
    return np.where(chosen, np.asarray(others).astype(dtype), np.asarray(x).astype(dtype))


def _integer_result(draw, dtype):
    """Signed totals may be refused as uint64."""
    result = draw.choice(None, draw.choice(*INTEGERS))
    return "uint32" if result == "uint64" and dtype.startswith("int") else result


@draws("sum", "sum_squares", "prod", "mean")
def accumulation(draw, name):
    dtype = draw.choice(*ALL_TYPES, *FLOATS, *["quantized"] * 4)
    shape, options, axes = _geometry(draw, empty=name != "mean")
    count = math.prod(shape[axis] for axis in axes)
    if name == "prod":
        x = _factors(draw, shape, "float32" if dtype == "quantized" else dtype, count)
        if dtype == "quantized":
            x = lw.Tensor(np.asarray(x * 16 + 100, "uint8"), lw.Quantization(1 / 16, 100))
    elif dtype == "quantized":
        x = elements.quantized(draw, shape, range(len(shape)))
    else:
        x = draw.array(shape, dtype, extreme=dtype in INTEGERS)
    x = x if is_quantized(x) else _spoiled(draw, x)

    def total(values):
        terms = np.asarray(values * values if name == "sum_squares" else values, values.dtype)
        return (np.prod if name == "prod" else np.sum)(terms, axes, keepdims=options["keepdims"])

    if dtype in FLOATS or dtype == "quantized" or draw.choice(True, False, False):
        values, divisor = meaning(x).astype(np.longdouble), count if name == "mean" else 1
        want, size = total(values) / divisor, np.float64(total(abs(values)) / divisor)
        if dtype == "quantized":
            output = elements.output_options(draw, np.shape(want))
        else:
            output = {
                "dtype": draw.choice(dtype, dtype, "float64") if dtype in FLOATS else "float64"
            }
        bound = (
            16 * epsilon(elements.arithmetic(output["dtype"])) * size
        )  # For a block's additions.
        verify = rounded(want, bound, *output.values())
        return Case(getattr(lw, name), (x,), options | output, verify)
    want = np.array(total(exact(x)), object, ndmin=1)
    result, overflow = _integer_result(draw, dtype), draw.choice(*OVERFLOWS)
    if name != "mean":
        want = OVERFLOWS[overflow](want, "uint64" if name == "sum_squares" else widest(dtype))
        want, options["overflow"] = OVERFLOWS[overflow](want, result or widest(dtype)), overflow
    elif result is None or x.itemsize == 8:
        want = np.reshape(want / count, np.shape(total(x))).astype(float)
        return Case(lw.mean, (x,), options, rounded(want, 2e-15 * abs(want), "float64"))
    else:
        options["rounding"] = draw.choice("nearest", "toward_zero")
        want = OVERFLOWS["saturate"](elements.divided(want, count, options["rounding"]), result)
    verify = same_as(want.reshape(np.shape(total(x))))
    return Case(getattr(lw, name), (x,), options | {"dtype": result}, verify)


@draws(*ORDERING)
def extreme(draw, name):
    shape, options, axes = _geometry(draw, empty=False)
    x = elements.any_array(draw, shape, [i for i in range(len(shape)) if i not in axes])
    if draw.flag() and not is_quantized(x):
        x = _spoiled(draw, draw.array(shape, x.dtype))  # With few ties, and rarely NaN.
    if axes:
        want = np.asarray(ordered(name, meaning(x), axes, options["keepdims"]))
    else:
        want = np.zeros(shape, int) if "arg" in name else meaning(x)
    if "arg" not in name:
        return Case(getattr(lw, name), (x,), options, elements.moved(want, x, equal_to))
    options["dtype"] = draw.choice("int64", "int32", "uint32")
    return Case(getattr(lw, name), (x,), options, same_as(want.astype(options["dtype"])))


@draws("cumsum")
def cumsum(draw, name):
    shape, dtype = any_shape(draw), draw.choice(*ALL_TYPES)
    axis, overflow = draw.choice(None, *range(-len(shape), len(shape))), draw.choice(*OVERFLOWS)
    if dtype in FLOATS:  # Sums of quarters are exact in any order.
        x = _spoiled(draw, np.asarray(draw.rng.integers(-16, 17, shape) / 4).astype(dtype))
        result = draw.choice(None, draw.choice(*FLOATS))
        want = np.cumsum(exact(x), axis).astype(result or dtype)
    else:
        x, result = elements.plain(draw, shape, dtype), _integer_result(draw, dtype)
        want = OVERFLOWS[overflow](np.cumsum(x, axis), result or widest(dtype))
    options = {"dtype": result, "overflow": overflow}
    return Case(lw.cumsum, (x, axis), options, equal_to(want))
