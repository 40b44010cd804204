"""The kernels that large maps get for short rows and small strides."""

import numpy as np
import pytest
from support import assert_same, guarded, random_array

import lanewise as lw

# A shape for a length, and an index.
VIEWS = {
    "reversed": (lambda n: (70, n), np.s_[:, ::-1]),
    "every second": (lambda n: (70, 2 * n - 1), np.s_[:, ::2]),
    "every third, reversed": (lambda n: (70 * n,), np.s_[::-3]),
    "mirrored pixels": (lambda n: (30, n, 3), np.s_[:, ::-1]),
    "mirrored words": (lambda n: (70, n, 2), np.s_[:, ::-1]),
    "swapped channels": (lambda n: (30, n, 3), np.s_[..., ::-1]),
    "dropped channel": (lambda n: (30, n, 4), np.s_[..., 1:]),
    "short runs": (lambda n: (30, n, 40), np.s_[..., 29:]),
}


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("name", VIEWS)
def test_copies_stay_inside_their_arrays(rng, name, dtype):
    shape, index = VIEWS[name]
    for n in (64, 65, 127, 193):
        x = random_array(rng, shape(n), dtype)
        for side in ("start", "end"):
            out = guarded(np.ones_like(x[index], order="C"), side)
            assert_same(lw.strided_slice(guarded(x, side), index, out=out), x[index])


def test_runs_move_as_wider_elements(run, rng):
    x = random_array(rng, (67, 45, 5, 4), "uint8")
    assert_same(run(lw.transpose, x, (2, 1, 0, 3)), x.transpose(2, 1, 0, 3))
    assert_same(run(lw.strided_slice, x, np.s_[..., 1:3]), x[..., 1:3])


@pytest.mark.parametrize("channels", [2, 3, 8])
def test_operands_of_each_channel_and_each_pixel(rng, set_threads, channels):
    set_threads(2)
    function = lw.compile(lambda x, a, b, c: (x - a) * b + c * 2)
    x = random_array(rng, (3, 4099, channels), "float32")
    a, b, c = (random_array(rng, s, "float32") for s in [(channels,), (4099, 1), (3, 1, 1)])
    want = (x - a) * b + c * 2
    assert_same(function(x, a, b, c), want)
    assert_same(function(x, a, b, c, out=x), want)


@pytest.mark.parametrize("width", [3, 8])
def test_narrow_rows_of_a_table(rng, width):
    x, indices = random_array(rng, (50, width), "uint8"), rng.integers(0, 50, 3000)
    out = guarded(np.ones((3000, width), "uint8"), "end")
    assert_same(lw.take(guarded(x, "end"), indices, 0, out=out), x[indices])


def test_mixed_types(rng):
    x, limits = random_array(rng, (2001, 3), "uint8"), np.float32([50, 100, 200])
    mask = lw.greater(x, limits)
    assert_same(mask, x > limits)
    assert_same(lw.where(mask[:, ::-1], x, limits), np.where(mask[:, ::-1], x, limits))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("width", [9, 16, 17, 34, 63, 64, 65])
def test_many_short_rows_with_a_broadcast_operand(rng, set_threads, width, dtype):
    set_threads(2)
    x = random_array(rng, (1031, 3, width), dtype)
    for shape in (width,), (1031, 1, width), (1031, 3, 1):
        other = random_array(rng, shape, dtype)
        for side in ("start", "end"):
            out = guarded(x, side)
            lw.subtract(out, guarded(other, side), overflow="wrap", out=out)
            assert_same(out, x - other)
    assert_same(
        lw.transpose(x.reshape(3, -1, width), (1, 0, 2)), x.reshape(3, -1, width).swapaxes(0, 1)
    )


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("shape", [(3, 32, 61), (3, 1787, 2), (2, 5, 33, 70), (4, 31, 90)])
def test_a_few_planes_that_are_turned_and_interleaved(rng, shape, dtype):
    x = random_array(rng, shape, dtype)
    axes = (*range(x.ndim - 3), -1, -2, -3)
    for side in ("start", "end"):
        out = guarded(np.empty(x.transpose(axes).shape, dtype), side)
        assert_same(lw.transpose(guarded(x, side), axes, out=out), x.transpose(axes))
