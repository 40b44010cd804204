"""The comparison with recorded cases must be able to fail."""

import numpy as np
import pytest

from acl import tolerance

EXACT = {"abs": 0, "rel": 0}


@pytest.mark.parametrize(
    ("got", "want", "rule", "passes"),
    [
        (3, 4, {"abs": 1}, True),
        (2, 4, {"abs": 1}, False),
        (110, 100, {"rel": 0.1}, True),
        (111, 100, {"abs": 1, "rel": 0.1}, False),
        (np.nan, np.nan, {}, True),
        (np.nan, 0, {"abs": 1}, False),
        (np.inf, np.inf, {}, True),
        (1, np.inf, {"rel": 0.1}, False),
        (np.uint8(255), np.uint8(0), {"abs": 1}, False),
        (255, 0, {"abs": 1, "modulus": 256}, True),
        (254, 0, {"abs": 1, "modulus": 256}, False),
    ],
)
def test_one_element(got, want, rule, passes):
    assert tolerance.passing(got, want, EXACT | rule) == passes


def test_a_share_of_the_elements_may_fail():
    rule = EXACT | {"mismatch_fraction": 0.25}
    tolerance.assert_elements_match(np.array([1, 0, 0, 0]), np.zeros(4), rule)
    with pytest.raises(AssertionError, match="2 of 4 differ"):
        tolerance.assert_elements_match(np.array([1, 1, 0, 0]), np.zeros(4), rule)


def test_only_the_defined_part_is_compared():
    want, region = np.arange(12).reshape(3, 4), {"y": 1, "x": 1, "height": 1, "width": 2}
    for got in (want, want[1:2, 1:3]):
        assert [x.tolist() for x in tolerance.defined_parts(got, want, region)] == [[[5, 6]]] * 2
    assert tolerance.defined_parts(-want, want, mask=want > 9)[0].tolist() == [-10, -11]


@pytest.mark.parametrize(
    ("points", "strength"),
    [([[1, 2]], [5]), ([[1, 2], [3, 4], [0, 0]], [5, 6, 7]), ([[3, 4], [1, 2]], [6, 9])],
    ids=["missing", "extra", "wrong strength"],
)
def test_unmatched_keypoints_are_counted(points, strength):
    want = {"points": np.array([[1, 2], [3, 4]]), "strength": [5, 6]}
    got = {"points": np.array(points), "strength": strength}
    tolerance.assert_keypoints_match(got, want, EXACT | {"unmatched_fraction": 0.5})
    with pytest.raises(AssertionError):
        tolerance.assert_keypoints_match(got, want, EXACT | {"unmatched_fraction": 0.4})
