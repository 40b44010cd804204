"""cumsum, top_k and in_top_k."""

import numpy as np
import pytest
from support import (
    assert_same,
    assert_within,
    crossing,
    dequantize,
    random_array,
    random_quantized,
    reversed_,
    saturate,
    wrap,
)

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


@pytest.mark.parametrize(("overflow", "narrow"), [("saturate", saturate), ("wrap", wrap)])
def test_cumsum_narrows_each_exact_sum(run, rng, overflow, narrow):
    for shape, axis in [((3, 70), 1), ((70, 19), 0), ((1, 70_001), 1)]:
        x = rng.integers(-127, 128, shape, "int8")
        got = run(lw.cumsum, x, axis, dtype="int8", overflow=overflow)
        assert_same(got, narrow(np.cumsum(x, axis), "int8"))


def test_cumsum_saturates_across_signs():
    assert_same(lw.cumsum(np.int8([-5, 3, 4]), dtype="uint64"), np.uint64([0, 0, 2]))
    assert_same(lw.cumsum(np.uint64([1, 2**63]), dtype="int8"), np.int8([1, 127]))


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


@pytest.mark.parametrize(("dtype", "axis"), [("uint8", None), ("int8", 1)])
def test_quantized_in_top_k(run, rng, dtype, axis):
    x, targets = random_quantized(rng, (50, 19), dtype, axis), rng.integers(0, 19, 50, "uint32")
    want = [(row > row[t]).sum() < 6 for row, t in zip(dequantize(x), targets)]
    assert_same(run(lw.in_top_k, x, targets, 6), np.array(want))


def test_in_top_k_with_wild_values(run):
    x = np.float32([[np.nan, np.inf, -np.inf]] * 5)
    got = run(lw.in_top_k, x, np.int64([0, 1, 2, 2**32 + 1, -(2**63)]), 1)
    assert_same(got, np.array([False, True, False, False, False]))


def test_quantized_top_k(run, rng):
    x = random_quantized(rng, (3, 40), "int8", axis=0)
    values, indices = run(lw.top_k, x, 5)
    assert_same(indices, np.argsort(-dequantize(x), kind="stable")[:, :5])
    assert_same(dequantize(values), np.take_along_axis(dequantize(x), indices, 1))
