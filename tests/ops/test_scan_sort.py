"""cumsum, top_k and in_top_k."""

import numpy as np
import pytest
from support import assert_same, assert_within, crossing, random_array, reversed_

import lanewise as lw

SHAPES = [(1, 1), (3, 17), (2, 0), (40, 3), (5, 1030), (2, 140_001)]


@pytest.mark.parametrize("dtype", crossing(["int8", "float32"], "int8"))
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_cumsum(run, rng, dtype, axis):
    for shape in SHAPES:
        x = reversed_(random_array(rng, shape, dtype))
        got, wide = run(lw.cumsum, x, axis), x.astype(float)
        assert got.dtype == np.cumsum(x).dtype
        bound = 1e-6 * np.cumsum(abs(wide), axis) * (dtype == "float32")
        assert_within(got, np.cumsum(wide, axis), bound)


def test_cumsum_ignores_the_thread_count(rng, set_threads):
    x = random_array(rng, (300_000,), "float32")
    set_threads(1)
    alone = lw.cumsum(x)
    set_threads(3)
    assert_same(lw.cumsum(x), alone)


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("dtype", ["bool", "int32", "float16", "float32", "uint64"])
def test_top_k(run, rng, dtype, largest):
    for shape, k in [((1, 1), 1), ((3, 17), 0), ((3, 17), 17), ((4, 999), 5), ((2, 700), 333)]:
        x = random_array(rng, shape, dtype, extreme=True)
        ranks = np.unique(x, return_inverse=True)[1].reshape(shape)
        want = np.argsort(-ranks if largest else ranks, kind="stable")[:, :k]
        values, indices = run(lw.top_k, x, k, largest=largest)
        assert_same(indices, want)
        assert_same(values, np.take_along_axis(x, want, 1))


def test_top_k_merges_the_runs_of_a_long_column(run, rng):
    x = rng.integers(0, 30_000, (300_000, 1)).astype(np.float32)
    assert_same(run(lw.top_k, x, 40, 0)[1], np.argsort(-x, 0, kind="stable")[:40])


def test_in_top_k(run, rng):
    x, targets = rng.integers(0, 9, (50, 19)).astype(np.float32), rng.integers(-2, 21, 50)
    want = [0 <= t < 19 and (row > row[t]).sum() < 6 for row, t in zip(x, targets)]
    assert_same(run(lw.in_top_k, x, targets, 6), np.array(want))
