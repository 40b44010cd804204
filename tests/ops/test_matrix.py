"""matmul and linear."""

import numpy as np
import pytest
from support import (
    FLOATS,
    assert_same,
    assert_within,
    broadcast,
    epsilon,
    exact,
    random_array,
    relative_error,
    views_on,
)

import lanewise as lw


def whole_numbers(rng, shape):
    """Values whose products and sums are exact, so that the order of a sum cannot matter."""
    return rng.integers(1, 9, shape).astype("float32")


def product(a, b):
    return np.asarray(a.astype("int64") @ b.astype("int64")).astype("float32")


@pytest.mark.cross_section
def test_sizes_around_every_tile(run, rng):
    for rows in [1, 2, 5, 6, 7, 8, 9, 13, 64, 65, 301]:
        for columns in [1, 7, 8, 15, 16, 17, 33, 63, 64, 65, 130]:
            depth = rng.choice([1, 2, 3, 15, 16, 17, 255, 256, 257, 600])
            a, b = whole_numbers(rng, (rows, depth)), whole_numbers(rng, (depth, columns))
            assert_same(run(lw.matmul, a, b), np.float32(exact(a) @ exact(b)))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((4, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 4, 5), (5,)),
        ((2, 3, 4, 5), (5, 19)),
        ((4, 5), (2, 3, 5, 19)),
        ((3, 7, 5), (3, 5, 19)),
        ((2, 1, 4, 5), (3, 5, 6)),
        ((2, 3, 4, 5), (1, 5, 6)),
        ((0, 5), (5, 3)),
        ((4, 0), (0, 3)),
        ((4, 5), (5, 0)),
        ((0, 4, 5), (1, 5, 3)),
    ],
    ids=str,
)
def test_vectors_batches_and_empty_arrays(run, rng, left, right):
    a, b = whole_numbers(rng, left), whole_numbers(rng, right)
    assert_same(run(lw.matmul, a, b), product(a, b))


@pytest.mark.parametrize("dtype", FLOATS)
def test_types(run, rng, dtype):
    a, b = random_array(rng, (13, 700), dtype), random_array(rng, (700, 37), dtype)
    got, want, size = run(lw.matmul, a, b), exact(a) @ exact(b), abs(exact(a)) @ abs(exact(b))
    assert got.dtype == dtype
    work = "float64" if dtype == "float64" else "float32"
    assert_within(got, want, 4 * epsilon(work) * size + epsilon(dtype) * np.abs(want))


def test_mixed_types_promote(run):
    assert_same(run(lw.matmul, np.float16([[1, 2]]), np.float32([[3], [4]])), np.float32([[11]]))


def test_layouts(device, rng):
    a, b = whole_numbers(rng, (2, 11, 21)), whole_numbers(rng, (2, 21, 35))
    for left, right in zip(views_on(device, a), views_on(device, b)):
        assert_same(lw.matmul(left, right).numpy(), product(a, b))
    for axis in range(3):
        left, right = broadcast(a, axis), broadcast(b, axis)
        assert_same(lw.matmul(left, right), product(left, right))


def test_nan_and_infinity_stay_in_their_row_and_column(run):
    a, b = np.ones((7, 5), "float32"), np.ones((5, 19), "float32")
    a[6, 4], b[0, 18] = np.nan, np.inf
    want = np.full((7, 19), 5, "float32")
    want[:, 18], want[6] = np.inf, np.nan
    assert_same(run(lw.matmul, a, b), want)


@pytest.mark.parametrize("rows", [(), (1,), (9,), (2, 3)], ids=str)
def test_linear(run, rng, rows):
    for outputs in (1, 10, 67):
        x, weights = whole_numbers(rng, (*rows, 35)), whole_numbers(rng, (outputs, 35))
        bias = whole_numbers(rng, outputs)
        assert_same(run(lw.linear, x, weights), product(x, weights.T))
        assert_same(run(lw.linear, x, weights, bias), product(x, weights.T) + bias)


@pytest.mark.parametrize("outputs", [1, 9, 17, 33, 1000])
def test_linear_with_constant_weights(device, rng, outputs):
    x, weights, bias = (random_array(rng, s, "f4") for s in [(3, 515), (outputs, 515), outputs])
    kernel = lw.linear.configure(lw.Tensor(x).info, weights, bias, device=device)
    assert relative_error(kernel(x), exact(x) @ exact(weights).T + bias) < 2e-6


def test_gemm(run, rng):
    ones = np.float32([[1, 2]]), np.float32([[3], [4]]), np.float32([[10]])
    assert run(lw.gemm, *ones, alpha=2, beta=0.5).tolist() == [[27]]
    assert run(lw.gemm, *ones[:2], np.float32([np.nan]), beta=0).tolist() == [[11]]
    for turn_a, turn_b in np.ndindex(2, 2):
        a, b, c = (rng.integers(-4, 5, shape) for shape in [(2, 9, 21), (21, 70), (9, 1)])
        sides = ((x.mT if turn else x).astype("f", "C") for x, turn in [(a, turn_a), (b, turn_b)])
        options = {"alpha": 0.5, "beta": -2, "transpose_a": turn_a, "transpose_b": turn_b}
        np.testing.assert_array_equal(
            run(lw.gemm, *sides, np.float32(c), **options), a @ b / 2 - 2 * c
        )


def test_skinny_and_large_products(run, rng):
    for m, k, n in (1, 700, 300), (300, 700, 1), (3, 300, 1001), (900, 70, 5), (70, 600, 200):
        a, b = rng.integers(-4, 5, (m, k)), rng.integers(-4, 5, (k, n))
        for order in "CF":
            np.testing.assert_array_equal(
                run(lw.matmul, np.float32(a), b.astype("f", order)), a @ b
            )
