"""softmax and log_softmax."""

import numpy as np
import pytest
from references import networks
from references.networks import log_softmax
from support import (
    EDGES,
    FLOATS,
    assert_quantized,
    assert_same,
    assert_within,
    crossing,
    dequantize,
    epsilon,
    exact,
    random_array,
    random_quantized,
    views_on,
)

import lanewise as lw


@pytest.mark.parametrize("dtype", crossing(FLOATS, "float32"))
def test_softmax(run, device, rng, dtype):
    work = "float64" if dtype == "float64" else "float32"
    for n in [*EDGES, 1000, 50_001] if device == "cpu" else [1025, 50_001]:
        x = random_array(rng, (3, n), dtype)
        got, want = run(lw.softmax, x), networks.softmax(exact(x))
        assert got.dtype == dtype
        relative = 10 * epsilon(work) + epsilon(dtype)
        assert_within(got, want, relative * want + (2.0**-25 if dtype == "float16" else 0))


@pytest.mark.parametrize(("axis", "beta"), [(0, 1), (1, 0.5), (2, -2), (-1, 0)])
def test_softmax_axes_and_beta(run, rng, axis, beta):
    x = random_array(rng, (4, 6, 35), "float32")
    got = run(lw.softmax, x, axis, beta=beta)
    np.testing.assert_allclose(got, networks.softmax(beta * exact(x), axis), rtol=2e-6)


@pytest.mark.parametrize(
    ("row", "want"),
    [
        ([0, -np.inf, 0], [0.5, 0, 0.5]),
        ([1000, 1000], [0.5, 0.5]),
        ([-200, -200], [0.5, 0.5]),
        ([3e38, -3e38], [1, 0]),
        ([1, np.nan, 2], [np.nan] * 3),
        ([-np.inf, -np.inf], [np.nan] * 2),
    ],
    ids=str,
)
def test_softmax_range(run, row, want):
    assert_same(run(lw.softmax, np.float32(row)), np.float32(want))


def test_softmax_layouts(device, rng):
    x = random_array(rng, (5, 70), "float32")
    for view in views_on(device, x):
        np.testing.assert_allclose(lw.softmax(view).numpy(), networks.softmax(x), rtol=2e-6)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_softmax_of_nothing(run, shape):
    assert_same(run(lw.softmax, np.zeros(shape, "float32")), np.zeros(shape, "float32"))


@pytest.mark.parametrize(
    ("dtype", "axis", "beta"), [("float32", 1, 1), ("float16", 0, 0.5), ("float64", 1, -2)]
)
def test_log_softmax(run, rng, dtype, axis, beta):
    for shape in (3, 5), (70, 129), (11, 5000):
        x = random_array(rng, shape, dtype)
        got, want = run(lw.log_softmax, x, axis, beta=beta), log_softmax(beta * exact(x), axis)
        assert got.dtype == dtype
        assert_within(got, want, 4 * epsilon(dtype) * (np.abs(want) + 1))


def test_log_softmax_range(run):
    x = np.float32([[0, -1000, -np.inf], [3e38, 0, 0], [1, np.nan, 2]])
    assert_same(run(lw.log_softmax, x), np.float32([x[0], [0, -3e38, -3e38], [np.nan] * 3]))


@pytest.mark.parametrize(("dtype", "lowest", "highest"), [("uint8", 0, 255), ("int8", -128, 127)])
def test_quantized_results_have_the_standard_steps(run, rng, dtype, lowest, highest):
    x = random_quantized(rng, (40, 11), dtype)
    want = log_softmax(dequantize(x))
    assert_quantized(run(lw.softmax, x), np.exp(want), lw.Quantization(1 / 256, lowest))
    assert_quantized(run(lw.log_softmax, x), want, lw.Quantization(16 / 256, highest))
    np.testing.assert_allclose(run(lw.softmax, x, dtype="float32"), np.exp(want), rtol=1e-5)


def test_a_row_does_not_depend_on_its_neighbours_or_on_out(rng):
    x = random_array(rng, (301, 77), "float32")
    want = lw.softmax(x)
    assert_same(np.concatenate([lw.softmax(part) for part in np.split(x, [1, 4])]), want)
    assert_same(lw.softmax(x, out=np.empty_like(x, order="F")), want)
    assert_same(lw.softmax(x, out=x), want)


def test_a_result_that_outgrows_the_cache(rng):
    rows = random_array(rng, (5, 1001), "float32")
    assert_same(lw.softmax(np.tile(rows, (1000, 1))), np.tile(lw.softmax(rows), (1000, 1)))


def test_a_result_beyond_all_memory_is_refused():
    with pytest.raises(lw.Error, match="softmax"):
        lw.softmax(np.broadcast_to(np.float32(1), (2**25, 2**30)))
