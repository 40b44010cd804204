"""Measurements as values, and what counts as close or better."""

import operator
import random

import numpy as np
import pytest

from lanewise.tuning import Measurement

ARITHMETIC = {
    operator.add: 9.5,
    operator.sub: 5.5,
    operator.mul: 15.0,
    operator.truediv: 3.75,
    operator.floordiv: 3.0,
}


@pytest.mark.parametrize(("how", "expected"), ARITHMETIC.items())
def test_arithmetic(how, expected):
    assert how(Measurement(7.5), Measurement(2.0)) == Measurement(expected)


@pytest.mark.parametrize(("exponent", "expected"), [(2, 16), (0.5, 2), (np.float32(-1), 0.25)])
def test_power(exponent, expected):
    assert Measurement(4.0) ** exponent == Measurement(expected)


@pytest.mark.parametrize("how", [*ARITHMETIC, operator.lt, operator.ge])
@pytest.mark.parametrize("other", [2, 2.0, "2", (2.0,), None])
def test_the_other_side_must_be_a_measurement(how, other):
    with pytest.raises(TypeError):
        how(Measurement(1.0), other)
    with pytest.raises(TypeError):
        how(other, Measurement(1.0))


@pytest.mark.parametrize("exponent", [Measurement(2.0), "2", None])
def test_an_exponent_must_be_a_number(exponent):
    with pytest.raises(TypeError):
        Measurement(1.0) ** exponent


def test_it_is_an_immutable_ordered_value():
    one, two = Measurement(1.0), Measurement(2.0)
    assert sorted({two, one, Measurement(1.0)}) == [one, two]
    with pytest.raises(AttributeError):
        one.ms = 3.0


def test_a_difference_of_exactly_the_tolerance_is_not_close():
    fast, slow = Measurement(1.0), Measurement(1.25)
    assert not fast.is_close_to(slow, 0.25) and fast.is_better_than(slow, 0.25)
    assert fast.is_close_to(slow, 0.26) and not fast.is_better_than(slow, 0.26)
    assert not fast.is_close_to(fast, 0) and not fast.is_better_than(fast, 0)


def test_two_times_are_close_or_exactly_one_is_better():
    rng = random.Random(0)
    for _ in range(500):
        x, y, tol = rng.randrange(20), rng.randrange(20), rng.randrange(1, 8)
        a, b = Measurement(x / 8), Measurement(y / 8)
        verdicts = a.is_better_than(b, tol / 8), b.is_better_than(a, tol / 8)
        assert verdicts == (x + tol <= y, y + tol <= x)
        assert a.is_close_to(b, tol / 8) == b.is_close_to(a, tol / 8) == (not any(verdicts))
