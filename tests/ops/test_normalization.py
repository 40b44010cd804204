"""batch_norm and softmax."""

import numpy as np
import pytest
import reference
from support import (
    EDGES,
    FLOATS,
    assert_same,
    assert_within,
    crossing,
    epsilon,
    exact,
    random_array,
    views_on,
)

import lanewise as lw


def statistics(rng, channels, dtype="float32"):
    mean, gamma, beta = (random_array(rng, channels, dtype) for _ in range(3))
    return mean, rng.uniform(0.5, 2, channels).astype(dtype), gamma, beta


@pytest.mark.parametrize("dtype", FLOATS)
def test_batch_norm(run, rng, dtype):
    work = "float64" if dtype == "float64" else "float32"
    for channels in EDGES:
        x, given = random_array(rng, (2, 3, channels), dtype), statistics(rng, channels, dtype)
        got, want = (
            run(lw.batch_norm, x, *given),
            reference.batch_norm(exact(x), *map(exact, given)),
        )
        assert got.dtype == dtype
        size = np.abs(want) + np.abs(exact(given[3]))
        assert_within(got, want, 4 * epsilon(work) * size + epsilon(dtype) * np.abs(want))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_batch_norm_along_any_axis_without_gamma_and_beta(run, rng, axis):
    x = random_array(rng, (3, 5, 18), "float32")
    mean, variance, _, _ = statistics(rng, x.shape[axis])
    got = run(lw.batch_norm, x, mean, variance, axis=axis, epsilon=0.25)
    want = reference.batch_norm(np.moveaxis(x, axis, -1), mean, variance, epsilon=0.25)
    np.testing.assert_allclose(np.moveaxis(got, axis, -1), want, rtol=5e-7)


@pytest.mark.parametrize("dtype", crossing(FLOATS, "float32"))
def test_softmax(run, device, rng, dtype):
    work = "float64" if dtype == "float64" else "float32"
    for n in [*EDGES, 1000, 50_001] if device == "cpu" else [1025, 50_001]:
        x = random_array(rng, (3, n), dtype)
        got, want = run(lw.softmax, x), reference.softmax(exact(x))
        assert got.dtype == dtype
        relative = 10 * epsilon(work) + epsilon(dtype)
        assert_within(got, want, relative * want + (2.0**-25 if dtype == "float16" else 0))


@pytest.mark.parametrize(("axis", "beta"), [(0, 1), (1, 0.5), (2, -2), (-1, 0)])
def test_softmax_axes_and_beta(run, rng, axis, beta):
    x = random_array(rng, (4, 6, 35), "float32")
    got = run(lw.softmax, x, axis, beta=beta)
    np.testing.assert_allclose(got, reference.softmax(beta * exact(x), axis), rtol=2e-6)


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
        np.testing.assert_allclose(lw.softmax(view).numpy(), reference.softmax(x), rtol=2e-6)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_softmax_of_nothing(run, shape):
    assert_same(run(lw.softmax, np.zeros(shape, "float32")), np.zeros(shape, "float32"))
