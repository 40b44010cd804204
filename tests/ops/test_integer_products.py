"""Products of bytes are exact, whichever instructions the target has."""

import numpy as np
import pytest
from references import networks
from references.networks import centred
from support import crossing, dequantize, random_array, variants
from support.inputs import random_bytes

import lanewise as lw

# The types of the two sides, and the right side's zero point.
KINDS = {
    "u8 x symmetric i8": ("uint8", "int8", 0),
    "i8 x symmetric u8": ("int8", "uint8", 128),
    "u8 x u8": ("uint8", "uint8", None),
}


@pytest.mark.cross_section
def test_pairs_of_products_do_not_saturate(run):
    a, b = np.full((7, 64), 255, "uint8"), np.tile(np.int8([127, -128]), (64, 40))
    assert run(lw.matmul, a[:1, :2], b[:2, :2]).tolist() == [[64770, -65280]]
    np.testing.assert_array_equal(run(lw.matmul, a, b), a.astype(int) @ b.astype(int))


@pytest.mark.parametrize("kind", KINDS)
def test_exact_sums(run, rng, kind):
    left, right, zero_point = KINDS[kind]
    for m, k, n in [(1, 1, 1), (5, 0, 3), (7, 1030, 65), *rng.integers(2, 140, (12, 3)).tolist()]:
        a, b = random_bytes(rng, (m, k), left), random_bytes(rng, (k, n), right, zero_point, axis=1)
        bias = rng.integers(-9999, 9999, n, "int32")
        got = run(lw.quantized_matmul, a, b, bias)
        assert got.dtype == "int32"
        np.testing.assert_array_equal(got, centred(a) @ centred(b) + bias)


def test_strides_batches_and_vectors(rng):
    a, b = random_array(rng, (2, 9, 12), "uint8"), random_array(rng, (12, 20), "int8")
    for view in variants(a):
        np.testing.assert_array_equal(lw.matmul(view, b), view.astype(int) @ b)
    for view in variants(b):
        np.testing.assert_array_equal(lw.matmul(a, view), a.astype(int) @ view)
    batched = random_array(rng, (3, 1, 12, 5), "int8")
    for x, y in (a, batched), (a[0, 0], batched), (a, b[:, 0]), (a[0, 0], b[:, 0]):
        np.testing.assert_array_equal(lw.matmul(x, y), x.astype(int) @ y)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("constant", [False, True])
def test_convolution(device, rng, kind, constant):
    left, right, zero_point = KINDS[kind]
    for groups, inputs, outputs in (1, 3, 40), (1, 8, 70), (3, 5, 44):
        x = random_bytes(rng, (2, 9, 11, groups * inputs), left)
        weights = random_bytes(rng, (groups * outputs, 3, 2, inputs), right, zero_point, axis=0)
        options = {"stride": (1, 2), "padding": ((1, 2), (0, 1)), "dilation": (2, 1)}
        given = [x.info, weights if constant else weights.info]
        layer = lw.conv2d.configure(*given, groups=groups, dtype="int32", device=device, **options)
        got = layer(*(lw.asarray(y, device) for y in ([x] if constant else [x, weights])))
        parts = zip(np.split(centred(x), groups, -1), np.split(centred(weights), groups))
        want = np.concatenate([networks.conv2d(*part, **options) for part in parts], -1)
        np.testing.assert_array_equal(got.numpy(), want)


def test_padding_is_the_zero_point(run):
    x = lw.Tensor(np.full((1, 2, 2, 1), 130, "uint8"), lw.Quantization(1, 128))
    weights = lw.Tensor(np.ones((1, 3, 3, 1), "int8"), lw.Quantization(1))
    assert run(lw.conv2d, x, weights, padding=1, dtype="int32").ravel().tolist() == [8] * 4


@pytest.mark.parametrize("rule", crossing(["fixed_point", "float"]))
@pytest.mark.parametrize("scale", [0.0004, 3.0])
def test_scaling_is_within_a_step_of_the_real_result(run, rng, rule, scale):
    x, weights = random_bytes(rng, (33, 6), "uint8"), random_bytes(rng, (50, 6), "int8", 0, axis=0)
    real, out = dequantize(x) @ dequantize(weights).T, lw.Quantization(scale, 100)
    got = run(lw.linear, x, weights, quantization=out, rule=rule)
    assert got.quantization == out
    # The fixed-point rule rounds twice.
    bound = 0.501 if rule == "float" else 1
    assert np.abs(got.numpy() - np.clip(real / scale + 100, 0, 255)).max() <= bound
    np.testing.assert_allclose(run(lw.linear, x, weights, dtype="float32"), real, 1e-5, 1e-9)


def test_refusals(rng):
    x, weights = random_bytes(rng, (2, 6), "uint8"), random_bytes(rng, (4, 6), "int8")
    for argument, arguments, options in [
        ("quantization", (x, weights), {}),
        ("weights", (x, weights.numpy()), {}),
        ("weights", (x, random_bytes(rng, (4, 6), "int8", axis=1)), {"dtype": "int32"}),
        ("bias", (x, weights, np.ones(4, "float32")), {"dtype": "int32"}),
        ("x", (np.ones((2, 6), "int16"), weights.numpy()), {}),
    ]:
        with pytest.raises(lw.ValidationError, match=f"linear: `{argument}`"):
            lw.linear(*arguments, **options)


def test_sums_never_wrap():
    x, weights = np.uint8([[255]]), np.int8([[127]])
    assert lw.linear(x, weights, np.int32([2**31 - 1])).item() == 2**31 - 1
    full = np.full((1, 33025), 255, "uint8")
    assert lw.linear(full, full).item() == 33025 * 255**2
    with pytest.raises(lw.ValidationError, match="at most 33025"):
        lw.linear(*[np.ones((1, 33026), "uint8")] * 2)


def test_a_quantized_bias_must_be_in_the_steps_of_the_sums():
    x = lw.Tensor(np.int8([[3]]), lw.Quantization(0.5))
    right, wrong = (lw.Tensor(np.int32([1]), lw.Quantization(scale)) for scale in (0.25, 0.5))
    assert lw.linear(x, x, right, dtype="int32").numpy().item() == 10
    with pytest.raises(lw.ValidationError, match="`bias`"):
        lw.linear(x, x, wrong, dtype="int32")
