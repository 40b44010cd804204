"""Scans, reductions and chains on the CPU where an axis is too short for the usual loops."""

import numpy as np
import pytest
from references import networks
from support import assert_same, exact, random_array

import lanewise as lw


def test_cumsum_of_tiny_rows_and_few_columns(rng):
    for shape in [(9, 6), (9, 7), *((3, 5, columns) for columns in (2, 3, 4, 7, 8, 9))]:
        x = random_array(rng, shape, "int8")
        assert_same(lw.cumsum(x, 1), np.cumsum(x, 1))


@pytest.mark.parametrize("name", ["sum", "argmax"])
def test_reductions_of_short_rows_and_few_columns(rng, name):
    rows = [(count, length) for count in (7, 8, 19) for length in (2, 8, 9, 40, 41, 130)]
    columns = [(5, length, width) for length in (8, 9, 300) for width in (2, 8, 15, 16, 31, 32)]
    for shape in [*rows, *columns, (400, 40, 3)]:
        x = rng.integers(0, 30, shape).astype("float32")  # With ties, and exact sums.
        x[rng.random(shape) < 0.5 / shape[1]] = np.nan
        assert_same(getattr(lw, name)(x, 1), getattr(np, name)(x, 1))


def test_reductions_of_many_short_runs(rng):
    for shape in (16, 70, 3), (600, 2, 5), (1100, 1, 129):
        x = random_array(rng, shape, "int16")
        for view in x, x[..., 1:]:
            assert_same(lw.sum(view, (0, 2)), view.sum((0, 2)))


@pytest.mark.parametrize(("shape", "axis"), [((300, 70), 0), ((40, 70, 3), (0, 2))])
def test_a_narrow_window_of_wide_sums_has_the_same_bits(rng, shape, axis):
    x, out = random_array(rng, shape, "float32"), np.zeros(70, "float32")
    for columns in (0, 1), (1, 4), (4, 20), (20, 70):
        lw.sum(x, axis, out=out, window=lw.Window(columns))
    assert_same(out, lw.sum(x, axis))


@pytest.mark.parametrize(("shape", "axis"), [((3, 6007), 0), ((2, 9, 701, 3), 1)])
def test_softmax_in_strips_of_columns(rng, shape, axis):
    x = random_array(rng, shape, "float32")
    got = lw.softmax(x, axis)
    np.testing.assert_allclose(got, networks.softmax(exact(x), axis), rtol=2e-6)
    assert_same(lw.softmax(x, axis, out=x), got)


def test_strips_take_their_own_part_of_a_broadcast_operand(rng):
    x, gain = rng.integers(0, 99, (2, 5, 4099)).astype("float32")
    centred = lw.compile(lambda x, gain: (x - lw.max(x, 0, keepdims=True)) * gain)
    for factor in gain, gain[0], gain[:, :1]:
        assert_same(centred(x, factor), (x - x.max(0)) * factor)
