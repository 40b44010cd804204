"""Winograd's convolution with a stride, in wide layers, and in each way of sharing its work."""

import numpy as np
import pytest
from references import networks
from support import relative_error

import lanewise as lw

STRIDED = {"stem": (40, 7, 3), "even stem": (32, 6, 3), "5x5": (17, 5, 9), "3x3": (70, 3, 65)}


def layer(rng, outputs, taps, inputs, stride=1):
    weights = rng.standard_normal((outputs, taps, taps, inputs), "float32")
    padding = (taps // 2, taps // 2 - 1), (1, taps // 2)
    compiled = lw.compile(lambda x: lw.conv2d(x, weights, stride=stride, padding=padding))
    return compiled, lambda x: networks.conv2d(x, weights, (stride, stride), padding)


@pytest.mark.parametrize("name", STRIDED)
def test_a_stride_of_two(rng, name):
    ours, theirs = layer(rng, *STRIDED[name], stride=2)
    for size in (1, 5, 4), (2, 19, 26), (1, 75, 70):
        x = rng.standard_normal((*size, STRIDED[name][-1]), "float32")
        assert relative_error(ours(x), theirs(x)) < 1e-5


@pytest.mark.parametrize("name", ["stem", "3x3"])
def test_with_a_stride_an_infinity_stays_in_its_windows(rng, name):
    ours, theirs = layer(rng, *STRIDED[name], stride=2)
    x = rng.standard_normal((1, 30, 29, STRIDED[name][-1]), "float32")
    x[0, 29, 0, 1] = -np.inf
    for row, column in np.ndindex(8, 2):  # Each row of a tile, at even and odd taps.
        spoilt = x.copy()
        spoilt[0, 8 + row, 16 + column, 2] = np.nan if row % 3 else np.inf
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(ours(spoilt), theirs(spoilt), atol=1e-2)


@pytest.mark.parametrize("name", ["stem", "3x3"])
def test_with_a_stride_windows_give_the_same_bits(rng, name):
    outputs, taps, inputs = STRIDED[name]
    x = rng.standard_normal((1, 37, 20, inputs), "float32")
    weights = rng.standard_normal((outputs, taps, taps, inputs), "float32")
    kernel = lw.conv2d.configure(lw.Tensor(x).info, weights, stride=2, padding=taps // 2)
    pieced = np.zeros_like(whole := kernel(x))
    for part in kernel.window.split(3, axis=1):
        kernel(x, out=pieced, window=part)
    np.testing.assert_array_equal(pieced, whole)


def test_a_stem_in_bands_with_its_pooling(rng):
    x, weights = (rng.standard_normal(s, "float32") for s in [(2, 150, 190, 3), (64, 7, 7, 3)])

    def stem(x):
        return lw.max_pool2d(lw.conv2d(x, weights, stride=2, padding=3), 3, stride=2, padding=1)

    sums = np.float32(networks.conv2d(x, weights, (2, 2), ((3, 3), (3, 3))))
    assert relative_error(lw.compile(stem)(x), lw.max_pool2d(sums, 3, stride=2, padding=1)) < 1e-5


@pytest.mark.parametrize(("outputs", "inputs"), [(16, 21), (45, 16), (40, 1030)])
def test_every_number_of_tiles(rng, outputs, inputs):
    ours, theirs = layer(rng, outputs, 3, inputs)
    for tiles in *range(1, 10), 17, 33, 70:
        x = rng.standard_normal((1, 4, 4 * tiles - 1, inputs), "float32")
        assert relative_error(ours(x), theirs(x)) < 1e-5
