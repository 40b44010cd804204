"""The accuracy of the elementary functions, over the whole range of float32 and float64."""

import math
import platform

import numpy as np
import pytest
from support import assert_same, run_python
from support.operands import pairs, samples, ulps
from support.selection import each_type

import lanewise as lw
from lanewise import lang
from lanewise.graph.primitives import elementwise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAMES = ["exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "erf"]
TYPES = ["float32", "float64"]
# Among the floats that come closest to a multiple of pi / 2.
HARD_ANGLES = {
    "float32": [252.89821, 16367173 * 2.0**72, 10741887 * 2.0**11],
    "float64": [45.553093477052, 6381956970095103 * 2.0**797, 14461176.67027838],
}


def function(name):
    return lw.compile(lambda *x: elementwise(getattr(lang, name), *x))


def reference(name, *arrays):
    """In more digits than the arrays have, where the platform has such a type."""
    if name == "erf":
        return np.vectorize(math.erf)(arrays[0].astype("float64"))
    wider = np.float64 if arrays[0].dtype == "float32" else np.longdouble
    return getattr(np, name)(*(x.astype(wider) for x in arrays))


def arguments(rng, dtype):
    sizes = 2 ** rng.uniform(-30, 30, 20_000) * rng.choice([-1, 1], 20_000)
    turns = np.arange(1, 5000) * (np.pi / 2)
    ranges = [rng.uniform(-limit, limit, 10_000) for limit in (2, 7, 110, 760)]
    parts = [samples(rng, dtype, 40_001), sizes, 1 + sizes, turns, HARD_ANGLES[dtype], *ranges]
    return np.concatenate(parts).astype(dtype)


def check(call, rng, name, dtype):
    x = arguments(rng, dtype)
    error = ulps(call(function(name), x), reference(name, x))
    assert error.max() <= 4, (name, x[error.argmax()])


@pytest.mark.parametrize("name", NAMES)
@each_type(TYPES, opencl=TYPES)
def test_within_4_ulp(run, rng, name, dtype):
    check(run, rng, name, dtype)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
def test_within_4_ulp_without_fused_multiply_add():
    code = """
        from test_elementary import NAMES, TYPES, check
        for name in NAMES:
            for dtype in TYPES:
                check(lambda f, x: f(x), np.random.default_rng(0), name, dtype)
    """
    run_python(code, LANEWISE_TARGET="x86_64-baseline")


@pytest.mark.parametrize("dtype", TYPES)
def test_exact_values(dtype):
    zeros, large = np.array([0.0, -0.0], dtype), np.array([30, -np.inf], dtype)
    for odd in (lw.sin, lw.tanh, lw.erf):
        assert_same(odd(zeros), zeros)
    for one_at_zero in (lw.cos, lw.exp):
        assert_same(one_at_zero(zeros), zeros + 1)
    for bounded in (lw.tanh, lw.erf):
        assert_same(bounded(large), np.sign(large))
    assert_same(lw.log(zeros + 1), abs(zeros))


@pytest.mark.cross_section
def test_a_huge_angle_leaves_its_neighbours_alone(run, rng):
    x = rng.uniform(-6000, 6000, 999).astype("float32")
    mixed = np.where(np.arange(999) % 7 == 0, np.float32(1e30), x)
    got = run(lw.sin, mixed)
    assert_same(got[mixed == x], run(lw.sin, x)[mixed == x])
    assert ulps(got, reference("sin", mixed)).max() <= 4


@each_type(TYPES, opencl=TYPES)
def test_power(run, rng, dtype):
    x, y = pairs(rng, dtype)
    got, want = run(lw.power, x, y), reference("power", x, y)
    assert ulps(got, want).max() <= 4
    assert_same(np.signbit(got[~np.isnan(got)]), np.signbit(want[~np.isnan(got)]))
    # The hardest: a large result from a base near 1.
    x = rng.uniform(0.5, 2, 50_000).astype(dtype)
    y = (rng.uniform(-1, 1, 50_000) * np.log(np.finfo(dtype).max) / np.log(x)).astype(dtype)
    assert ulps(run(lw.power, x, y), reference("power", x, y)).max() <= 4


@pytest.mark.parametrize("dtype", TYPES)
def test_whole_powers_are_exact(dtype):
    x, y = np.arange(-200, 200)[:, None], np.arange(25)
    want = x.astype(object) ** y
    fits = abs(want) < 2**24
    assert (lw.power(x.astype(dtype), y.astype(dtype))[fits] == want[fits]).all()


@each_type(TYPES, opencl=["float64"])
def test_fmod_is_exact(run, rng, dtype):
    x, y = (rng.permutation(arguments(rng, dtype)) for _ in range(2))
    assert_same(run(function("fmod"), x, y), np.fmod(x, y))


@each_type(TYPES, opencl=["float32"])
def test_the_quicker_relatives_of_exp(run, rng, dtype):
    x = arguments(rng, dtype)
    below = -abs(x)
    assert ulps(run(function("negative_exp2"), below), reference("exp2", below)).max() <= 4
    want = np.vectorize(math.erfc)(-x.astype("float64") / math.sqrt(2)) / 2
    got = run(function("normal_cdf"), x)
    np.testing.assert_allclose(got, want, rtol=0, atol=1.5 * np.finfo(dtype).eps)
