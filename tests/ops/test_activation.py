"""Activation functions, against their definitions in float64."""

import math

import numpy as np
import pytest
from references.elementwise import KINDS
from support import (
    assert_quantized,
    assert_same,
    assert_within,
    dequantize,
    epsilon,
    exact,
    random_array,
    saturate,
)
from support.operands import pairs, random_tensor
from support.selection import each_type

import lanewise as lw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def inputs(rng, dtype):
    special = [np.nan, np.inf, -np.inf, 0, 200, -200, 1e-4, -1e-4]
    return np.concatenate([special, rng.standard_normal(500) * 5, special]).astype(dtype)


@pytest.mark.parametrize("kind", KINDS)
@each_type(["float16", "float32", "float64"], opencl=["float32"])
def test_kinds(run, rng, kind, dtype):
    x, (numbers, definition) = inputs(rng, dtype), KINDS[kind]
    got, want = run(lw.activation, x, kind, *numbers), definition(exact(x), *numbers)
    assert got.dtype == x.dtype
    size = abs(exact(x) if kind == "gelu" else want)  # 1 + erf(x) cancels where x is negative.
    assert_within(got, want, 4 * epsilon(dtype) * size + np.finfo(dtype).smallest_normal)


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"sqrt"}))
def test_quantized_kinds(rng, kind):
    x, (numbers, definition) = random_tensor(rng, 999, "uint8", 0.04, 120), KINDS[kind]
    output = lw.Quantization(0.03, 90)
    got = lw.activation(x, kind, *numbers, quantization=output)
    assert_quantized(got, definition(dequantize(x), *numbers), output)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("sigmoid", "logistic"), ("softplus", "soft_relu"), ("silu", "swish")]
    + [(name, name) for name in ("relu", "leaky_relu", "elu", "gelu", "hard_swish", "tanh")],
)
def test_everyday_names_and_defaults(rng, name, kind):
    x = inputs(rng, "float32")
    assert_same(getattr(lw, name)(x), lw.activation(x, kind))


@pytest.mark.cross_section
def test_relu_keeps_nan_in_every_lane(run):
    for place in (0, 63, 66):
        x = np.full(67, -1, "float32")
        x[place] = np.nan
        assert_same(run(lw.relu, x), np.where(np.isnan(x), x, 0))


def test_gelu_by_tanh(run, rng):
    x = inputs(rng, "float32")
    v = exact(x)
    want = v * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3))) / 2
    assert_within(run(lw.gelu, x, approximate="tanh"), want, 4 * epsilon("float32") * abs(v))


@pytest.mark.parametrize(
    ("dtype", "sigmoid", "tanh"),
    [
        ("uint8", (2**-8, 0), (2**-7, 128)),
        ("int8", (2**-8, -128), (2**-7, 0)),
        ("int16", (2**-15, 0), (2**-15, 0)),
    ],
)
def test_default_quantizations(rng, dtype, sigmoid, tanh):
    x = random_tensor(rng, 300, dtype, 8 / np.iinfo(dtype).max)
    real = dequantize(x)
    assert_quantized(lw.relu(x), np.maximum(real, 0), x.quantization)
    assert_quantized(lw.sigmoid(x), 1 / (1 + np.exp(-real)), lw.Quantization(*sigmoid), slack=0.01)
    assert_quantized(lw.activation(x, "tanh"), np.tanh(real), lw.Quantization(*tanh), slack=0.01)


def test_prelu(run, rng):
    x, slope = random_array(rng, (3, 5, 19), "float32"), random_array(rng, 19, "float32")
    assert_same(run(lw.prelu, x, slope), np.where(x > 0, x, x * slope))
    a, b = pairs(rng, "int16")
    assert_same(run(lw.prelu, a, b), saturate(np.where(a > 0, a, exact(a) * exact(b)), "int16"))


def test_integers_stay_where_the_kind_allows():
    x = np.int8([-100, 3, 100])
    assert_same(lw.activation(x, "bounded_relu"), np.int8([0, 3, 6]))
    assert_same(lw.activation(x, "square"), np.int8([127, 9, 127]))


def test_refusals(rng):
    x = np.float32([1])
    with pytest.raises(lw.ValidationError, match="`kind` is 'mish'"):
        lw.activation(x, "mish")
    with pytest.raises(lw.ValidationError, match="no such parameter"):
        lw.activation(x, "relu", a=6)
    with pytest.raises(lw.ValidationError, match="`slope`"):
        lw.leaky_relu(x, "steep")
    with pytest.raises(lw.ValidationError, match="`quantization` is None"):
        lw.gelu(random_tensor(rng, 3))


@each_type(["float32", "float64"], opencl=["float32"])
def test_sigmoid_over_its_whole_range(run, dtype):
    info = np.finfo(dtype)
    x = np.linspace(-1.2 * math.log(info.max), 50, 20_001).astype(dtype)
    x[0], x[-1] = info.min, info.max
    tail = np.exp(-abs(x.astype(np.longdouble)))
    want = (np.where(x < 0, tail, 1) / (1 + tail)).astype("float64")
    assert_within(run(lw.sigmoid, x), want, 2 * info.eps * want + info.smallest_normal)
