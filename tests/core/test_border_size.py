import dataclasses

import pytest

import lanewise as lw


@pytest.mark.parametrize(
    ("sizes", "sides", "empty", "uniform"),
    [
        ((), (0, 0, 0, 0), True, True),
        ((3,), (3, 3, 3, 3), False, True),
        ((1, 2), (1, 2, 1, 2), False, False),
        ((1, 2, 3, 4), (1, 2, 3, 4), False, False),
        ((0, 0, 0, 1), (0, 0, 0, 1), False, False),
    ],
)
def test_constructors(sizes, sides, empty, uniform):
    border = lw.BorderSize(*sizes)
    assert (border.top, border.right, border.bottom, border.left) == sides
    assert (border.empty, border.uniform) == (empty, uniform)
    assert {border} == {lw.BorderSize(*sides)}


@pytest.mark.parametrize("sizes", [(1, 2, 3), (1,) * 5, (-1,), (1.0,), (True,), ("1",), (1, None)])
def test_bad_sizes(sizes):
    with pytest.raises(lw.ValidationError):
        lw.BorderSize(*sizes)


@pytest.mark.parametrize(
    ("size", "scale", "scaled"), [(3, 0.5, 1), (100, 0.29, 29), (3, 2, 6), (3, 0, 0)]
)
def test_scaling_is_in_float32_and_truncates(size, scale, scaled):
    assert lw.BorderSize(size, 0) * scale == lw.BorderSize(scaled, 0)
    assert scale * lw.BorderSize(0, size) == lw.BorderSize(0, scaled)


@pytest.mark.parametrize("scale", [-1, float("nan"), float("inf"), "2"])
def test_bad_scale(scale):
    with pytest.raises(lw.ValidationError, match="`scale`"):
        lw.BorderSize(1) * scale


def test_limit():
    assert lw.BorderSize(1, 5, 2, 7).limit(lw.BorderSize(3)) == lw.BorderSize(1, 3, 2, 3)
    with pytest.raises(lw.ValidationError, match="`other`"):
        lw.BorderSize(1).limit(3)


def test_immutable():
    original = alias = lw.BorderSize(2)
    alias *= 2
    original.limit(lw.BorderSize())
    assert (original, alias) == (lw.BorderSize(2), lw.BorderSize(4))
    with pytest.raises(dataclasses.FrozenInstanceError):
        original.top = 1
