"""Options that make no sense end quickly, in a result or an `lw.Error`."""

import numpy as np
import pytest
from absurd_options import faults, validate
from support import operators

import lanewise as lw


@pytest.mark.parametrize("name", sorted(operators()))
def test_no_other_error(name):
    assert [*faults(name, lambda _, arguments: validate(name, arguments))] == []


@pytest.mark.parametrize("size", [33, 40, 2**40])
def test_a_long_local_response(run, rng, size):
    x = rng.standard_normal((1, 2, 2, 37), "float32")
    distance = np.arange(37)[:, None] - np.arange(37)
    is_near = (-((size - 1) // 2) <= distance) & (distance <= size // 2)
    got = run(lw.local_response_norm, x, size, alpha=1, is_scaled=False)
    np.testing.assert_allclose(got, x / np.sqrt(1 + np.float64(x) ** 2 @ is_near), rtol=1e-5)


def test_roi_align_bounds_its_samples():
    x, rois = np.ones((1, 4, 4, 1), "float32"), np.float32([[0, 0, 0, 2, 2]])
    with pytest.raises(lw.ValidationError, match="`sampling_ratio` is 1025; expected at most 1024"):
        lw.roi_align(x, rois, 2, sampling_ratio=1025)


@pytest.mark.cross_section
def test_padding_that_is_nothing_in_32_bits_is_not_read(run):
    x, weights = np.ones((1, 1, 1, 1), "float32"), np.ones((1, 1, 1, 1), "float32")
    with pytest.raises(lw.Error, match="conv2d: "):
        run(lw.conv2d, x, weights, stride=2**32, padding=2**32)
