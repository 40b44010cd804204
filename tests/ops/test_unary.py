"""Operators on one array. The accuracy of the elementary functions has its own tests."""

import numpy as np
import pytest
from references.elementwise import ELEMENTARY
from support import (
    FLOATS,
    INTEGERS,
    assert_quantized,
    assert_same,
    dequantize,
    exact,
    saturate,
    wrap,
)
from support.operands import random_tensor, samples, ulps
from support.selection import each_type

import lanewise as lw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@each_type(INTEGERS, opencl=["int8"])
def test_integer_signs(run, rng, dtype):
    x = samples(rng, dtype)
    for function, want in (lw.negative, -exact(x)), (lw.abs, abs(exact(x))):
        assert_same(run(function, x), saturate(want, dtype))
        assert_same(run(function, x, overflow="wrap"), wrap(want, dtype))


@pytest.mark.parametrize("name", ["negative", "abs", "round", "floor", "ceil", "sqrt"])
@each_type(FLOATS, opencl=["float32"])
def test_exact_on_floats(run, rng, name, dtype):
    x = samples(rng, dtype)
    assert_same(run(getattr(lw, name), x), getattr(np, name)(exact(x)).astype(dtype))


@pytest.mark.parametrize("name", ["abs", "round", "floor", "ceil"])
def test_whole_numbers_keep_their_type(name):
    for x in np.array([False, True]), np.uint64([2**64 - 1]):
        assert_same(getattr(lw, name)(x), x)


@pytest.mark.parametrize("name", ELEMENTARY)
def test_elementary_functions_of_each_type(rng, name):
    function, reference = getattr(lw, name), ELEMENTARY[name]
    for dtype in ("float16", "bfloat16", "int16"):
        x = samples(rng, dtype)
        assert ulps(function(x), reference(x.astype("float64"))).max() <= (
            4 if dtype == "int16" else 0.51
        )
    for dtype in ("bool", *INTEGERS):
        assert (
            function.validate(lw.TensorInfo((1,), dtype)).dtype == np.exp(np.ones(1, dtype)).dtype
        )


def test_quantized(run, rng):
    x, output = random_tensor(rng, 300, "int8", 0.02, -3), lw.Quantization(0.05, -100)
    assert_quantized(run(lw.exp, x, quantization=output), np.exp(dequantize(x)), output)
    assert_quantized(run(lw.tanh, x), np.tanh(dequantize(x)), lw.Quantization(1 / 128, 0))
    np.testing.assert_allclose(run(lw.abs, x, dtype="float32"), abs(dequantize(x)), rtol=1e-6)


def test_refusals():
    with pytest.raises(lw.ValidationError, match="has type bool"):
        lw.negative(np.array([True]))
    with pytest.raises(lw.ValidationError, match="a float type"):
        lw.exp(np.int8([1]), dtype="int32")
