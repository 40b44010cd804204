import numpy as np
import pytest
from references import networks
from support import (
    EDGES,
    assert_quantized,
    assert_same,
    assert_within,
    crossing,
    dequantize,
    epsilon,
    exact,
    guarded,
    random_array,
    random_quantized,
    views_on,
)

import lanewise as lw

RESNET = {"size": (3, 3), "stride": (2, 2), "padding": ((1, 1), (1, 1))}


def pool(run, kind, x, **options):
    if kind == "max":
        return run(lw.max_pool2d, x, **options)
    return run(lw.avg_pool2d, x, exclude_padding=kind == "mean", **options)


@pytest.mark.parametrize("channels", [1, 3, 20])
@pytest.mark.parametrize("kind", ["max", "mean", "padded mean"])
def test_random_geometry(run, device, rng, kind, channels):
    for _ in range(4 if device == "cpu" else 1):
        size, stride = rng.integers(1, 5, 2).tolist(), rng.integers(1, 4, 2).tolist()
        options = {"size": size, "stride": stride, "ceil_mode": bool(rng.integers(2))}
        options["padding"] = [rng.integers(0, n, 2).tolist() for n in size]
        for width in (5, *rng.integers(5, 120, 5)):
            x = random_array(rng, (2, rng.integers(4, 9), width, channels), "float32") - 3
            want = networks.pool2d(x, kind, **options)
            assert_within(pool(run, kind, x, **options), want, 0 if kind == "max" else 2e-6)


@pytest.mark.parametrize(
    "dtype", crossing(["uint8", "int8", "int32", "float16", "float32"], "float32")
)
def test_padding_never_wins(run, rng, dtype):
    for channels in EDGES[2::6]:
        x = random_array(rng, (1, 7, 8, channels), dtype, extreme=channels % 3 == 0)
        got, want = run(lw.max_pool2d, x, **RESNET), networks.pool2d(x, "max", **RESNET)
        assert got.dtype == dtype
        assert_within(got, want, 0)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_means_of_other_types(run, rng, dtype):
    x = (1 + rng.random((1, 7, 8, 19))).astype(dtype)
    got, want = pool(run, "mean", x, **RESNET), networks.pool2d(x, "mean", **RESNET)
    assert got.dtype == dtype
    assert_within(got, want, (4 if dtype == "float64" else 1) * epsilon(dtype) * want)


def test_defaults(run, rng):
    x = random_array(rng, (2, 6, 7, 5), "float32")
    assert_same(run(lw.max_pool2d, x), x.max((1, 2), keepdims=True))
    assert_within(run(lw.avg_pool2d, x), exact(x).mean((1, 2), keepdims=True), 2e-7)
    assert_same(run(lw.max_pool2d, x, 2), x[:, :, :6].reshape(2, 3, 2, 3, 2, 5).max((2, 4)))
    assert run(lw.max_pool2d, x[:0], 2).shape == (0, 3, 3, 5)


def test_the_whole_image_of_several_sizes(run, rng):
    for side in (3, 5, 4):
        x = random_array(rng, (1, side, side + 1, 5), "float32")
        assert_within(run(lw.avg_pool2d, x), exact(x).mean((1, 2), keepdims=True), 2e-7)


@pytest.mark.parametrize("kind", ["max", "mean"])
def test_nchw(run, rng, kind):
    x = random_array(rng, (2, 9, 40, 3), "float32")
    got = pool(run, kind, x.transpose(0, 3, 1, 2).copy(), layout="NCHW", **RESNET)
    assert_within(got.transpose(0, 2, 3, 1), networks.pool2d(x, kind, **RESNET), 5e-7)


def test_layouts_of_a_large_image(device, rng):
    x = random_array(rng, (1, 56, 57, 64), "float32")
    want = networks.pool2d(x, "max", **RESNET)
    for view in views_on(device, x):
        assert_within(lw.max_pool2d(view, **RESNET).numpy(), want, 0)


@pytest.mark.parametrize("axis", [None, 3])
def test_quantized_max(run, rng, axis):
    x = random_quantized(rng, (1, 7, 8, 5), "int8", axis)
    got = run(lw.max_pool2d, x, **RESNET)
    assert got.quantization == x.quantization
    assert_within(got.numpy(), networks.pool2d(x.numpy(), "max", **RESNET), 0)


@pytest.mark.parametrize("wanted", [None, lw.Quantization(0.02, -3)])
@pytest.mark.parametrize("axis", [None, 3])
def test_quantized_means(run, rng, axis, wanted):
    x = random_quantized(rng, (1, 7, 8, 18), "int8", axis)
    real, kept = dequantize(x), wanted or x.quantization
    got = run(lw.avg_pool2d, x, quantization=wanted, **RESNET)
    assert_quantized(got, networks.pool2d(real, "padded mean", **RESNET), kept)
    want = np.sqrt((real**2).mean((1, 2), keepdims=True))
    assert_quantized(run(lw.l2_pool2d, x, quantization=wanted), want, kept)


def test_a_very_wide_window(run, rng):
    x, options = random_array(rng, (1, 3, 90, 19), "float32"), {"size": (2, 40), "stride": (1, 9)}
    options["padding"] = (0, 0), (5, 5)
    assert_within(pool(run, "max", x, **options), networks.pool2d(x, "max", **options), 0)


@pytest.mark.parametrize("layout", ["NDHWC", "NCDHW"])
def test_volumes(run, rng, layout):
    x, order = random_array(rng, (2, 5, 6, 21, 9), "float32"), ["NDHWC".index(a) for a in layout]
    framed = np.pad(exact(x), [(0, 0), *[(1, 1)] * 3, (0, 0)], constant_values=np.nan)
    cells = np.lib.stride_tricks.sliding_window_view(framed, (2, 3, 3), (1, 2, 3))[:, :, ::2, ::2]
    options, taps = {"stride": (1, 2, 2), "padding": 1, "layout": layout}, (5, 6, 7)
    for operator, extra, want in [
        (lw.max_pool3d, {}, np.nanmax(cells, taps)),
        (lw.avg_pool3d, {"exclude_padding": True}, np.nanmean(cells, taps)),
        (lw.l2_pool3d, {}, np.sqrt(np.nansum(cells**2, taps) / 18)),
    ]:
        got = run(operator, x.transpose(order).copy(), (2, 3, 3), **options, **extra)
        assert_within(got, want.transpose(order), 1e-6)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_indices_and_unpooling(run, rng, dtype, layout):
    x, order = (
        random_array(rng, (2, 7, 40, 18), dtype, extreme=True),
        ["NHWC".index(a) for a in layout],
    )
    x[0, :4, :4] = 0 if dtype == "uint8" else -np.inf  # As low as the padding.
    want, unpooled = np.empty((2, 4, 20, 18), "uint32"), np.zeros_like(x)
    for n, i, j, c in np.ndindex(want.shape):
        top, left = max(2 * i - 1, 0), max(2 * j - 1, 0)
        cells = x[n, top : 2 * i + 2, left : 2 * j + 2, c]
        row, column = np.add(np.unravel_index(cells.argmax(), cells.shape), (top, left))
        want[n, i, j, c], unpooled[n, row, column, c] = row * 40 + column, x[n, row, column, c]
    given = x.transpose(order).copy()
    values, indices = run(lw.max_pool2d, given, return_indices=True, layout=layout, **RESNET)
    assert_same(indices, want.transpose(order))
    got = run(lw.max_unpool2d, values, indices, shape=(7, 40), layout=layout)
    assert_within(got, unpooled.transpose(order), 0)


def test_unpooling_ignores_indices_outside(run):
    x = lw.Tensor(np.uint8([1, 2, 3]).reshape(1, 1, 3, 1), lw.Quantization(0.5, 9))
    got = run(lw.max_unpool2d, x, np.int32([-1, 7, 12]).reshape(x.shape))
    assert got.numpy().ravel().tolist() == [9] * 7 + [2] + [9] * 4


@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize("channels", [1, 3, 20])
def test_nothing_outside_is_touched(rng, channels, side):
    for width in EDGES:
        x = random_array(rng, (1, 3, width, channels), "float32")
        want = networks.pool2d(x, "max", **RESNET)
        out = guarded(np.empty(want.shape, "float32"), side)
        assert_within(lw.max_pool2d(guarded(x, side), out=out, **RESNET), want, 0)


def test_large_windows_keep_their_accuracy(run, rng):
    tenths = np.full((1, 512, 1024, 1), 0.1, "float32")
    np.testing.assert_allclose(run(lw.avg_pool2d, tenths, 512), 0.1, 3e-7)
    steps = lw.Tensor(np.full((1, 512, 1024, 1), 201, "uint8"), lw.Quantization(1))
    assert run(lw.avg_pool2d, steps, 512).numpy().ravel().tolist() == [201, 201]
    x = rng.random((1, 40, 45, 2), "float32")
    framed = np.pad(x, [(0, 0), (3, 3), (3, 3), (0, 0)], constant_values=np.nan)
    patches = np.lib.stride_tricks.sliding_window_view(framed, (20, 20), (1, 2))[:, ::7, ::7]
    got = run(lw.avg_pool2d, x, 20, stride=7, padding=3, exclude_padding=True)
    np.testing.assert_allclose(got, np.nanmean(np.float64(patches), (4, 5)), 1e-6)


def test_ceil_mode_allows_a_window_larger_than_the_image():
    x = np.float32([1, 4, 2, 3]).reshape(1, 2, 2, 1)
    assert lw.max_pool2d(x, 3, stride=2, ceil_mode=True).tolist() == [[[[4]]]]
    assert lw.avg_pool2d(x, 3, stride=2, ceil_mode=True).tolist() == [[[[2.5]]]]


def test_a_stride_beyond_32_bits(run):
    x = np.arange(16, dtype="float32").reshape(1, 4, 4, 1)
    assert run(lw.avg_pool2d, x, 2, stride=2**40, ceil_mode=True).tolist() == [[[[2.5]]]]


def test_the_index_of_a_dilated_window_is_one_of_its_own_cells(run):
    x = np.zeros((1, 1, 3, 1), "uint8")  # Each equals the padding.
    options = {"size": (1, 2), "stride": 1, "dilation": (1, 2), "padding": (0, 1)}
    _, indices = run(lw.max_pool2d, x, **options, return_indices=True)
    assert indices.ravel().tolist() == [1, 0, 1]


def test_a_huge_dilation_costs_no_more_than_the_image():
    x, gap = np.arange(36, dtype="float32").reshape(1, 2, 2, 9), 2**40
    for image in x, x[..., :1]:
        got = lw.max_pool2d(image, size=3, stride=1, padding=gap, dilation=gap)
        np.testing.assert_array_equal(got, image)
