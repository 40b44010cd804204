"""Offsets and extents beyond 32 bits, where they cost little. `huge_arrays.py` has the rest."""

import mmap
import sys

import numpy as np
import pytest
from absurd_options import example_call
from support import assert_same, operators
from support.calls import CALLS

import lanewise as lw
from lanewise.graph.arguments import leaves, mapped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs memory that is not reserved")
_NO_RESERVE = 0x4000


def spread(x):
    """The same values, with the two ends of the outermost axis more than 2**32 elements apart."""
    if not isinstance(x, np.ndarray) or max(x.shape[:-1], default=0) < 2:
        return x
    x = np.ascontiguousarray(x)
    axis = next(axis for axis, n in enumerate(x.shape) if n > 1)
    strides = list(x.strides)
    strides[axis] = (2**32 // (x.shape[axis] - 1) + 1) * x.itemsize
    room = mmap.mmap(-1, (2**32 + 2 * x.size) * x.itemsize, mmap.MAP_PRIVATE | _NO_RESERVE)
    view = np.ndarray(x.shape, x.dtype, room, strides=strides)
    view[...] = x
    return view


@pytest.mark.parametrize("name", sorted(operators()))
def test_examples_with_wide_strides(name):
    operator, arguments = getattr(lw, name), example_call(name)
    got = operator(**mapped(spread, arguments))
    for ours, theirs in zip(leaves(got), leaves(operator(**arguments)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", CALLS)
def test_schedules_with_wide_strides(rng, name):
    call = CALLS[name]
    arrays = call.arrays(rng)
    want = call(*arrays)
    assert_same(call(*arrays, out=spread(np.zeros_like(want))), want)
    got = call(*map(spread, arrays))
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max())


def zeros(*shape, dtype="uint8"):
    return np.broadcast_to(np.zeros((), dtype), shape)


def test_indices_beyond_32_bits():
    x = np.frombuffer(mmap.mmap(-1, 2**32 + 5, mmap.MAP_PRIVATE | _NO_RESERVE), "uint8")
    x[-1], x[2**31] = 1, 2
    assert lw.take(x, np.int64([2**32 + 4, 2**31, 4, -1])).tolist() == [1, 2, 0, 1]
    assert lw.take(x, np.int32([-1, 4])).tolist() == [1, 0]
    assert lw.strided_slice(x, np.s_[:: 2**31]).tolist() == [0, 2, 0]


TOO_MANY = {
    "top_k": lambda: lw.top_k(zeros(2**31), 1),
    "histogram": lambda: lw.histogram(zeros(2**16, 2**16)),
    "equalize_histogram": lambda: lw.equalize_histogram(zeros(2**16, 2**16)),
    "min_max_loc": lambda: lw.min_max_loc(zeros(1, 2**31)),
    "fast_corners": lambda: lw.fast_corners(zeros(9, 2**31 + 8), 1),
    "harris_corners": lambda: lw.harris_corners(zeros(2**16, 2**15), 1),
    "canny": lambda: lw.canny(zeros(2**16, 2**15), 1, 2),
    "max_pool2d": lambda: lw.max_pool2d(zeros(1, 2**16, 2**15, 1), 2, return_indices=True),
    "nms": lambda: lw.nms(zeros(2**31, 4, dtype="f"), zeros(2**31, dtype="f"), 0.5),
    "attention": lambda: lw.attention(*[zeros(2**31, 1, dtype="f")] * 3, causal=True),
    "hog_detect": lambda: lw.hog_detect(**example_call("hog_detect") | {"block_stride": 2**32}),
    "crop_and_resize": lambda: lw.crop_and_resize(
        zeros(1, 1, 2**24 + 1, 1), zeros(1, 4, dtype="f"), zeros(1), shape=(1, 1)
    ),
}


@pytest.mark.parametrize("name", TOO_MANY)
def test_what_cannot_be_counted_is_refused(name):
    with pytest.raises(lw.ValidationError, match=f"^{name}: .*expected .*at most"):
        TOO_MANY[name]()
