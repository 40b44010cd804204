import numpy as np
import pytest
from support import random_shape

import lanewise as lw


def test_ranges():
    window = lw.Window(range(2, 8, 3), (1, 5), [0, 4, 2])
    assert list(window) == [range(2, 8, 3), range(1, 5), range(0, 4, 2)]
    assert (window.shape, window.size, len(window), window[-2]) == ((2, 4, 2), 16, 3, range(1, 5))
    assert np.zeros((9, 9, 9))[window.slices].shape == window.shape
    assert {lw.Window.covering((2, 3))} == {lw.Window((0, 2), range(3))}


@pytest.mark.parametrize("bad", [(3, 2), (0, 5, 2), (0, 4, 0), (4, 0, -1), (0, 1.5), (1,), 4])
def test_bad_range(bad):
    with pytest.raises(lw.ValidationError, match="`ranges`"):
        lw.Window(bad)


def test_the_first_parts_take_the_remainder():
    parts = lw.Window((4, 24, 2)).split(4)
    assert [part.bounds[0] for part in parts] == [(4, 10, 2), (10, 16, 2), (16, 20, 2), (20, 24, 2)]
    assert [part.size for part in lw.Window((0, 2)).split(4)] == [1, 1, 0, 0]
    assert lw.Window().split(3) == [lw.Window()]


@pytest.mark.parametrize(("shape", "axis"), [((4, 100), 0), ((3, 5, 100), 1), ((1, 2, 3), 2)])
def test_the_default_axis_is_the_outermost_that_is_long_enough(shape, axis):
    window = lw.Window.covering(shape)
    assert window.split(4) == window.split(4, axis) == window.split(4, axis - len(shape))


def test_parts_cover_each_iteration_once(rng):
    for _ in range(100):
        shape = random_shape(rng, rng.integers(1, 4))
        window, n, visits = lw.Window.covering(shape), rng.integers(1, 12), np.zeros(shape)
        parts = window.split(n, rng.choice([None, 0, -1]))
        for part in parts:
            assert window.contains(part)
            visits[part.slices] += 1
        assert len(parts) == n
        assert (visits == 1).all()


@pytest.mark.parametrize("arguments", [(0,), (1.5,), (2, 1), (2, -2), (2, "x")])
def test_bad_split(arguments):
    with pytest.raises(lw.ValidationError):
        lw.Window((0, 4)).split(*arguments)


@pytest.mark.parametrize(
    ("ranges", "inside"),
    [
        ([(2, 10, 2)], True),
        ([(4, 8, 2)], True),
        ([(4, 4, 2)], True),
        ([(0, 4, 2)], False),
        ([(4, 12, 2)], False),
        ([(4, 8, 1)], False),
        ([(3, 7, 2)], False),
        ([(4, 8, 2), (0, 1)], False),
    ],
)
def test_the_sub_window_rule(ranges, inside):
    assert lw.Window((2, 10, 2)).contains(lw.Window(*ranges)) == inside
