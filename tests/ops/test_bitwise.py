"""Bitwise and logical operators, which are NumPy's in every case."""

import numpy as np
import pytest
from support import INTEGERS, assert_same, dequantize
from support.operands import pairs, random_tensor
from support.selection import each_type

import lanewise as lw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@each_type(["bool", "int8", "uint8", "int32", "uint64"], opencl=["bool", "int8"])
def test_bits(run, rng, dtype):
    a, b = pairs(rng, dtype)
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        assert_same(run(getattr(lw, name), a, b), getattr(np, name)(a, b))
    assert_same(run(lw.bitwise_not, a), ~a)


@each_type(["bool", *INTEGERS], opencl=["uint64"], cross_section=["int8"])
def test_shifts_by_any_count(run, rng, dtype):
    a, b = pairs(rng, dtype)
    b[-600:] = rng.integers(0, 8 * b.itemsize + 2, 600)
    assert_same(run(lw.bitwise_left_shift, a, b), a << b)
    assert_same(run(lw.bitwise_right_shift, a, b), a >> b)


@each_type(["bool", "uint8", "int64", "float16", "float32"], opencl=["float32"])
def test_logic(run, rng, dtype):
    a, b = pairs(rng, dtype, "uint8")
    assert_same(run(lw.logical_and, a, b), np.logical_and(a, b))
    assert_same(run(lw.logical_or, a, b), np.logical_or(a, b))
    assert_same(run(lw.logical_not, a), np.logical_not(a))


def test_a_zero_point_is_false(rng):
    x = random_tensor(rng, 2000)
    assert_same(lw.logical_and(x, 1000).numpy(), dequantize(x) != 0)


def test_python_operators(rng):
    def formula(a, b):
        return (~a & 15 | b >> 2) ^ (1 << (b & 3)) ^ ((a < b) | ~(a == 3))

    a, b = pairs(rng, "uint8", "int8")
    assert_same(lw.compile(formula)(a, b), formula(a, b))


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (np.float32([1]), "`b` has type float32"),
        (0.5, "`b` has type float64"),
        (np.uint64([1]), "no integer type in common"),
        (lw.Tensor(np.int8([1]), lw.Quantization(1)), "`b` is quantized"),
    ],
)
def test_refusals(b, message):
    with pytest.raises(lw.ValidationError, match=message):
        lw.bitwise_and(np.int8([1]), b)
