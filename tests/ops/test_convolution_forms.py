"""Groups, other ranks, the named methods, and transposed and locally connected layers."""

import numpy as np
import pytest
from references import networks
from references.networks import scatter_taps
from support import relative_error

import lanewise as lw
from lanewise.schedules.contraction import packing


def whole_numbers(rng, *shape):
    return rng.integers(-4, 5, shape).astype("float32")


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_ranks_and_groups(run, rng, rank):
    operator, letters = [lw.conv1d, lw.conv2d, lw.conv3d][rank - 1], "DHW"[-rank:]
    for _ in range(6):
        groups, inputs, outputs = rng.integers([1, 2, 2], [4, 7, 20]).tolist()
        taps, stride = rng.integers(1, 4, (2, rank)).tolist()
        padding = rng.integers(0, 3, (rank, 2)).tolist()
        x = whole_numbers(rng, 2, *rng.integers(4, 8, rank), groups * inputs)
        weights = whole_numbers(rng, groups * outputs, *taps, inputs)
        bias = whole_numbers(rng, groups * outputs)
        parts = zip(np.split(x, groups, -1), np.split(weights, groups))
        want = (
            np.concatenate([networks.convolved(*part, stride, padding) for part in parts], -1)
            + bias
        )
        options = {"stride": stride, "padding": padding, "groups": groups}
        np.testing.assert_array_equal(run(operator, x, weights, bias, **options), want)
    planar = (np.moveaxis(y, -1, 1).copy() for y in (x, weights))
    got = run(operator, *planar, bias, layout=f"NC{letters}", **options)
    np.testing.assert_array_equal(np.moveaxis(got, 1, -1), want)


@pytest.mark.parametrize("multiplier", [1, 2])
def test_a_group_for_each_channel(run, rng, multiplier):
    x, weights = whole_numbers(rng, 2, 7, 9, 20), whole_numbers(rng, 20 * multiplier, 3, 3, 1)
    parts = zip(np.split(x, 20, -1), np.split(weights, 20))
    want = np.concatenate([networks.conv2d(*part) for part in parts], -1)
    np.testing.assert_array_equal(run(lw.conv2d, x, weights, groups=20), want)


@pytest.mark.parametrize(
    ("method", "taps"),
    [
        ("winograd", (3, 3)),
        ("winograd", (5, 5)),
        ("winograd", (1, 3)),
        ("winograd", (5, 1)),
        ("fft", (7, 5)),
        ("direct", (3, 3)),
        ("auto", (5, 5)),
    ],
    ids=str,
)
def test_methods(run, rng, method, taps):
    weights, padding = rng.standard_normal((19, *taps, 17), "float32"), ((1, 2), (3, 0))
    for height, width in (4, 2), (13, 11):
        x = rng.standard_normal((2, height, width, 17), "float32")
        got = run(lw.conv2d, x, weights, padding=padding, method=method)
        assert relative_error(got, networks.conv2d(x, weights, padding=padding)) < 1e-5


@pytest.mark.parametrize("method", ["direct", "winograd"])
def test_infinities_and_nan_stay_in_their_windows(run, rng, method):
    x, weights = whole_numbers(rng, 2, 13, 11, 17), whole_numbers(rng, 19, 3, 3, 17)
    x[0, 5, 5, 0], x[0, 12, 0, 16], x[1, 3, 8, 4] = np.inf, -np.inf, np.nan
    with np.errstate(invalid="ignore"):
        want = networks.conv2d(x, weights, padding=((1, 1), (1, 1)))
    got = run(lw.conv2d, x, weights, padding=1, method=method)
    np.testing.assert_allclose(got, want, atol=1e-2)


def test_a_method_that_does_not_apply_is_refused():
    x = np.ones((1, 9, 9, 2), "float32")
    for taps, options in (4, {"method": "winograd"}), (3, {"method": "fft", "stride": 2}):
        with pytest.raises(lw.ValidationError, match="conv2d: `method`"):
            lw.conv2d(x, np.ones((2, taps, taps, 2), "float32"), **options)


def test_transposed(run, rng):
    for _ in range(12):
        taps, stride, extra = rng.integers([[1], [1], [0]], [[6], [4], [2]], (3, 2)).tolist()
        padding = rng.integers(0, 2, (2, 2)).tolist()
        x, weights = whole_numbers(rng, 2, 4, 5, 6), whole_numbers(rng, 7, *taps, 6)
        options = {"stride": stride, "padding": padding, "output_padding": extra}
        got = run(lw.conv_transpose2d, x, weights, weights[:, 0, 0, 0].copy(), **options)
        want = scatter_taps(x, weights, stride, padding, extra) + weights[:, 0, 0, 0]
        np.testing.assert_array_equal(got, want)
    assert run(lw.conv_transpose2d, x, weights, stride=3, padding="same").shape == (2, 12, 15, 7)


def test_transposed_with_constant_quantized_weights(device, rng):
    x = lw.Tensor(rng.integers(0, 256, (1, 4, 5, 6), "uint8"), lw.Quantization(0.5, 9))
    scales, zeros = rng.uniform(0.1, 1, 7), rng.integers(-9, 9, 7)
    stored = rng.integers(-128, 128, (7, 3, 3, 6), "int8")
    weights = lw.Tensor(stored, lw.Quantization(scales, zeros, axis=0))
    layer = lw.conv_transpose2d.configure(x.info, weights, stride=2, dtype="float32", device=device)
    want = (
        scatter_taps(
            x.numpy() - 9.0, stored - zeros[:, None, None, None], (2, 2), [(0, 0)] * 2, (0, 0)
        )
        * scales
        * 0.5
    )
    np.testing.assert_allclose(layer(lw.asarray(x, device)).numpy(), want, 1e-6)


@pytest.mark.parametrize("batch", [1, 3])
def test_locally_connected(run, rng, batch):
    x, weights = whole_numbers(rng, batch, 6, 7, 3), whole_numbers(rng, 3, 8, 5, 3, 2, 3)
    bias, framed = whole_numbers(rng, 3, 8, 5), np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(framed, (3, 2), (1, 2))[:, ::2]
    want = np.einsum("nyxcij,yxoijc->nyxo", np.float64(patches), weights) + bias
    got = run(lw.locally_connected2d, x, weights, bias, stride=(2, 1), padding=1)
    np.testing.assert_array_equal(got, want)


def test_constant_half_precision_weights(rng):
    x, weights = (rng.standard_normal(s).astype("float16") for s in [(1, 5, 5, 8), (9, 1, 1, 8)])
    layer = lw.conv2d.configure(lw.Tensor(x).info, weights)
    np.testing.assert_array_equal(layer(x), lw.conv2d(x, weights))
    assert relative_error(layer(x), networks.conv2d(x, weights)) < 1e-3


def test_transposed_keeps_an_infinity_under_its_taps():
    x, weights = np.float32([1, np.inf, 1]).reshape(1, 1, 3, 1), np.ones((1, 1, 3, 1), "float32")
    got = lw.conv_transpose2d(x, weights, stride=(1, 2))
    assert got.ravel().tolist() == [1, 1, np.inf, np.inf, np.inf, 1, 1]


def test_ceil_mode(rng):
    x, weights = whole_numbers(rng, 1, 8, 9, 4), whole_numbers(rng, 5, 3, 3, 4)
    want = networks.conv2d(x, weights, (2, 3), ((0, 1), (0, 0)))
    np.testing.assert_array_equal(lw.conv2d(x, weights, stride=(2, 3), ceil_mode=True), want)


def test_a_multiplier_on_a_long_row():
    got = lw.conv1d(np.ones((1, 9000, 256), "float32"), np.ones((512, 3, 1), "float32"), groups=256)
    np.testing.assert_array_equal(got, np.full((1, 8998, 512), 3))


def test_transposed_constant_weights_are_packed_once(monkeypatch, rng):
    x, weights = whole_numbers(rng, 1, 4, 5, 6), whole_numbers(rng, 7, 4, 4, 6)
    targets, pack_into = [], packing.pack_into

    def recorded(plan, panels, right):
        targets.append(panels.buffer)
        pack_into(plan, panels, right)

    monkeypatch.setattr(packing, "pack_into", recorded)
    layer = lw.conv_transpose2d.configure(lw.Tensor(x).info, weights, stride=2)
    assert [buffer.derived is not None for buffer in targets] == [True]  # A constant, not scratch.
    np.testing.assert_array_equal(layer(x), scatter_taps(x, weights, (2, 2), [(0, 0)] * 2, (0, 0)))


def test_groups_of_one_channel_with_no_outputs(run):
    x, weights = np.ones((2, 5, 3), "float32"), np.ones((0, 2, 1), "float32")
    assert run(lw.conv1d, x, weights, groups=3).shape == (2, 4, 0)
