import math

import numpy as np
import pytest
from references.reductions import ORDERING, ordered, widest
from support import (
    ALL_TYPES,
    EDGES,
    FLOATS,
    INTEGERS,
    assert_quantized,
    assert_same,
    assert_within,
    broadcast,
    dequantize,
    epsilon,
    exact,
    random_array,
    random_quantization,
    random_quantized,
    random_shape,
    saturate,
    views_on,
    wrap,
)

import lanewise as lw

EVERY = ["sum", "sum_squares", "prod", "mean", *ORDERING]


def geometries(device):
    """Shapes and axes: along and across vectors, in one stage and in two.

    On OpenCL the length of a short reduction is compiled in, so it gets only long ones.
    """
    if device != "cpu":
        return [((3, 1025), 1), ((2, 40_001), 1)]
    along = [((3, n), 1) for n in [*EDGES, 1025, 2049]]
    across = [((5, n), 0) for n in EDGES[1:]] + [((n, 67), 0) for n in (2, 16, 17, 33, 257, 600)]
    return [*along, *across, ((140_001,), 0)]


def reference(name, x, axis, keepdims=False):
    """For int16 values small enough that every result is exact."""
    if name in ORDERING:
        return ordered(name, x, axis, keepdims)
    if name == "mean":
        return np.mean(x, axis, keepdims=keepdims)
    values, function = exact(x), np.prod if name == "prod" else np.sum
    values = np.asarray(values * values, object) if name == "sum_squares" else values
    return saturate(function(values, axis, keepdims=keepdims), "int64")


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_integer_sums_are_exact(run, device, rng, dtype):
    for shape, axis in geometries(device):
        x = random_array(rng, shape, dtype, extreme=True)
        total = exact(x).sum(axis)
        assert_same(run(lw.sum, x, axis), saturate(total, widest(dtype)))
        mean = run(lw.mean, x, axis)
        assert mean.dtype == np.float64
        np.testing.assert_allclose(mean, np.float64(total / shape[axis]), rtol=1e-15)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_sums_of_squares(run, device, rng, dtype):
    for shape, axis in geometries(device):
        x = random_array(rng, shape, dtype, extreme=True)
        for values in (x, x >> max(8 * x.itemsize - 24, 0)):
            want = saturate((exact(values) ** 2).sum(axis), widest(dtype))
            assert_same(run(lw.sum_squares, values, axis), want)


@pytest.mark.parametrize("dtype", INTEGERS[:3] + INTEGERS[4:7])
def test_long_runs_of_the_largest_values_overflow_no_partial_sum(dtype):
    for value in (np.iinfo(dtype).min, np.iinfo(dtype).max):
        for shape, axis in [((3_000_001,), 0), ((70_000, 3), 0)]:
            x, n = np.full(shape, value, dtype), shape[axis]
            assert np.all(lw.sum(x, axis) == value * n)
            assert np.all(lw.sum_squares(x, axis) == saturate(value**2 * n, widest(dtype)))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "uint64"])
def test_integer_products(run, device, rng, dtype):
    for shape, axis in geometries(device):
        x = rng.choice([1, -1] if dtype[0] == "i" else [1], shape).astype(dtype)
        factors = rng.random(shape) < rng.uniform(2, 20) / shape[axis]
        x[factors] = rng.integers(0, 100, factors.sum())
        assert_same(run(lw.prod, x, axis), saturate(exact(x).prod(axis), widest(dtype)))


def test_products_at_the_limit():
    x = np.int64([[2**62, 2], [2**62, -2], [2**62, -3], [2**63 - 1, 1], [-(2**63), -1], [2**62, 4]])
    assert_same(lw.prod(x, 1), saturate(exact(x).prod(1), "int64"))
    assert lw.prod(np.int64([2**62] * 99 + [0])) == 0
    assert lw.prod(np.uint64([2**63, 2])) == 2**64 - 1


@pytest.mark.parametrize("name", ["sum", "sum_squares", "prod"])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(("overflow", "narrow"), [("saturate", saturate), ("wrap", wrap)])
def test_overflow(rng, name, dtype, overflow, narrow):
    x = random_array(rng, (9, 37), dtype) | 1
    values = exact(x) ** (2 if name == "sum_squares" else 1)
    want = values.prod(1) if name == "prod" else values.sum(1)
    assert_same(getattr(lw, name)(x, 1, dtype=dtype, overflow=overflow), narrow(want, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["sum", "sum_squares", "mean"])
def test_float_sums(run, device, rng, name, dtype):
    work = "float64" if dtype == "float64" else "float32"
    for shape, axis in geometries(device):
        x = (random_array(rng, shape, "float64") / 4).astype(dtype)
        terms = exact(x) ** (2 if name == "sum_squares" else 1)
        count = shape[axis] if name == "mean" else 1
        want = np.apply_along_axis(math.fsum, axis, terms) / count
        got = run(getattr(lw, name), x, axis)
        assert got.dtype == dtype
        bound = 4 * epsilon(work) * np.abs(terms).sum(axis) / count + epsilon(dtype) * np.abs(want)
        assert_within(got, want, bound + (2.0**-25 if dtype == "float16" else 0))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_products(run, device, rng, dtype):
    work = "float64" if dtype == "float64" else "float32"
    for shape, axis in geometries(device):
        x = rng.choice([-1.0, 1.0], shape)
        factors = rng.random(shape) < 10 / shape[axis]
        x[factors] = rng.uniform(0.8, 1.25, factors.sum())
        x = x.astype(dtype)
        want, roundings = exact(x).prod(axis), factors.sum(axis)
        bound = (roundings * epsilon(work) + epsilon(dtype)) * np.abs(want)
        assert_within(run(lw.prod, x, axis), want, bound)


def test_sums_keep_their_precision(run):
    assert_same(run(lw.mean, np.full(4096, 32, "float16")), np.float16(32))
    for shape in [(5_000_000,), (1_000_000, 2)]:
        got = run(lw.sum, np.full(shape, 0.1, "float32"), 0)
        np.testing.assert_allclose(got, float(np.float32(0.1)) * shape[0], rtol=4e-7)


@pytest.mark.parametrize("name", ["sum", "sum_squares", "mean", "prod"])
def test_infinities_and_nan(run, name):
    x = np.ones((4, 1100), "float32")
    x[0, 0], x[1, -1], x[2, [5, 700]], x[3, 64] = np.inf, -np.inf, [np.inf, -np.inf], np.nan
    with np.errstate(invalid="ignore"):
        want = np.sum(x * x, 1) if name == "sum_squares" else getattr(np, name)(x, 1)
    assert_same(run(getattr(lw, name), x, 1), want)


@pytest.mark.parametrize("dtype", ALL_TYPES)
@pytest.mark.parametrize("name", ["min", "argmax"])
def test_extremes_of_every_type(run, device, rng, name, dtype):
    for shape, axis in geometries(device):
        for extreme in (False, True):
            x = random_array(rng, shape, dtype, extreme=extreme)
            got, want = run(getattr(lw, name), x, axis), ordered(name, x, axis)
            assert_same(*(np.where(y == 0, np.zeros_like(y), y) for y in (got, want)))  # -0 is 0.


@pytest.mark.parametrize("name", ORDERING)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_the_winner_in_every_position_with_a_tie_after_it(run, device, name, dtype):
    for n in [*EDGES, 1100] if device == "cpu" else [1100]:
        winners = [0 if "min" in name else 9, *([np.nan] if dtype == "float32" else [])]
        for winner in winners:
            x = np.where(np.eye(n) + np.eye(n, k=1) + np.eye(n, k=70), winner, 5).astype(dtype)
            want = np.arange(n) if "arg" in name else np.full(n, winner, dtype)
            assert_same(run(getattr(lw, name), x, 1), want)
            assert_same(run(getattr(lw, name), x.T.copy(), 0), want)


@pytest.mark.cross_section
def test_reported_ties_and_nan(run):
    x = np.zeros(19, "float32")
    x[[7, 8, 18]] = 5
    assert run(lw.argmax, x) == 7
    assert run(lw.argmax, np.float32([-0.0, 0.0])) == 0
    assert run(lw.argmax, np.float32([1, np.nan, 9])) == 1
    assert np.isnan(run(lw.max, np.float32([1, np.nan, 9])))


@pytest.mark.parametrize("name", ["argmin", "argmax"])
def test_an_array_of_the_neutral_value_gives_the_first_position(run, device, name):
    for shape, axis in geometries(device):
        x = np.full(shape, np.inf if name == "argmin" else -np.inf, "float32")
        assert not run(getattr(lw, name), x, axis).any()


def test_positions_beyond_32_bits():
    x = np.zeros(2**31 + 5, "uint8")  # Untouched pages take no memory.
    x[-1] = 1
    assert lw.argmax(x) == 2147483652


@pytest.mark.parametrize("name", EVERY)
def test_random_axes(run, device, rng, name):
    for _ in range(40 if device == "cpu" else 3):
        shape = random_shape(rng, rng.integers(1, 6), 6)
        x, keepdims = rng.integers(-3, 4, shape, "int16"), bool(rng.integers(2))
        chosen = rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)]
        axis = tuple(int(a) - len(shape) * int(rng.integers(2)) for a in chosen)
        got = run(getattr(lw, name), x, axis, keepdims=keepdims)
        assert_same(got, reference(name, x, axis, keepdims))


@pytest.mark.parametrize("name", ["sum", "argmax"])
def test_layouts(device, rng, name):
    x = rng.integers(-9, 9, (5, 33, 70), "int16")
    for axis in [None, 0, 1, 2, (0, 2)] if device == "cpu" else [None, 1]:
        for view in views_on(device, x):
            assert_same(getattr(lw, name)(view, axis).numpy(), reference(name, x, axis))
        for repeated in (broadcast(x, 0), broadcast(x, 2)):
            assert_same(getattr(lw, name)(repeated, axis), reference(name, repeated, axis))


@pytest.mark.parametrize("name", EVERY)
def test_nothing_to_reduce(name):
    operator, x = getattr(lw, name), np.int16([[3, -2], [0, 7]])
    assert_same(operator(np.array(-3, "int16")), reference(name, np.array(-3, "int16"), None))
    assert_same(operator(x, ()), reference(name, x[..., None], -1))
    assert operator(np.zeros((0, 3), "int16"), 1).shape == (0,)


@pytest.mark.parametrize("name", EVERY)
def test_empty_axes(run, name):
    x = np.zeros((3, 0), "float32")
    if name in ORDERING:
        with pytest.raises(lw.ValidationError, match=r"`x` has shape \(3, 0\)"):
            run(getattr(lw, name), x, 1)
    else:
        value = {"prod": 1, "mean": np.nan}.get(name, 0)
        assert_same(run(getattr(lw, name), x, 1), np.full(3, value, "float32"))


def test_integer_means_round_halves_to_even(run):
    x = np.int32([[1, 2], [2, 3], [-1, -2], [-2, -3], [-4, 1], [2**31 - 1, 2**31 - 1]])
    assert_same(run(lw.mean, x, 1, dtype="int32"), np.int32([2, 2, -2, -2, -2, 2**31 - 1]))
    got = run(lw.mean, x, 1, dtype="int32", rounding="toward_zero")
    assert_same(got, np.int32([1, 2, -1, -2, -1, 2**31 - 1]))


def test_result_types(run):
    assert_same(run(lw.sum, np.float16([60000] * 3), dtype="float32"), np.float32(180000))
    assert_same(run(lw.sum, np.float32([2**24, 1, 1]), dtype="float64"), np.float64(2**24 + 2))
    assert_same(run(lw.sum, np.int8([-100, 1, 1]), dtype="uint8"), np.uint8(0))
    assert_same(run(lw.argmax, np.int8([1, 3, 2]), dtype="uint8"), np.uint8(1))
    with pytest.raises(lw.ValidationError, match="holds 256"):
        run(lw.argmax, np.zeros(257), dtype="uint8")


@pytest.mark.parametrize("channels", [None, 0, 1])
@pytest.mark.parametrize("name", ["sum", "sum_squares", "prod", "mean"])
def test_quantized_arithmetic(run, rng, name, channels):
    x = random_quantized(rng, (41, 3), "int8", channels)
    real, quantization = dequantize(x), lw.Quantization(0.25, -7)
    want = (real * real).sum(1) if name == "sum_squares" else getattr(real, name)(1)
    assert_quantized(run(getattr(lw, name), x, 1, quantization=quantization), want, quantization)
    np.testing.assert_allclose(getattr(lw, name)(x, 1, dtype="float32"), want, 1e-6, 4e-6)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("channels", [None, 1])
@pytest.mark.parametrize("name", ["mean", "min", "max"])
def test_quantization_is_kept(run, rng, name, channels, keepdims):
    x = random_quantized(rng, (7, 35), "uint8", channels)
    kept = x.quantization if channels is None or keepdims else x.quantization.along(0)
    got = run(getattr(lw, name), x, 0, keepdims=keepdims)
    assert_quantized(got, getattr(dequantize(x), name)(0, keepdims=keepdims), kept, slack=1e-9)


def test_reducing_the_quantized_axis(run, rng):
    x = lw.Tensor(random_array(rng, (9, 20), "uint8"), random_quantization(rng, "uint8", 20, 1))
    assert_same(run(lw.argmax, x, 1), dequantize(x).argmax(1))
    for operator, culprit in [(lw.max, "axis"), (lw.mean, "quantization")]:
        with pytest.raises(lw.ValidationError, match=f"`{culprit}`"):
            run(operator, x, 1)


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_squares_of_words_saturate_only_past_the_top(run, rng, dtype):
    for count in 1, 2, 3, 4, 5, 70, 9000:
        x = rng.integers(0, 9, (3, 9000)).astype(dtype)
        x[:, rng.choice(9000, count, replace=False)] = np.iinfo(dtype).max
        x[1:] //= np.array([[2], [50]], dtype)
        for axis, rows in (1, x), (0, x.T.copy()):
            got = run(lw.sum_squares, rows, axis=axis)
            top = np.iinfo(got.dtype).max
            assert got.tolist() == [min(sum(v * v for v in row), top) for row in x.tolist()]
