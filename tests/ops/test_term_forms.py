"""Products whose terms take another form on AArch64: weights with one zero point, and float16."""

import numpy as np
import pytest
from references import networks
from support import random_array, relative_error

import lanewise as lw
from lanewise.backends.cpu.targets import host_target

SIGNS = [("uint8", "uint8"), ("uint8", "int8"), ("int8", "uint8"), ("int8", "int8")]
HAS_HALVES = "half_multiply_add" in host_target().instructions


def quantized(rng, shape, dtype, step):
    """Random bytes whose zero point is `step` above the lowest, and their distances from it."""
    values, zero = random_array(rng, shape, dtype, extreme=True), np.iinfo(dtype).min + step
    return lw.Tensor(values, lw.Quantization(0.5, zero)), values.astype(np.int64) - zero


@pytest.mark.parametrize("left, right", SIGNS)
def test_matrices_with_one_zero_point_each(run, rng, left, right):
    shapes = [(1, 1, 1), (5, 0, 3), (9, 3, 17), (13, 40, 64), (7, 2053, 19)]
    for (m, k, n), steps in zip(shapes, [(3, 255), (9, 9), (0, 77), (128, 0), (255, 129)]):
        a, x = quantized(rng, (2, m, k), left, steps[0])
        b, y = quantized(rng, (2, k, n), right, steps[1])
        np.testing.assert_array_equal(run(lw.matmul, a, b, dtype="int32"), x @ y)


@pytest.mark.parametrize("left, right", SIGNS[:2])
@pytest.mark.parametrize("groups, inputs", [(1, 3), (1, 16), (2, 13)])
def test_padding_and_odd_channels_with_one_zero_point(rng, left, right, groups, inputs):
    x, pixels = quantized(rng, (1, 9, 11, groups * inputs), left, 200)
    weights, factors = quantized(rng, (groups * 16, 3, 3, inputs), right, 37)
    layer = lw.conv2d.configure(x.info, weights, padding=1, groups=groups, dtype="int32")
    parts = zip(np.split(pixels, groups, -1), np.split(factors, groups))
    want = [networks.conv2d(*part, padding=[(1, 1)] * 2) for part in parts]
    np.testing.assert_array_equal(layer(x).numpy(), np.concatenate(want, -1))


def test_weights_serve_inputs_of_either_sign(rng):
    """The zero points 200 and -56 are the same byte."""
    weights, factors = quantized(rng, (24, 16), "int8", 128)
    for dtype, step in ("uint8", 200), ("int8", 72):
        x, rows = quantized(rng, (5, 24), dtype, step)
        product = lw.matmul.configure(x.info, weights, dtype="int32")
        np.testing.assert_array_equal(product(x).numpy(), rows @ factors)


@pytest.mark.parametrize("m, k, n", [(47, 30, 32), (11, 4099, 45)])
def test_the_error_of_float16_does_not_grow_with_depth(rng, m, k, n):
    a, b = (random_array(rng, shape, "float32") for shape in ((m, k), (k, n)))
    exact, info = a.astype(np.float64) @ b, lw.TensorInfo(a.shape, a.dtype)
    for got in lw.matmul(a, b, precision="f16"), lw.matmul.configure(info, b, precision="f16")(a):
        assert got.dtype == np.float32
        error = relative_error(got, exact)
        assert 1e-6 < error < 1.5e-3 if HAS_HALVES else error < 1e-6
    assert relative_error(lw.matmul.configure(info, b)(a), exact) < 1e-6


def test_float16_is_exact_where_its_blocks_are():
    """The whole sum is beyond float16's range."""
    x, weights = np.full((1, 5, 6, 2000), 4, "float32"), np.full((16, 2, 2, 2000), 8, "float32")
    assert (lw.conv2d(x, weights, precision="f16") == 8000 * 32).all()
