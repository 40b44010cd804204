"""The ways to hold a result to its reference. Most return a case's `verify`."""

import ml_dtypes
import numpy as np
from support import assert_same, assert_within, dequantize, epsilon, exact, is_float

import lanewise as lw


def same_as(want):
    return lambda got: assert_same(got, want)


def equal_to(want):
    """Like `same_as`, where a zero may have either sign."""

    def verify(got):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_array_equal(*(exact(x) if is_float(x.dtype) else x for x in (got, want)))

    return verify


def close_to(want, bound, dtype):
    """`bound` is absolute, for all elements or for each."""

    def verify(got):
        assert got.dtype == dtype
        assert_within(got, want, bound)

    return verify


def each_of(*checks):
    """For a call with several results."""

    def verify(results):
        for check, got in zip(checks, results, strict=True):
            check(got)

    return verify


def rounded(want, bound, dtype, quantization=None):
    """The result is a value within `bound` of `want`, as `dtype` and `quantization` store it."""
    want, bound = np.asarray(want, "float64"), np.nan_to_num(bound)

    def floats(got):
        assert got.dtype == dtype
        info = ml_dtypes.finfo(got.dtype)
        most = np.where(np.isinf(want), np.inf, float(info.max))  # Beyond it, either will do.
        last_place = epsilon(dtype) / 2 * abs(want) + float(info.smallest_normal)
        assert_within(*(np.clip(x, -most, most) for x in (exact(got), want)), bound + last_place)

    def steps(got):
        assert (got.dtype, got.quantization) == (dtype, quantization)
        info = np.iinfo(dtype)
        low, high = (
            dequantize(lw.Tensor(np.full(want.shape, end, dtype), quantization))
            for end in (info.min, info.max)
        )
        step = (high - low) / (info.max - info.min)
        inside = np.fmin(np.fmax(want, low), high)  # NaN gives the lowest value.
        ulps = 2 * epsilon("float32")  # Of the real value, and of its number of steps.
        slack = bound + ulps * abs(inside) + min(ulps * info.max, 0.002) * step
        assert_within(dequantize(got), inside, step / 2 + slack)

    return floats if quantization is None else steps


def assert_rounded(got, want, slack, dtype, rounding="nearest"):
    """`got` is what saturation and rounding make of a value within `slack` of `want`."""
    assert got.dtype == dtype
    if is_float(dtype):
        return assert_within(got, want, slack)
    slack, info = np.nan_to_num(slack, posinf=0), np.iinfo(dtype)
    low, high = (np.clip(np.nan_to_num(want + x), info.min, info.max) for x in (-slack, slack))
    if rounding == "nearest":
        low, high = np.ceil(low - 0.5), np.floor(high + 0.5)
    else:
        low, high = np.trunc(low), np.trunc(high)
    return assert_within(got, (low + high) / 2, (high - low) / 2)


def rounded_pixels(*expected):
    return lambda got: assert_rounded(got, *expected)
