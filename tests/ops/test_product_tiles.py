"""Products with constant weights, in every width of tile and every way of covering the rows."""

import numpy as np
import pytest

import lanewise as lw


@pytest.mark.parametrize("columns", [40, 75, 96, 450])
def test_every_cover_of_the_rows(rng, columns):
    weights = rng.integers(-4, 5, (columns, 300)).astype("float32")
    layer = lw.compile(lambda x, residual: lw.linear(x, weights) + residual)
    for rows in *range(2, 21), 49, 61, 161, 299:
        x, residual = (rng.integers(-4, 5, (rows, n)).astype("float32") for n in (300, columns))
        np.testing.assert_array_equal(layer(x, residual), x @ weights.T + residual)
