"""`take_along_axis`, `gather_nd`, and the products of `scatter_nd`."""

import numpy as np
import pytest

import lanewise as lw


@pytest.mark.parametrize(("axis", "shape"), [(0, (7, 4, 19)), (1, (1, 2, 19)), (-1, (3, 4, 33))])
def test_take_along_axis(axis, shape, run, rng):
    x = rng.standard_normal((3, 4, 19), np.float32)
    indices = rng.integers(-x.shape[axis], x.shape[axis], shape)
    want = np.take_along_axis(x, indices, axis)
    np.testing.assert_array_equal(run(lw.take_along_axis, x, indices, axis), want, strict=True)


@pytest.mark.parametrize(("batch", "depth"), [(0, 1), (0, 3), (1, 1), (1, 2)])
def test_gather_nd(batch, depth, run, rng):
    x, indices = rng.standard_normal((3, 4, 19), np.float32), rng.integers(-3, 3, (3, 5, depth))
    want = x[(*[np.arange(3)[:, None]] * batch, *np.moveaxis(indices, -1, 0))]
    np.testing.assert_array_equal(run(lw.gather_nd, x, indices, batch), want, strict=True)


def test_coordinates_out_of_range_read_the_nearest_end(run):
    x = np.int32([[1, 2], [3, 4]])
    assert run(lw.gather_nd, x, np.int64([[2**40, -9], [-(2**63), 2]])).tolist() == [3, 2]


def test_one_scale_is_kept(run):
    x = lw.Tensor(np.uint8([[1, 2], [3, 4]]), lw.Quantization(0.5, 3))
    for gather, want in (lw.gather_nd, [3]), (lw.take_along_axis, [[2, 1], [4, 3]]):
        y = run(gather, x, np.int32([[1, 0]]))
        assert (y.numpy().tolist(), y.quantization) == (want, x.quantization)


def test_shapes_that_do_not_fit():
    x = np.zeros((2, 3))
    for shape, batch in ((4, 3), 0), ((4, 0), 0), ((4, 1), 1):
        with pytest.raises(lw.ValidationError, match="`indices` has shape"):
            lw.gather_nd(x, np.zeros(shape, int), batch)
    with pytest.raises(lw.ValidationError, match="`indices` has shape"):
        lw.take_along_axis(x, np.zeros(2, int))


@pytest.mark.parametrize(("overflow", "want"), [("saturate", [127, -6]), ("wrap", [44, -6])])
def test_scattered_products(overflow, want, run):
    arrays = np.int8([3, 2]), np.int32([[0], [1], [0]]), np.int8([10, -3, 10])
    assert run(lw.scatter_nd, *arrays, "mul", overflow=overflow).tolist() == want
