"""Layout's views select the same positions as NumPy's."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from support import assert_same, random_index, random_reshape, random_shape

from lanewise.core import shapes
from lanewise.core.layout import Layout, dense_strides


def positions(layout):
    grids = np.indices(layout.shape, np.int64)
    return np.int64(layout.offset) + sum(grid * s for grid, s in zip(grids, layout.strides))


def random_views(rng, count=300):
    """Pairs of a Layout and the NumPy view whose values are its positions."""
    for _ in range(count):
        shape = random_shape(rng, rng.integers(1, 5), 6)
        array = np.arange(np.prod(shape)).reshape(shape)
        layout = Layout(shape, dense_strides(shape), 0)
        if rng.random() < 0.6:
            index = random_index(rng, shape)
            array, layout = np.asarray(array[index]), layout.picked(shapes.picks(shape, index))
        if rng.random() < 0.4:
            axes = rng.permutation(array.ndim).tolist()
            array, layout = array.transpose(axes), layout.permuted(axes)
        yield layout, array


def test_indexing_and_permuting(rng):
    for layout, array in random_views(rng):
        assert_same(positions(layout), array)
        if array.size:
            assert layout.span == (array.min(), array.max() + 1)


def test_reshaping_is_a_view_whenever_numpys_is(rng):
    for layout, array in random_views(rng, 1000):
        shape = random_reshape(rng, array.shape)
        got, want = layout.reshaped(shape), array.reshape(shape)
        assert (got is not None) == (array.size == 0 or np.shares_memory(want, array))
        if got is not None:
            assert_same(positions(got), want)


def test_broadcasting(rng):
    for layout, array in random_views(rng):
        shape = (2, *(3 if n == 1 else n for n in array.shape))
        assert_same(positions(layout.broadcast(shape)), np.broadcast_to(array, shape))


def test_cropping_and_windows():
    layout, array = Layout((3, 11), (11, 1), 0), np.arange(33).reshape(3, 11)
    assert_same(positions(layout.cropped(1, 2, 5)), array[:, 2:7])
    for axis in (1, -1):
        windows = layout.windows(axis, count=3, step=3, size=3, dilation=2)
        assert_same(positions(windows), sliding_window_view(array, 5, axis=1)[:, ::3, ::2])


def test_shapes_broadcast_as_in_numpy(rng):
    for _ in range(500):
        a, b = (tuple(rng.integers(0, 3, rng.integers(4)).tolist()) for _ in range(2))
        try:
            want = np.broadcast_shapes(a, b)
        except ValueError:
            want = None
        assert shapes.broadcast(a, b) == want
