"""Arithmetic, functions of one number, activations and selections."""

import math
import operator
from functools import partial

import numpy as np
from references.elementwise import ELEMENTARY, EXACT, KINDS, TRIGONOMETRY, integer_power
from support import ALL_TYPES, FLOATS, INTEGERS, NUMBERS, epsilon, exact, is_float, saturate

import lanewise as lw
from fuzzing import elements
from fuzzing.cases import Case, draws
from fuzzing.elements import OVERFLOWS, plain
from fuzzing.verifiers import equal_to, rounded, same_as


def operands(draw, count, types=ALL_TYPES, quantizes=True):
    """Arrays that broadcast and promote. All but the first may be Python's numbers."""
    shape, dtype = elements.any_shape(draw), draw.choice(*types)
    quantizes = quantizes and draw.choice(True, False, False, False)
    promoting = [x for x in types if "bfloat16" not in (x, dtype)] or [dtype]
    found = []
    for position in range(count):
        own = elements.broadcasting(draw, shape) if count > 1 else shape
        form = draw.choice("same", "same", "other", "number") if position else "first"
        if form == "number":
            found.append(draw.rng.normal() if quantizes else plain(draw, (), dtype).item())
        elif not quantizes:
            found.append(plain(draw, own, draw.choice(*promoting) if form == "other" else dtype))
        elif form == "same" and found[0].quantization.axis is None:
            found.append(lw.Tensor(draw.array(own, found[0].dtype), found[0].quantization))
        else:
            found.append(elements.quantized(draw, own, range(len(own))))
    return found


class Computation:
    """The type of a result, the options that ask for it, and the operands' values in that type.

    Operands of a lower kind than the type `least` are promoted with it.
    """

    def __init__(self, draw, given, least="bool", keeps=False):
        arrays = [x for x in given if hasattr(x, "shape")]
        self.quantization, self.options = None, {}
        q = getattr(arrays[0], "quantization", None)
        self.is_quantized = q is not None
        self.shape = np.broadcast_shapes(*(x.shape for x in arrays))
        if not self.is_quantized:
            common = np.result_type(*arrays)
            stays = is_float(common) if is_float(least) else common.kind != "b"
            self.dtype = common if stays else np.result_type(common, least)
            if draw.choice(True, False, False, False):
                wider = np.result_type(common, "float32" if is_float(common) else "int32")
                self.dtype = np.dtype(draw.choice(np.result_type(wider, least), "float64"))
                self.options = {"dtype": self.dtype.name}
        elif keeps and {x.quantization for x in arrays} == {q} and q.axis is None:
            self.dtype, self.quantization = arrays[0].numpy().dtype, q
        else:
            self.options = elements.output_options(draw, self.shape)
            self.dtype, self.quantization = self.options.values()
        self.in_floats = self.is_quantized or is_float(self.dtype)
        self.work = "float32" if self.is_quantized else elements.arithmetic(self.dtype)
        self.values = [
            elements.computed(x, self.work) if self.in_floats else exact(np.array(x, ndmin=1))
            for x in given
        ]

    def exactly(self, want, overflow="saturate", compare=same_as):
        want = np.reshape(want, self.shape)
        if self.is_quantized:
            return self.nearly(want, abs(want) * np.isfinite(want))
        if self.in_floats or self.dtype == bool:
            return compare(want.astype(self.dtype))
        return compare(OVERFLOWS[overflow](want, self.dtype))

    def nearly(self, want, size):
        """Within 4 ulp of `size`, and one more for the reference."""
        bound = 5 * epsilon(self.work) * size + np.finfo(self.work).smallest_normal
        return rounded(want, bound, self.dtype, self.quantization)


def _same(x):
    return x


def _leaky(x, slope):
    return np.where(x > 0, x, x * slope)


# Each operator's definition for floats, and for exact integers if that is another.
UNARY = {
    "negative": [np.negative],
    "abs": [np.abs],
    "sign": [np.sign, lambda x: 1 * (x > 0) - (x < 0)],
    **{name: [getattr(np, name), _same] for name in ("round", "floor", "ceil")},
}
BINARY = {
    **{name: [EXACT[name]] for name in ("add", "subtract", "squared_difference")},
    "absdiff": [lambda a, b: abs(a - b)],
    "divide": [np.divide],
    "floor_divide": [np.floor_divide, EXACT["floor_divide"]],
    "remainder": [np.remainder, np.frompyfunc(lambda a, b: a % b if b else 0, 2, 1)],
    "prelu": [_leaky],
}
LEAST = {"divide": "float64", "floor_divide": "int8", "remainder": "int8"}
WRAPPING = "negative", "abs", "add", "subtract", "squared_difference", "floor_divide"


@draws(*UNARY, *BINARY)
def correctly_rounded(draw, name):
    types = ALL_TYPES if name in ("abs", "add", "floor", *LEAST) else NUMBERS
    given = operands(draw, 1 if name in UNARY else 2, types)
    given = given[:: 1 if name == "prelu" else draw.choice(1, -1)]
    result = Computation(draw, given, LEAST.get(name, "bool"))
    overflow = {"overflow": draw.choice(*OVERFLOWS)} if name in WRAPPING else {}
    want = (UNARY | BINARY)[name][0 if result.in_floats else -1](*result.values)
    verify = result.exactly(want, **overflow)
    if result.is_quantized and name in ("add", "subtract"):  # The terms are rounded otherwise.
        verify = result.nearly(want, sum(map(abs, result.values)))
    return Case(getattr(lw, name), tuple(given), result.options | overflow, verify)


@draws("multiply")
def multiply(draw, name):
    given = operands(draw, 2)[:: draw.choice(1, -1)]
    result, overflow = Computation(draw, given), draw.choice(*OVERFLOWS)
    rounding = draw.choice("nearest", "toward_zero")
    bytes_ = 0 if result.in_floats else np.dtype(result.dtype).itemsize
    divisors = [1] if bytes_ == 8 or result.dtype == bool else [1, 2, 128, 255][: 4 - (bytes_ > 2)]
    divisor, product = draw.choice(1, draw.choice(*divisors)), operator.mul(*result.values)
    want = (
        product * (1 / divisor)
        if result.in_floats
        else elements.divided(product, divisor, rounding)
    )
    options = {"scale": 1 / divisor, "overflow": overflow, "rounding": rounding}
    return Case(lw.multiply, tuple(given), result.options | options, result.exactly(want, overflow))


@draws("add_mul_add")
def add_mul_add(draw, name):
    result = Computation(draw, given := operands(draw, 4, NUMBERS))
    a, b, multiplier, addend = result.values
    fit = _same if result.in_floats else lambda x: exact(saturate(x, result.dtype))
    want = fit(fit(a + b) * multiplier) + addend
    return Case(lw.add_mul_add, tuple(given), result.options, result.exactly(want))


@draws("power")
def power(draw, name):
    a, b = operands(draw, 2)
    if type(b) in (int, float):
        b = draw.choice(0, 1, 2, 3, 5, *(-1, 0.5, 2.5) * isinstance(b, float))
    result, overflow = Computation(draw, (a, b), "int8"), draw.choice(*OVERFLOWS)
    if result.in_floats:
        base, exponent = map(exact, np.broadcast_arrays(*result.values))
        is_root = isinstance(b, float) and b == 0.5
        want = np.sqrt(base) if is_root else np.vectorize(_power, [float])(base, exponent)
        verify = result.nearly(want, abs(want))
    else:
        want = np.frompyfunc(partial(integer_power, overflow=overflow), 2, 1)(*result.values)
        verify = result.exactly(want, overflow)
    return Case(lw.power, (a, b), result.options | {"overflow": overflow}, verify)


def _power(base, exponent):
    """NumPy's arrays take a lone exponent of 0.5 for a root, which differs at minus infinity."""
    return np.float64(base) ** np.float64(exponent)


@draws("complex_multiply")
def complex_multiply(draw, name):
    shape, dtype = elements.any_shape(draw, 0, 1, 2, 3), draw.choice(*FLOATS)
    a, b = (draw.array((*elements.broadcasting(draw, shape), 2), dtype) for _ in "ab")
    want = exact(a).view(complex) * exact(b).view(complex)
    bound = 2 * epsilon(elements.arithmetic(dtype)) * abs(want)
    return Case(lw.complex_multiply, (a, b), {}, rounded(want.view(float), bound, dtype))


def _gelu_by_tanh(x):
    return x * ((1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2)


FUNCTIONS = ELEMENTARY | {name: getattr(np, name) for name in TRIGONOMETRY}
ACTIVATIONS = {"sigmoid": "logistic", "softplus": "soft_relu", "silu": "swish"}
ACTIVATIONS |= {name: name for name in ("leaky_relu", "elu", "gelu", "hard_swish")}


@draws(*FUNCTIONS)
def function(draw, name):
    result = Computation(draw, given := operands(draw, 1), "float16")
    want = FUNCTIONS[name](exact(*result.values))
    return Case(getattr(lw, name), tuple(given), result.options, result.nearly(want, abs(want)))


@draws("activation", *ACTIVATIONS)
def activation(draw, name):
    kind = ACTIVATIONS.get(name) or draw.choice(*KINDS)
    (numbers, definition), options = KINDS[kind], {}
    numbers = draw.choice(numbers, (1.0, -0.5)[: len(numbers)])
    given = operands(draw, 1, FLOATS if name == "activation" else ALL_TYPES)
    result = Computation(draw, given, "float16")
    if name == "gelu" and draw.flag():
        definition, options = _gelu_by_tanh, {"approximate": "tanh"}
    want = definition(x := exact(*result.values), *numbers)
    # These cancel, or magnify the rounding of an exponent, where x is negative.
    size = np.fmax(abs(want), abs(x) * (kind in ("gelu", "swish", "linear", "hard_swish")))
    args = (*given, kind, *numbers) if name == "activation" else (*given, *numbers)
    return Case(getattr(lw, name), args, result.options | options, result.nearly(want, size))


SELECTIONS = {
    "relu": (1, lambda x: np.maximum(x, 0)),
    "maximum": (2, np.maximum),
    "minimum": (2, np.minimum),
    "clip": (3, lambda x, low, high: np.minimum(np.maximum(x, low), high)),
}


@draws(*SELECTIONS)
def selection(draw, name):
    count, definition = SELECTIONS[name]
    given = operands(draw, count, NUMBERS if name == "relu" else ALL_TYPES)
    result = Computation(draw, given, keeps=draw.flag())
    verify = result.exactly(definition(*result.values), compare=equal_to)
    return Case(getattr(lw, name), tuple(given), result.options, verify)


@draws("where")
def where(draw, name):
    given = operands(draw, 2)[:: draw.choice(1, -1)]
    result = Computation(draw, given, keeps=draw.flag())
    shape = elements.broadcasting(draw, result.shape)
    condition = plain(draw, shape, draw.choice("bool", "bool", "uint8", "float32"))
    verify = result.exactly(np.where(condition, *result.values))
    return Case(lw.where, (condition, *given), result.options, verify)


@draws(*(f"bitwise_{x}" for x in ("and", "or", "xor", "not", "left_shift", "right_shift")))
def bitwise(draw, name):
    kinds = draw.choice(["bool", *INTEGERS[:-1]], ["bool", *INTEGERS[4:]])  # Never to floats.
    given = operands(draw, 1 if name == "bitwise_not" else 2, kinds, quantizes=False)
    given = given[:: draw.choice(1, -1)]
    return Case(getattr(lw, name), tuple(given), {}, same_as(getattr(np, name)(*given)))


@draws("logical_and", "logical_or", "logical_not")
def logical(draw, name):
    given = operands(draw, 1 if name == "logical_not" else 2)
    want = getattr(np, name)(*(elements.meaning(x) != 0 for x in given))
    return Case(getattr(lw, name), tuple(given), {}, same_as(want))
