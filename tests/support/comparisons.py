"""Holds a result to its reference."""

import numpy as np

from support.dtypes import is_float, parameters_of


def assert_same(got, want):
    """The same shape, type and values, with the same signs of zero; any NaN equals any other."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if is_float(want.dtype):
        got, want = got.astype(np.float64), want.astype(np.float64)
        zeros = (want == 0) & (got == 0)
        np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]), "sign of 0")
    np.testing.assert_array_equal(got, want)


def assert_within(got, want, bound):
    """Each element is within its `bound` of `want`, or is the same NaN or infinity."""
    assert np.shape(got) == np.shape(want)
    got, want = np.asarray(got).astype(np.float64), np.asarray(want).astype(np.float64)
    with np.errstate(invalid="ignore"):
        near = np.isfinite(want) & (np.abs(got - want) <= bound)
    wrong = ~(near | (got == want) | (np.isnan(got) & np.isnan(want)))
    assert not wrong.any(), (
        f"{wrong.sum()} of shape {want.shape} differ, first at {np.argwhere(wrong)[0]}: "
        f"{got[wrong][:4]} for {want[wrong][:4]}"
    )


def assert_quantized(got, real, quantization, *, slack=1e-3):
    """`got` holds the nearest step to each real value; within `slack` of a tie, either will do."""
    assert got.quantization == quantization
    assert got.shape == np.shape(real)
    scale, zero_point = parameters_of(quantization, got.ndim)
    info = np.iinfo(got.dtype)
    want = np.clip(real / scale + zero_point, info.min, info.max)
    np.testing.assert_allclose(got.numpy().astype(np.float64), want, rtol=0, atol=0.5 + slack)


def relative_error(got, want):
    """The L2 norm of the difference over that of `want`."""
    assert got.shape == want.shape
    return np.linalg.norm(got.astype(np.float64) - want) / np.linalg.norm(want)
