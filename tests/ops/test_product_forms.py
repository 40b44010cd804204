"""The CPU's forms of a matrix product for narrow, ragged and transposed right sides."""

import numpy as np
import pytest
from support import assert_same

import lanewise as lw
from lanewise.schedules.plan import Plan


@pytest.fixture
def launched(monkeypatch):
    """The names of the contractions' kernels that get tasks."""
    names, launch = set(), Plan.launch

    def recorded(plan, kernel, *fixed, tasks, **given):
        if tasks and kernel.__name__.startswith("contract"):
            names.add(kernel.__name__)
        launch(plan, kernel, *fixed, tasks=tasks, **given)

    monkeypatch.setattr(Plan, "launch", recorded)
    return names


def small_numbers(rng, *shape, dtype="float32"):
    return rng.integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize(("rows", "depth"), [(3, 300), (9, 5), (70, 1100)])
def test_every_width_of_a_last_panel(rng, rows, depth):
    a, b = small_numbers(rng, rows, depth), small_numbers(rng, depth, 130)
    for columns in [*range(14, 19), *range(31, 35), 47, 48, 49, 63, 65, 80, 81, 96, 97, 113, 129]:
        spoiled = b.copy()
        spoiled[:, columns:] = np.nan
        out = np.full((rows, 140), 7, "float32")
        lw.matmul(a, spoiled[:, :columns], out=out[:, :columns])
        np.testing.assert_array_equal(out[:, :columns], a @ b[:, :columns])
        assert (out[:, columns:] == 7).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_few_rows_meet_transposed_weights_as_dots(launched, rng, dtype):
    function = lw.compile(lambda x, weights, bias: lw.linear(x, weights, bias))
    for m, k, n in (2, 16, 2051), (3, 33, 1000), (4, 47, 702), (31, 4096, 9), (5, 8209, 17):
        x, weights, bias = (small_numbers(rng, *s, dtype=dtype) for s in [(m, k), (n, k), (n,)])
        np.testing.assert_array_equal(function(x, weights, bias), x @ weights.T + bias)
    assert launched == {"contract_by_dots"}


def test_dots_take_any_layout_and_a_batch(launched, rng):
    function = lw.compile(lambda a, b: lw.matmul(a, b))
    a, b = small_numbers(rng, 3, 6, 70), small_numbers(rng, 3, 170, 70).mT
    for left in a, np.asfortranarray(a), a[:, ::-1], a[:1]:
        np.testing.assert_array_equal(function(left, b), left @ b)
    assert launched == {"contract_by_dots"}


def test_the_overlapping_end_of_a_dot_adds_no_infinity_twice(rng):
    a, b = np.ones((4, 35), "float32"), np.ones((1000, 35), "float32")
    a[1, 31], b[7, 30] = np.inf, np.nan
    want = np.full((4, 1000), 35, "float32")
    want[1], want[:, 7] = np.inf, np.nan
    assert_same(lw.matmul(a, b.T), want)


@pytest.mark.parametrize("columns", [1, 3, 12, 70])
def test_many_rows_of_few_columns(rng, columns):
    for depth in 20, 301:
        a, b = small_numbers(rng, 2003, depth), small_numbers(rng, depth, columns)
        np.testing.assert_array_equal(lw.matmul(a, b), a @ b)
    np.testing.assert_array_equal(lw.compile(lambda a: a @ b)(a), a @ b)


@pytest.mark.parametrize(
    ("m", "k", "n", "order"), [(13, 700, 37, "C"), (9, 300, 150, "F"), (301, 200, 3, "C")]
)
def test_neither_threads_nor_windows_change_a_bit(rng, set_threads, m, k, n, order):
    a, b = rng.random((m, k), "float32"), rng.random((k, n), "float32").copy(order)
    want = lw.matmul(a, b)
    set_threads(5)
    assert_same(lw.compile(lambda a, b: lw.matmul(a, b))(a, b), want)
    out = np.zeros_like(want)
    for rows in (0, 1), (1, 6), (6, m):
        lw.matmul(a, b, out=out, window=lw.Window(rows, (0, n)))
    assert_same(out, want)
