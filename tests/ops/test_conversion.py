"""Casts, quantization and the output stage of integer kernels."""

import numpy as np
import pytest
from references.elementwise import fixed_point
from support import (
    ALL_TYPES,
    INTEGERS,
    assert_quantized,
    assert_same,
    dequantize,
    exact,
    is_float,
    random_array,
    saturate,
    wrap,
)
from support.operands import random_tensor, samples
from support.selection import each_type

import lanewise as lw
from lanewise.ops.elementwise.requantization import split_multiplier

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@each_type(ALL_TYPES, opencl=["float32"])
def test_cast_to_every_type(run, rng, dtype):
    x = samples(rng, dtype)
    whole = exact(x)
    if is_float(dtype):
        whole = [int(v) for v in np.nan_to_num(whole)]
    for wanted in ALL_TYPES:
        want = saturate(whole, wanted) if wanted in INTEGERS else x.astype(wanted)
        assert_same(run(lw.cast, x, wanted), want)


def test_only_integers_wrap(run, rng):
    x = samples(rng, "int32")
    for wanted in ("uint8", "int16", "uint64"):
        assert_same(run(lw.cast, x, wanted, overflow="wrap"), wrap(exact(x), wanted))
    assert lw.cast(np.float32([300, -1]), "uint8", overflow="wrap").tolist() == [255, 0]


@pytest.mark.parametrize("wanted", ["uint8", "int8", "uint32", "int32"])
@each_type(["int16", "uint16"], opencl=["int16"])
def test_depth_convert(run, rng, dtype, wanted):
    x, widens = samples(rng, dtype), np.dtype(wanted).itemsize > 2
    for shift in (3, 15, 16, 31) if widens else (3, 15):
        want = exact(x) << shift if widens else exact(x) >> shift
        assert_same(run(lw.depth_convert, x, wanted, shift), saturate(want, wanted))
    assert_same(run(lw.depth_convert, x, wanted, shift, overflow="wrap"), wrap(want, wanted))


@pytest.mark.cross_section
def test_quantize_rounds_halves_to_even_in_every_lane(run):
    x = np.tile(np.float32([0.5, 1.5, 2.5, -0.5, 3e9]), 27)
    assert (
        run(lw.quantize, x, lw.Quantization(1, 1), "int8").numpy().tolist()
        == [1, 3, 3, 1, 127] * 27
    )


@each_type(["uint8", "int8", "uint16", "int16", "int32"], opencl=["uint16"])
def test_quantize_divides(run, dtype):
    scale = np.float32(0.037)
    x = np.append((np.arange(-300, 300) + 0.5) * scale, [1e30, -1e30]).astype("float32")
    want = saturate([int(steps) + 3 for steps in np.rint(x / scale)], dtype)
    assert_same(run(lw.quantize, x, lw.Quantization(scale, 3), dtype).numpy(), want)


@pytest.mark.parametrize("dtype", ["int8", "int32"])
def test_quantize_takes_nan_to_the_lowest_value(run, dtype):
    got = run(lw.quantize, np.float32([np.nan, 2]), lw.Quantization(1, 3), dtype)
    assert got.numpy().tolist() == [np.iinfo(dtype).min, 5]


@pytest.mark.parametrize("axis", [0, 2])
def test_per_channel(run, rng, axis):
    x = random_array(rng, (3, 21, 3), "float32")
    quantization = lw.Quantization([0.01, 0.1, 0.02], [0, 128, 200], axis)
    q = run(lw.quantize, x, quantization)
    assert_quantized(q, exact(x), quantization)
    np.testing.assert_allclose(run(lw.dequantize, q), dequantize(q), rtol=2e-7)


def test_quantize_requantizes(rng):
    x, output = random_tensor(rng, 500, "int8"), lw.Quantization(0.03, -9)
    got = lw.quantize(x, output)
    assert got.dtype == "int8"
    assert_quantized(got, dequantize(x), output)
    assert lw.dequantize(x, "float16").dtype == "float16"


@pytest.mark.cross_section
def test_fixed_point_rule(run, rng):
    x, shifts = samples(rng, "int32")[:, None], np.arange(-31, 32)
    multipliers = rng.integers(2**30, 2**31, len(shifts))
    multipliers[::3], multipliers[1::9] = 2**30, 2**31 - 1  # Ties, and the largest.
    want = np.frompyfunc(fixed_point, 3, 1)(exact(x), exact(multipliers), exact(shifts)) - 7
    got = run(lw.requantize, x, multiplier=multipliers, shift=shifts, offset=-7, dtype="int32")
    assert_same(got, saturate(want, "int32"))


def test_integer_and_float_rules(run, rng):
    x, bias = samples(rng, "int32")[:, None], rng.integers(-999, 999, 5, "int32")
    v = saturate(exact(x) + exact(bias), "int32")
    options = {"offset": 11, "min": -100, "max": 120, "dtype": "int8"}
    got = run(lw.requantize, x, bias, rule="integer", multiplier=9, shift=7, **options)
    assert_same(got, np.clip((exact(v) + 11) * 9 >> 7, -100, 120).astype("int8"))
    got = run(lw.requantize, x, bias, rule="float", multiplier=0.125, **options)
    assert_same(got, np.clip(np.rint(v / 8) + 11, -100, 120).astype("int8"))


def test_split_multiplier(rng):
    for real in 2 ** rng.uniform(-31, 29, 200):
        multiplier, shift = split_multiplier(real)
        assert 2**30 <= multiplier < 2**31
        assert abs(multiplier - real * 2.0 ** (31 + shift)) <= 0.5
    assert split_multiplier(1 - 2**-40) == (2**30, -1)
    assert split_multiplier(0) == split_multiplier(1e-30) == (0, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: lw.depth_convert(x, "float32", 1), "`shift` is 1"),
        (lambda x: lw.depth_convert(x, "uint8", 32), "at most 31"),
        (lambda x: lw.quantize(x, None), "`quantization` is None"),
        (lambda x: lw.quantize(x, lw.Quantization(1, -1)), "zero point -1"),
        (lambda x: lw.dequantize(x), "not quantized"),
        (lambda x: lw.requantize(x / 2, multiplier=1), "`x` has type float64"),
        (lambda x: lw.requantize(x, multiplier=0.5, shift=1), "`shift`"),
        (lambda x: lw.requantize(x, multiplier=1, shift=32), "`shift` is 32"),
        (lambda x: lw.requantize(x, multiplier=1, min=9, max=8), "`min` is 9"),
        (lambda x: lw.requantize(x, multiplier=1, dtype="float32"), "`dtype`"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(lw.ValidationError, match=message):
        call(np.int32([1, 2, 3]))
