"""Values that other kernel libraries have got wrong: in the first lane, the last and the tail.

Those of a float16 mean, of resizing grids, of `quantize` and of `gemm` are with their operators.
"""

import numpy as np
import pytest
from support import LAYOUTS, assert_same

import lanewise as lw
from lanewise.formats.formulas import truncated_quotient

NAN, INF = np.nan, np.inf
LENGTH = 67  # Whole vectors on every target, and a tail.


def placed(values, filler, dtype="float32"):
    """Rows of `filler`, with `values` at every position in turn."""
    rows = np.full((LENGTH - len(values) + 1, LENGTH), filler, dtype)
    for at, row in enumerate(rows):
        row[at : at + len(values)] = values
    return rows


@pytest.mark.parametrize(
    ("values", "first"), [([5, 5, *[0] * 9, 5], 0), ([-0.0, 0.0], 0), ([1, NAN, 9], 1)], ids=str
)
def test_argmax_of_ties_and_nan(run, values, first):
    x = placed(values, -1)
    assert_same(run(lw.argmax, x, 1), first + np.arange(len(x)))


def test_nan_is_kept(run):
    assert np.isnan(run(lw.max, placed([1, NAN, 9], 0), 1)).all()
    assert_same(run(lw.relu, placed([NAN, -1], 1)), placed([NAN, 0], 1))


def test_pairs_of_bytes_do_not_saturate(run):
    a, b = placed([255, 255], 0, "uint8"), np.int8([[127, -128]] * LENGTH)
    assert run(lw.matmul, a, b).tolist() == [[64770, -65280]] * len(a)


def test_both_sides_broadcast(run):
    got = run(lw.subtract, np.int32([[10], [20]]), np.int32([[1, 2, 3]]))
    assert got.tolist() == [[9, 8, 7], [19, 18, 17]]


def test_quantized_padding_is_the_zero_point(run):
    x = lw.Tensor(np.full((1, 2, 2, 1), 130, "uint8"), lw.Quantization(1, 128))
    weights = lw.Tensor(np.ones((1, 3, 3, 1), "int8"), lw.Quantization(1))
    got = run(lw.conv2d, x, weights, padding=1, dtype="int32")
    assert_same(got, np.full((1, 2, 2, 1), 8, "int32"))


def test_the_last_columns_are_written(device):
    for width in range(1, 68):
        x, out = (lw.asarray(np.full((4, width), n, "uint8"), device) for n in (9, 255))
        assert (lw.box_blur(x, 3, out=out).numpy() == 9).all()


def test_strides_count(device):
    for layout in LAYOUTS:
        x = layout(np.arange(6).reshape(2, 3))[::-1, ::-2]
        assert lw.add(x, 1, device=device).numpy().tolist() == [[6, 4], [3, 1]]
    x = lw.asarray(np.arange(6).reshape(2, 3), device)[::-1, ::-2]
    assert lw.add(x, 1).numpy().tolist() == [[6, 4], [3, 1]]


@pytest.mark.parametrize("values", [[0, -INF, 0], [1000, 1000], [-200, -200]], ids=str)
def test_the_range_of_softmax(run, values):
    x = placed(values, -INF)
    np.testing.assert_allclose(run(lw.softmax, x), np.isfinite(x) / 2, rtol=1e-6)


def test_integer_division_does_not_trap(run):
    a, b = placed([7, -(2**31)], 6, "int32"), placed([0, -1], 2, "int32")
    assert_same(run(lw.floor_divide, a, b), placed([0, 2**31 - 1], 3, "int32"))
    assert_same(run(lw.remainder, a, b), np.zeros_like(a))
    a[a == 6] = -7  # ONNX's Div rounds toward zero, and wraps.
    assert_same(run(truncated_quotient, a, b), placed([0, -(2**31)], -3, "int32"))


@pytest.mark.parametrize("total", [lw.sum, lw.prod, lw.cumsum])
def test_signed_totals_do_not_stop_halfway_to_the_top_of_uint64(total):
    with pytest.raises(lw.ValidationError, match="signed"):
        total(np.int64([2**62] * 3), dtype="uint64")


def test_a_zero_point_that_float32_would_round_is_refused():
    with pytest.raises(lw.ValidationError, match="zero point"):
        lw.Tensor(np.int32([1]), lw.Quantization(1.0, 2**24 + 1))
