"""Sums, products, quotients and powers, against Python's integers and NumPy's floats."""

import math
from fractions import Fraction

import numpy as np
import pytest
from references.elementwise import EXACT, integer_power
from support import (
    FLOATS,
    INTEGERS,
    assert_quantized,
    assert_same,
    dequantize,
    exact,
    random_array,
    random_shape,
    saturate,
    variants,
    wrap,
)
from support.operands import pairs, random_tensor, samples, ulps
from support.selection import each_type

import lanewise as lw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LIKE_NUMPY = ["add", "subtract", "multiply", "divide", "floor_divide", "remainder"]


@pytest.mark.parametrize("name", EXACT)
@each_type(INTEGERS, opencl=["int8", "int64"])
def test_integers_saturate_or_wrap(run, rng, name, dtype):
    a, b = pairs(rng, dtype)
    want = EXACT[name](exact(a), exact(b))
    assert_same(run(getattr(lw, name), a, b), saturate(want, dtype))
    assert_same(run(getattr(lw, name), a, b, overflow="wrap"), wrap(want, dtype))


@each_type(INTEGERS, opencl=["int16", "uint32"])
def test_integer_remainder_and_absdiff(run, rng, dtype):
    a, b = pairs(rng, dtype)
    assert_same(run(lw.remainder, a, b), np.remainder(a, b))
    assert_same(run(lw.absdiff, a, b), saturate(abs(exact(a) - exact(b)), dtype))


@each_type(["int16", "uint16", "int32", "uint32"])
def test_quotients_beside_whole_numbers(run, rng, dtype):
    a, b = (rng.permutation(samples(rng, dtype, 200_000)) for _ in range(2))
    a = a // b * b + rng.integers(-1, 2, len(a)).astype(dtype)
    assert_same(run(lw.floor_divide, a, b, overflow="wrap"), a // b)


@each_type(["int32", "int64"], cross_section=["int32"])
def test_integer_division_never_traps(run, dtype):
    info = np.iinfo(dtype)
    a, b = (np.tile(np.array(x, dtype), 7) for x in ([7, info.min, -7], [0, -1, 2]))
    assert run(lw.floor_divide, a, b).tolist() == [0, info.max, -4] * 7


@pytest.mark.parametrize("name", LIKE_NUMPY)
@each_type(["float16", "float32", "float64"], opencl=["float32"])
def test_floats_match_numpy_bit_for_bit(run, rng, name, dtype):
    a, b = pairs(rng, dtype)
    assert_same(run(getattr(lw, name), a, b), getattr(np, name)(a, b))


@pytest.mark.parametrize("name", ["maximum", "minimum"])
@each_type(["bool", "int8", "uint64", *FLOATS], opencl=["float32"])
def test_extremes_keep_nan(run, rng, name, dtype):
    a, b = pairs(rng, dtype)
    got, want = run(getattr(lw, name), a, b), getattr(np, name)(a, b)
    assert got.dtype == want.dtype
    np.testing.assert_array_equal(exact(got), exact(want))


@pytest.mark.parametrize(
    "name", ["add", "multiply", "divide", "floor_divide", "remainder", "power"]
)
def test_promotion_and_bools_are_numpys(name):
    ours, theirs = getattr(lw, name), getattr(np, name)
    types = ["bool", "int8", "uint8", "int32", "uint64", "float16", "float32"]
    for first in types:
        a, info = np.ones(3, first), lw.TensorInfo((3,), first)
        for second in types:
            got = ours.validate(info, lw.TensorInfo((3,), second))
            assert got.dtype == theirs(a, a.astype(second)).dtype, (first, second)
        for number in (True, 2, 2.0):
            assert ours.validate(info, number).dtype == theirs(a, number).dtype, (first, number)
    a, b = np.array([False, False, True, True]), np.array([False, True, False, True])
    assert_same(ours(a, b), theirs(a, b))


def test_both_sides_broadcast(run):
    got = run(lw.subtract, np.int32([[10], [20]]), np.int32([[1, 2, 3]]))
    assert got.tolist() == [[9, 8, 7], [19, 18, 17]]


def test_any_shape_and_layout(rng):
    for _ in range(8):
        shape = random_shape(rng, rng.integers(1, 5))
        a, b = (
            random_array(rng, tuple(np.where(rng.random(len(shape)) < 0.3, 1, shape)), "int16")
            for _ in range(2)
        )
        for view in variants(a):
            assert_same(lw.multiply(view, b, dtype="int32"), a.astype("int32") * b)


@pytest.mark.parametrize("rounding", ["nearest", "toward_zero"])
@each_type(["int8", "uint8", "int16", "uint16", "int32", "uint32"], opencl=["int16"])
def test_scaled_product(run, rng, rounding, dtype):
    a, b = pairs(rng, dtype)
    whole = round if rounding == "nearest" else math.trunc
    for divisor in [2, 2**7, 2**15] + [255] * (a.itemsize <= 2):
        want = [whole(Fraction(product, divisor)) for product in exact(a) * exact(b)]
        options = {"scale": 1 / divisor, "rounding": rounding}
        assert_same(run(lw.multiply, a, b, **options), saturate(want, dtype))
        assert_same(run(lw.multiply, a, b, overflow="wrap", **options), wrap(want, dtype))


def test_other_scales():
    x = np.int16([3, -5, 9000])
    assert lw.multiply(x, x, scale=-1.5).tolist() == [-14, -38, -32768]
    assert lw.multiply(x, x, scale=4).tolist() == [36, 100, 32767]
    assert lw.multiply(x, 2, scale=0.25, dtype="float32").tolist() == [1.5, -2.5, 4500]
    assert lw.multiply(np.float16([200]), 1000, scale=1e-5).tolist() == [2]


@each_type(INTEGERS, opencl=["int16"])
def test_integer_power(run, rng, dtype):
    a, b = pairs(rng, dtype)
    for overflow, narrow in ("saturate", saturate), ("wrap", wrap):
        want = [integer_power(p, q, overflow) for p, q in zip(exact(a), exact(b))]
        assert_same(run(lw.power, a, b, overflow=overflow), narrow(want, dtype))
    assert_same(run(lw.power, a, 3), saturate(exact(a) ** 3, dtype))


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 0.5, -1, 2.5])
def test_float_to_the_power_of_a_number(rng, exponent):
    x = samples(rng, "float32")
    assert ulps(lw.power(x, exponent), x.astype("float64") ** exponent).max() <= 2


def test_complex_multiply(run, rng):
    a, b = random_array(rng, (5, 37, 2), "float32"), random_array(rng, (37, 2), "float32")
    want = exact(a).view(complex) * exact(b).view(complex)
    np.testing.assert_allclose(run(lw.complex_multiply, a, b), want.view(float), atol=1e-6)
    assert_same(lw.complex_multiply(np.float16([1, 2]), np.float16([3, 4])), np.float16([-5, 10]))


def test_add_mul_add(run, rng):
    shapes = (4, 19), (4, 19), (19,), (19,)
    a, b, m, c = (random_array(rng, shape, "float32") for shape in shapes)
    assert_same(run(lw.add_mul_add, a, b, m, c), (a + b) * m + c)
    p, q, output = (
        random_tensor(rng, (4, 19)),
        random_tensor(rng, (4, 19)),
        lw.Quantization(0.2, 99),
    )
    got = run(lw.add_mul_add, p, q, m, c, quantization=output)
    assert_quantized(got, (dequantize(p) + dequantize(q)) * m + c, output)
    assert lw.add_mul_add(np.int8([1, 100]), 2, 3, -4).tolist() == [5, 123]


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "maximum", "minimum"])
def test_quantized(run, rng, name):
    a = random_tensor(rng, (3, 41), "uint8", [0.01, 0.02, 0.03], [5, 100, 200], axis=0)
    b, output = random_tensor(rng, 41, "int8"), lw.Quantization(0.07, 120)
    want = getattr(np, name)(dequantize(a), dequantize(b))
    assert_quantized(run(getattr(lw, name), a, b, quantization=output), want, output)


def test_extremes_keep_a_shared_quantization(rng):
    a, b = random_tensor(rng, 70), random_tensor(rng, 70)
    assert_quantized(lw.maximum(a, b), np.maximum(dequantize(a), dequantize(b)), a.quantization)
    assert_quantized(lw.minimum(3.33, a), np.minimum(dequantize(a), 3.33), a.quantization)
    c = random_tensor(rng, (2, 3), "int8", [0.1, 0.2, 0.3], 0, axis=1)
    assert_quantized(lw.maximum(c, 1.0), np.maximum(dequantize(c), 1), c.quantization)
    with pytest.raises(lw.ValidationError, match="`quantization` is None"):
        lw.maximum(a, random_tensor(rng, 70, scale=1))


def test_python_operators(run, rng):
    def formula(a, b):
        return (2 * a - b) / (abs(b) + 1) + (-a) ** 2 // 3 + 7 % b

    a, b = random_array(rng, 67, "float32"), random_array(rng, 67, "float32")
    assert_same(run(lw.compile(formula), a, b), formula(a, b))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: lw.multiply(x, 300), "`b` is 300"),
        (lambda x: lw.multiply(x, x, rounding="up"), "`rounding`"),
        (lambda x: lw.multiply(x, x, scale="half"), "`scale`"),
        (lambda x: lw.divide(x, x, dtype="int32"), "a float type"),
        (lambda x: lw.power(x, -1), "`b` is -1"),
        (lambda x: lw.subtract(x > 0, x > 0), "has type bool"),
        (lambda x: lw.maximum(x, x[:2]), "broadcasts"),
        (lambda x: lw.complex_multiply(x / 2, x / 2), "a last axis of 2"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(lw.ValidationError, match=message):
        call(np.int8([1, 2, 3]))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32"])
def test_floor_divide_by_a_number(run, rng, dtype):
    info = np.iinfo(dtype)
    x = np.concatenate([np.arange(-256, 256), info.max - np.arange(600), info.min + np.arange(600)])
    large = [2**30, 2**30 + 1, info.max, *rng.integers(2, 2**31, 20).tolist()]
    for divisor in [*range(1, 128), *(large if dtype == "int32" else range(128, info.max + 1))]:
        last = info.max // divisor * divisor
        values = np.append(x, [last, last - 1, -last, -last - 1]).astype(dtype)
        assert_same(run(lw.floor_divide, values, divisor), values // divisor)
