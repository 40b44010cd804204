import numpy as np
import pytest
from references import networks
from support import (
    FLOATS,
    assert_same,
    assert_within,
    epsilon,
    exact,
    random_array,
    relative_error,
    views_on,
)
from support.inputs import whole_numbers

import lanewise as lw

ONE = ((1, 1), (1, 1))


def test_random_geometry(run, rng):
    for _ in range(60):
        taps, stride, dilation = (tuple(rng.integers(1, top, 2).tolist()) for top in (5, 4, 3))
        padding, (inputs, outputs) = rng.integers(0, 4, (2, 2)).tolist(), rng.integers(1, 15, 2)
        x = whole_numbers(rng, (rng.integers(1, 3), *rng.integers(7, 15, 2), inputs))
        weights, bias = whole_numbers(rng, (outputs, *taps, inputs)), whole_numbers(rng, outputs)
        got = run(lw.conv2d, x, weights, bias, stride=stride, padding=padding, dilation=dilation)
        want = networks.conv2d(x, weights, stride, padding, dilation) + bias
        assert_same(got, want.astype("float32") + 0)


def test_channels_around_every_tile_size(run, rng):
    for inputs, outputs in zip([1, 3, 17, 255, 257, 600, 8, 9], [129, 65, 64, 63, 33, 16, 15, 1]):
        x, weights = (
            whole_numbers(rng, (1, 9, 11, inputs)),
            whole_numbers(rng, (outputs, 1, 1, inputs)),
        )
        for stride in (1, 2):
            got = run(lw.conv2d, x, weights, stride=stride)
            np.testing.assert_array_equal(got, networks.conv2d(x, weights, (stride, stride)))


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("channels", [(16, 16), (17, 35), (64, 70), (260, 257)], ids=str)
def test_winograd(device, rng, channels, constant):
    weights = random_array(rng, (channels[1], 3, 3, channels[0]), "float32")
    bias = random_array(rng, channels[1], "float32")
    sides = [(1, 1), (2, 3), (4, 4), (5, 9), (7, 7), (14, 13)] + [(57, 56)] * (channels[0] < 99)

    def layer(x, padding, weights=weights, bias=bias):
        return lw.conv2d(x, weights, bias, padding=padding)

    compiled, given = lw.compile(layer), () if constant else (weights, bias)
    for height, width in sides:
        for padding in [ONE, ((0, 2), (3, 0))] + [((0, 0), (0, 0))] * (height > 2):
            x = random_array(rng, (1 + height % 2, height, width, channels[0]), "float32")
            got = compiled(lw.asarray(x, device), padding, *given).numpy()
            assert relative_error(got, networks.conv2d(x, weights, padding=padding) + bias) < 1e-5


@pytest.mark.parametrize("dtype", FLOATS)
def test_types(run, rng, dtype):
    x, weights = random_array(rng, (2, 8, 9, 20), dtype), random_array(rng, (5, 3, 2, 20), dtype)
    got, want = run(lw.conv2d, x, weights), networks.conv2d(exact(x), exact(weights))
    size = networks.conv2d(abs(exact(x)), abs(exact(weights)))
    assert got.dtype == dtype
    work = "float64" if dtype == "float64" else "float32"
    assert_within(got, want, 4 * epsilon(work) * size + epsilon(dtype) * np.abs(want))


@pytest.mark.parametrize("channels", [3, 16])
def test_nchw(run, rng, channels):
    x = random_array(rng, (2, 9, 10, channels), "float32")
    weights = random_array(rng, (18, 3, 3, channels), "float32")
    bias = random_array(rng, 18, "float32")
    planar = (a.transpose(0, 3, 1, 2).copy() for a in (x, weights))
    got = run(lw.conv2d, *planar, bias, padding=1, layout="NCHW")
    want = networks.conv2d(x, weights, padding=ONE) + bias
    assert relative_error(got, want.transpose(0, 3, 1, 2)) < 1e-5


@pytest.mark.parametrize("channels", [3, 16])
def test_layouts(device, rng, channels):
    x = random_array(rng, (2, 7, 10, channels), "float32")
    weights = random_array(rng, (17, 3, 3, channels), "float32")
    want = lw.conv2d(lw.asarray(x, device), weights).numpy()
    assert relative_error(want, networks.conv2d(x, weights)) < 1e-5
    for view, taps in zip(views_on(device, x), views_on(device, weights)):
        assert_same(lw.conv2d(view, taps).numpy(), want)


@pytest.mark.parametrize(
    ("spelling", "stride", "padding"),
    [
        ("valid", 1, ((0, 0), (0, 0))),
        ("same", 1, ((1, 1), (1, 2))),
        ("same", 2, ((0, 1), (1, 2))),
        ((2, 1), 1, ((2, 2), (1, 1))),
    ],
)
def test_spellings_of_padding(rng, spelling, stride, padding):
    x, weights = whole_numbers(rng, (1, 6, 7, 2)), whole_numbers(rng, (3, 3, 4, 2))
    got = lw.conv2d(x, weights, stride=stride, padding=spelling)
    np.testing.assert_array_equal(got, networks.conv2d(x, weights, (stride, stride), padding))


def test_nan_reaches_only_the_windows_that_hold_it(run):
    x, weights = np.ones((1, 9, 9, 3), "float32"), np.ones((2, 3, 3, 3), "float32")
    x[0, 4, 8, 1] = np.nan
    got = run(lw.conv2d, x, weights, padding=1)
    np.testing.assert_array_equal(got, networks.conv2d(x, weights, padding=ONE))


@pytest.mark.parametrize(("batch", "inputs", "outputs"), [(0, 16, 16), (1, 0, 3), (1, 2, 0)])
def test_empty(run, batch, inputs, outputs):
    x, weights = np.ones((batch, 4, 5, inputs), "f4"), np.ones((outputs, 3, 3, inputs), "f4")
    got = run(lw.conv2d, x, weights, np.ones(outputs, "f4"), padding=1)
    assert_same(got, np.ones((batch, 4, 5, outputs), "f4"))
