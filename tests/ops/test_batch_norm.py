"""Normalization by given statistics."""

import numpy as np
import pytest
from references import networks
from support import (
    EDGES,
    FLOATS,
    assert_quantized,
    assert_within,
    dequantize,
    epsilon,
    exact,
    random_array,
    random_quantized,
)

import lanewise as lw


def statistics(rng, channels, dtype="float32"):
    mean, gamma, beta = (random_array(rng, channels, dtype) for _ in range(3))
    return mean, rng.uniform(0.5, 2, channels).astype(dtype), gamma, beta


@pytest.mark.parametrize("dtype", FLOATS)
def test_batch_norm(run, rng, dtype):
    work = "float64" if dtype == "float64" else "float32"
    for channels in EDGES:
        x, given = random_array(rng, (2, 3, channels), dtype), statistics(rng, channels, dtype)
        got, want = (
            run(lw.batch_norm, x, *given),
            networks.batch_norm(exact(x), *map(exact, given)),
        )
        assert got.dtype == dtype
        size = np.abs(want) + np.abs(exact(given[3]))
        assert_within(got, want, 4 * epsilon(work) * size + epsilon(dtype) * np.abs(want))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_batch_norm_along_any_axis_without_gamma_and_beta(run, rng, axis):
    x = random_array(rng, (3, 5, 18), "float32")
    mean, variance, _, _ = statistics(rng, x.shape[axis])
    got = run(lw.batch_norm, x, mean, variance, axis=axis, epsilon=0.25)
    want = networks.batch_norm(np.moveaxis(x, axis, -1), mean, variance, epsilon=0.25)
    np.testing.assert_allclose(np.moveaxis(got, axis, -1), want, rtol=5e-7)


def test_batch_norm_in_nchw(run, rng):
    x, given = random_array(rng, (2, 3, 4, 5), "float32"), statistics(rng, 3)
    want = networks.batch_norm(np.moveaxis(x, 1, -1), *given)
    got = run(lw.batch_norm, x, *given, layout="NCHW")
    np.testing.assert_allclose(np.moveaxis(got, 1, -1), want, atol=2e-6)


@pytest.mark.parametrize(("axis", "dtype"), [(0, "float32"), (-1, "float16"), (0, "float64")])
@pytest.mark.parametrize("is_bare", [False, True])
def test_fuse_batch_norm(run, rng, axis, dtype, is_bare):
    weights, bias = random_array(rng, (19, 3, 19), dtype), random_array(rng, 19, dtype)
    given = statistics(rng, 19, dtype)[: 2 if is_bare else 4]
    fused, offset = run(lw.fuse_batch_norm, weights, None if is_bare else bias, *given, axis=axis)
    assert fused.dtype == offset.dtype == dtype
    x = rng.standard_normal((5, 57))

    def layer(w, b):
        return x @ np.moveaxis(exact(w), axis, -1).reshape(57, 19) + b

    want = networks.batch_norm(layer(weights, 0 if is_bare else bias), *map(exact, given))
    np.testing.assert_allclose(layer(fused, offset), want, atol=50 * epsilon(dtype))


@pytest.mark.parametrize(
    ("dtype", "layout"), [("float16", "NHWC"), ("uint8", "NHWC"), ("float32", "NCHW")]
)
def test_normalize_channels(run, rng, dtype, layout):
    x, (mean, std, _, _) = random_array(rng, (2, 3, 401, 3), dtype), statistics(rng, 3)
    got = run(lw.normalize_channels, x, mean, std, layout=layout)
    assert got.dtype == ("float16" if dtype == "float16" else "float32")
    spread = (..., None, None) if layout == "NCHW" else ...
    want = (np.float64(x) - mean[spread]) / std[spread]
    assert_within(got, want, 2 * epsilon(got.dtype) * np.abs(want) + 2.0**-25)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_normalize_quantized_channels(run, rng, dtype):
    x, mean = random_quantized(rng, (9, 5), dtype), random_quantized(rng, (5,), dtype)
    std, output = statistics(rng, 5)[1], lw.Quantization(0.1, 30)
    got = run(lw.normalize_channels, x, mean, std, quantization=output)
    assert_quantized(got, (dequantize(x) - dequantize(mean)) / std, output)
