"""transpose, matrix_transpose, reshape and strided_slice."""

import numpy as np
import pytest
from support import (
    ALL_TYPES,
    BY_SIZE,
    assert_same,
    broadcast,
    crossing,
    dequantize,
    random_array,
    random_index,
    random_quantized,
    random_reshape,
    random_shape,
    views_on,
)

import lanewise as lw

SIDES = [1, 2, 3, 4, 7, 8, 15, 16, 17, 31, 33, 63, 64, 65, 129, 257]


@pytest.mark.parametrize("dtype", crossing(BY_SIZE, "uint8", "float32"))
def test_matrices_around_every_tile_size(run, rng, dtype):
    for shape in [*((h, w) for h in SIDES for w in SIDES), (3, 2, 33, 70), (1031, 1024)]:
        x = random_array(rng, shape, dtype)
        got = run(lw.matrix_transpose, x)
        assert got.flags.c_contiguous and not np.shares_memory(got, x)
        assert_same(got, np.swapaxes(x, -1, -2))


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_every_bit_pattern_survives(run, rng, dtype):
    raw = random_array(rng, (19, 35 * np.dtype(dtype).itemsize), "uint8")
    x = (raw & 1 if dtype == "bool" else raw).view(dtype)
    got = run(lw.transpose, x)
    assert (got.dtype, got.tobytes()) == (x.dtype, x.T.tobytes())


@pytest.mark.parametrize("dtype", BY_SIZE)
@pytest.mark.parametrize("channels", [2, 3, 4, 5])
def test_images_to_planes_and_back(run, rng, dtype, channels):
    image = random_array(rng, (2, 91, 93, channels), dtype)
    planes = run(lw.transpose, image, (0, 3, 1, 2))
    assert_same(planes, image.transpose(0, 3, 1, 2))
    assert_same(run(lw.transpose, planes, (0, 2, 3, 1)), image)


def test_random_permutations(run, rng):
    for _ in range(100):
        x = random_array(rng, random_shape(rng, rng.integers(7), 6), "int16")
        axes = [int(a) - x.ndim * int(rng.integers(2)) for a in rng.permutation(x.ndim)]
        assert_same(run(lw.transpose, x, axes), x.transpose(axes))
        assert_same(run(lw.transpose, x), x.T)


def test_layouts(device, rng):
    x = random_array(rng, (3, 21, 70), "int16")
    for view in views_on(device, x):
        assert_same(lw.matrix_transpose(view).numpy(), np.swapaxes(x, 1, 2))
        assert_same(lw.reshape(view, (7, -1)).numpy(), x.reshape(7, -1))
        assert_same(lw.strided_slice(view, np.s_[1:, ::-2]).numpy(), x[1:, ::-2])
    for repeated in (broadcast(x, 1), broadcast(x, 2)):
        assert_same(lw.matrix_transpose(repeated), np.swapaxes(repeated, 1, 2))


def test_random_reshapes_copy(run, rng):
    for _ in range(50):
        x = random_array(rng, random_shape(rng, rng.integers(5), 6), "int16").T
        shape = random_reshape(rng, x.shape)
        got = run(lw.reshape, x, (-1, *shape[1:]))
        assert_same(got, x.reshape(shape))
        assert not np.shares_memory(got, x)


def test_random_slices(run, rng):
    for _ in range(300):
        x = random_array(rng, random_shape(rng, rng.integers(5)), "int16")
        index = random_index(rng, x.shape)
        assert_same(run(lw.strided_slice, x, index), x[index])


def test_one_slice_of_many_lengths(run):
    for index in np.s_[2:5, -3:, :-2, ::-1, 4::-2, -9:9:3, 3:1]:
        for n in [8, *range(12)]:
            x = np.arange(n, dtype="int16")
            assert_same(run(lw.strided_slice, x, index), x[index])


def test_empty_arrays(run):
    x = np.zeros((2, 0, 3), "int16")
    assert run(lw.matrix_transpose, x).shape == (2, 3, 0)
    assert run(lw.reshape, x, (5, -1)).shape == (5, 0)


@pytest.mark.parametrize("axis", [None, 0, 2])
def test_quantization_follows_its_axis(run, rng, axis):
    x = random_quantized(rng, (4, 6, 5), axis=axis)
    real, index = dequantize(x), np.s_[::-2, 1, 1:4]
    assert_same(dequantize(run(lw.transpose, x, (1, 2, 0))), real.transpose(1, 2, 0))
    assert_same(dequantize(run(lw.reshape, x, (4, 2, 3, 5))), real.reshape(4, 2, 3, 5))
    assert_same(dequantize(run(lw.strided_slice, x, index)), real[index])


@pytest.mark.parametrize(
    ("dtype", "channels"), [("uint8", 11), ("uint8", 17), ("int16", 33), ("float32", 21)]
)
def test_many_pixels_to_planes_and_back(run, rng, dtype, channels):
    x = random_array(rng, (2, 1031, channels), dtype)
    planes = run(lw.transpose, x, (0, 2, 1))
    assert_same(planes, x.transpose(0, 2, 1))
    assert_same(run(lw.transpose, planes, (0, 2, 1)), x)
