"""Inverse and hyperbolic functions, and the others that keep every digit near 0."""

import numpy as np
import pytest
from references.elementwise import TRIGONOMETRY

import lanewise as lw


@pytest.mark.parametrize("name", TRIGONOMETRY)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_against_numpy(name, dtype, run, rng):
    limits = np.finfo(dtype)
    near_one = 1 + 2.0 ** rng.uniform(-limits.nmant, 0, 500) * rng.choice([-1, 1], 500)
    anywhere = 2.0 ** rng.uniform(limits.minexp + 2, limits.maxexp - 1, 1000)
    edges = [0, 1, np.inf, np.nan, limits.max, np.log(limits.max) + 0.5]
    sizes = np.concatenate([edges, near_one, anywhere, rng.uniform(0, 1, 999), range(2, 99)])
    x = np.concatenate([sizes, -sizes]).astype(dtype)
    with np.errstate(all="ignore"):
        want = getattr(np, name)(x.astype(np.float64)).astype(dtype)
    got = run(getattr(lw, name), x)
    np.testing.assert_allclose(got, want, 4 * limits.eps, strict=True)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize(
    "x", [np.float32([np.nan, -np.inf, -2, 0, 1e-30]), np.int8([-128, 0, 5]), np.uint8([0, 255])]
)
def test_sign(x, run):
    np.testing.assert_array_equal(run(lw.sign, x), np.sign(x), strict=True)
