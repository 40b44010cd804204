import pytest
import reference
from support import (
    EDGES,
    assert_same,
    assert_within,
    crossing,
    epsilon,
    exact,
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


@pytest.mark.parametrize("kind", ["max", "mean", "padded mean"])
def test_random_geometry(run, device, rng, kind):
    for _ in range(80 if device == "cpu" else 8):
        size, stride = rng.integers(1, 5, 2).tolist(), rng.integers(1, 4, 2).tolist()
        options = {"size": size, "stride": stride, "ceil_mode": bool(rng.integers(2))}
        options["padding"] = [rng.integers(0, n, 2).tolist() for n in size]
        x = random_array(rng, (2, *rng.integers(4, 12, 2), rng.choice([1, 3, 20])), "float32") - 3
        want = reference.pool2d(x, kind, **options)
        assert_within(pool(run, kind, x, **options), want, 0 if kind == "max" else 2e-6)


@pytest.mark.parametrize(
    "dtype", crossing(["uint8", "int8", "int32", "float16", "float32"], "float32")
)
def test_padding_never_wins(run, rng, dtype):
    for channels in EDGES[1::2]:
        x = random_array(rng, (1, 7, 8, channels), dtype, extreme=channels % 3 == 0)
        got, want = run(lw.max_pool2d, x, **RESNET), reference.pool2d(x, "max", **RESNET)
        assert got.dtype == dtype
        assert_within(got, want, 0)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_means_of_other_types(run, rng, dtype):
    x = (1 + rng.random((1, 7, 8, 19))).astype(dtype)
    got, want = pool(run, "mean", x, **RESNET), reference.pool2d(x, "mean", **RESNET)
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
    assert_within(got.transpose(0, 2, 3, 1), reference.pool2d(x, kind, **RESNET), 5e-7)


def test_layouts_of_a_large_image(device, rng):
    x = random_array(rng, (1, 56, 57, 64), "float32")
    want = reference.pool2d(x, "max", **RESNET)
    for view in views_on(device, x):
        assert_within(lw.max_pool2d(view, **RESNET).numpy(), want, 0)


@pytest.mark.parametrize("axis", [None, 3])
def test_quantized_max(run, rng, axis):
    x = random_quantized(rng, (1, 7, 8, 5), "int8", axis)
    got = run(lw.max_pool2d, x, **RESNET)
    assert got.quantization == x.quantization
    assert_within(got.numpy(), reference.pool2d(x.numpy(), "max", **RESNET), 0)
