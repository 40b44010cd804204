import numpy as np
import pytest
from references import networks
from support import (
    assert_quantized,
    assert_same,
    assert_within,
    crossing,
    dequantize,
    epsilon,
    random_array,
    random_quantized,
    views_on,
)

import lanewise as lw

SAME = {"padding": ((1, 1), (1, 1))}


def depthwise(x, weights, **options):
    """As a dense convolution whose other weights are 0."""
    outputs, channels = weights.shape[-1], x.shape[-1]
    own = np.arange(outputs)[:, None] // (outputs // channels) == np.arange(channels)
    dense = np.float64(weights).transpose(2, 0, 1)[..., None] * own[:, None, None]
    return networks.conv2d(x, dense, **options)


@pytest.mark.parametrize("channels", crossing([1, 3, 9, 35], 35))
def test_random_geometry(run, device, rng, channels):
    for multiplier in (1, 1, 2, 3) if device == "cpu" else (1,):
        weights = random_array(rng, (*rng.integers(1, 5, 2), channels * multiplier), "float32")
        bias = random_array(rng, weights.shape[-1:], "float32")
        options = {name: rng.integers(1, 4, 2).tolist() for name in ("stride", "dilation")}
        options["padding"] = rng.integers(0, 20, (2, 2)).tolist()
        for width in (10, *rng.integers(10, 90, 3)):
            x = random_array(rng, (2, 10, width, channels), "float32")
            got = run(lw.depthwise_conv2d, x, weights, bias, **options)
            assert_within(got, depthwise(x, weights, **options) + bias, 1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_other_floats(run, rng, dtype):
    x, weights = random_array(rng, (1, 5, 9, 19), dtype), random_array(rng, (3, 3, 19), dtype)
    got, want = run(lw.depthwise_conv2d, x, weights, **SAME), depthwise(x, weights, **SAME)
    assert got.dtype == dtype
    assert_within(got, want, epsilon(dtype) * abs(want) + (1e-14 if dtype == "float64" else 2e-6))


@pytest.mark.parametrize("size", [3, 17])
def test_bytes_are_exact(run, rng, size):
    x = rng.integers(250, 256, (1, 19, 19, 17), "uint8")
    weights = rng.integers(250, 256, (size, size, 17), "uint8")
    want = depthwise(x, weights, **SAME).astype("int32")
    assert_same(run(lw.depthwise_conv2d, x, weights, **SAME), want)


@pytest.mark.parametrize(("dtype", "channels", "axis"), [("uint8", 20, 2), ("int8", 3, None)])
def test_quantized(run, rng, dtype, channels, axis):
    x, wanted = random_quantized(rng, (1, 6, 40, channels), dtype), lw.Quantization(0.7, 20)
    weights = random_quantized(rng, (3, 3, channels), "int8", axis)
    got = run(lw.depthwise_conv2d, x, weights, quantization=wanted, rule="float", **SAME)
    assert_quantized(got, depthwise(dequantize(x), dequantize(weights), **SAME), wanted)


@pytest.mark.parametrize("channels", [3, 18])
def test_layouts(run, device, rng, channels):
    x = random_array(rng, (2, 5, 20, channels), "float32")
    weights = random_array(rng, (3, 3, channels), "float32")
    want = depthwise(x, weights, **SAME)
    for view, taps in zip(views_on(device, x), views_on(device, weights)):
        assert_within(lw.depthwise_conv2d(view, taps, **SAME).numpy(), want, 3e-6)
    got = run(lw.depthwise_conv2d, x.transpose(0, 3, 1, 2).copy(), weights, layout="NCHW", **SAME)
    assert_within(got, want.transpose(0, 3, 1, 2), 3e-6)


def test_empty(run):
    weights = np.ones((1, 1, 8), "float32")
    assert run(lw.depthwise_conv2d, np.ones((0, 4, 4, 8), "f"), weights).shape == (0, 4, 4, 8)
    only_padding = run(lw.depthwise_conv2d, np.ones((1, 0, 1, 8), "f"), weights, padding=1)
    assert_same(only_padding, np.zeros((1, 2, 3, 8), "f"))


@pytest.mark.parametrize("channels", [3, 18])
def test_an_epilogue_is_fused_and_windows_agree(compiled, device, rng, channels):
    x, residual = (random_array(rng, (2, 9, 37, channels), "float32") for _ in range(2))
    weights = random_array(rng, (3, 3, channels), "float32")
    block = lw.compile(lambda x, r: lw.relu(lw.depthwise_conv2d(x, weights, padding=1) + r))
    inputs = [lw.asarray(array, device) for array in (x, residual)]
    whole = block(*inputs).numpy()
    assert len(compiled) == 1
    assert_within(whole, np.maximum(depthwise(x, weights, **SAME) + residual, 0), 3e-6)
    kernel = block.configure(*(array.info for array in inputs), device=device)
    for axis in range(4):
        out = lw.asarray(np.zeros_like(x), device)
        for part in kernel.window.split(2, axis):
            kernel(*inputs, out=out, window=part)
        assert_same(out.numpy(), whole)


def test_channels_must_divide():
    with pytest.raises(lw.ValidationError, match="a multiple of 4 channels"):
        lw.depthwise_conv2d(np.ones((1, 3, 3, 4)), np.ones((3, 3, 6)))
