"""Choosing among enlarged scores plane by plane gives what the plain operators give."""

import numpy as np
import pytest

import lanewise as lw


@pytest.mark.parametrize(
    ("dtype", "method", "keepdims"), [("uint8", "bilinear", False), ("float32", "nearest", True)]
)
def test_planes_change_no_choice(dtype, method, keepdims, rng, run):
    def enlarged(x):
        return lw.resize(x, shape=(23, 37), method=method, grid="corners")

    x = rng.integers(0, 40, (2, 5, 6, 21)).astype(dtype)
    chosen = run(lw.compile(lambda x: lw.argmax(enlarged(x), -1, keepdims=keepdims)), x)
    assert np.array_equal(chosen, np.argmax(run(enlarged, x), -1, keepdims=keepdims))
