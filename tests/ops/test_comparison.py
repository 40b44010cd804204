"""Comparisons, and the operators that select by them."""

import operator

import numpy as np
import pytest
from support import assert_quantized, assert_same, dequantize, exact, random_array
from support.operands import pairs, random_tensor, samples
from support.selection import each_type

import lanewise as lw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


@pytest.mark.parametrize("name", COMPARISONS)
@each_type(["bool", "int8", "uint32", "bfloat16", "float32", "float64"], opencl=["float32"])
def test_one_type(run, rng, name, dtype):
    a, b = pairs(rng, dtype)
    assert_same(run(getattr(lw, name), a, b), COMPARISONS[name](exact(a), exact(b)))


@pytest.mark.parametrize("name", COMPARISONS)
def test_signed_against_uint64_is_exact(run, rng, name):
    a, b = pairs(rng, "int64", "uint64")
    a[:3], b[:3] = [2**63 - 1, 2**53 + 1, -1], [2**63, 2**53, 2**64 - 1]
    for p, q in (a, b), (b, a):
        assert_same(run(getattr(lw, name), p, q), COMPARISONS[name](exact(p), exact(q)))


@pytest.mark.parametrize("name", COMPARISONS)
def test_python_numbers_of_any_size(name):
    x, compare, holds = np.uint8([[0, 1, 255]]), getattr(lw, name), COMPARISONS[name]
    for number in (-(2**70), -1, 0, 255, 256, 2**70, 0.5, float("nan")):
        assert_same(compare(x, number), holds(exact(x), number))
        assert_same(compare(number, x), holds(number, exact(x)))
    assert compare(2**70, 2**71) == holds(2**70, 2**71)


@pytest.mark.cross_section
def test_quantized_values_are_compared_as_real(run, rng):
    a, b = random_tensor(rng, (5, 33), "uint8", 0.5, 100), random_tensor(rng, 33, "int8", 0.25, 0)
    assert_same(run(lw.less_equal, a, b), dequantize(a) <= dequantize(b))
    assert_same(lw.greater(a, -3).numpy(), dequantize(a) > -3)


@each_type(["bool", "uint8", "int64", "float16", "float32"], opencl=["float32"])
def test_where(run, rng, dtype):
    condition, a, b = random_array(rng, (5, 1), "bool"), *pairs(rng, dtype)
    assert_same(run(lw.where, condition, a, b), np.where(condition, a, b))


def test_where_promotes_its_choices_alone():
    condition = np.float64([0, np.nan, -2, -0.0])
    for a, b in (np.int8([1]), 2), (1, 0), (0.5, np.float32([3])), (np.uint8([1]), np.int8([-1])):
        assert_same(lw.where(condition, a, b), np.where(condition, a, b))
    with pytest.raises(lw.ValidationError, match="the shape of `condition`"):
        lw.where(condition, np.ones(3), 0)


def test_where_keeps_quantization(rng):
    condition, a = random_array(rng, 50, "bool"), random_tensor(rng, 50)
    want = np.where(condition, dequantize(a), 0)
    assert_quantized(lw.where(condition, a, 0), want, a.quantization)


@each_type(["int16", "uint64", "float32"], opencl=["float32"])
def test_clip(run, rng, dtype):
    x = samples(rng, dtype)
    low, high = rng.permutation(x), rng.permutation(x)
    np.testing.assert_array_equal(run(lw.clip, x, low, high), np.clip(x, low, high), strict=True)
    for bounds in (1, 6), (None, 2), (2, None), (5, 3):
        np.testing.assert_array_equal(run(lw.clip, x, *bounds), np.clip(x, *bounds), strict=True)


def test_unusual_bounds(rng):
    x = np.uint8([0, 9, 255])
    assert_same(lw.clip(x, -5, 1000), x)
    assert_same(lw.clip(x), x)
    assert_same(lw.clip(x, 0.5, 10), np.float64([0.5, 9, 10]))
    assert np.isnan(lw.clip(x, np.nan, 10)).all()
    q = random_tensor(rng, 99)
    assert_quantized(lw.clip(q, -1, 6), np.clip(dequantize(q), -1, 6), q.quantization)
    with pytest.raises(lw.ValidationError, match="`min` is 1000"):
        lw.clip(x, 1000)
