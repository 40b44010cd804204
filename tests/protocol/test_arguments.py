"""Arguments in the forms that NumPy's users give them."""

import threading
from collections import namedtuple

import numpy as np
import pytest

import lanewise as lw


def test_an_array_as_an_option_is_read_at_every_call():
    x, axes = np.arange(24).reshape(2, 3, 4), np.array([2, 0, 1])
    for order in [2, 0, 1], [2, 0, 1], [1, 0, 2]:
        axes[:] = order
        np.testing.assert_array_equal(lw.transpose(x, axes), x.transpose(order))
    widths = np.array([[1, 0], [0, 2], [1, 1]])
    got = lw.pad(x, widths, constant_values=np.array(7))
    np.testing.assert_array_equal(got, np.pad(x, widths, constant_values=7))


def test_a_list_of_arrays_as_an_array():
    x = np.arange(3)
    for _ in range(2):
        assert lw.sum([x, x * 10], axis=0).tolist() == [0, 11, 22]


def test_out_is_returned_when_an_input_shares_its_array():
    stored = np.arange(8, dtype="uint8")
    for _ in range(3):
        a, out = (lw.Tensor(stored, lw.Quantization(scale)) for scale in (0.5, 2))
        assert lw.squared_difference(a=a, b=a, out=out) is out


def test_a_view_of_a_captured_array_is_copied_once():
    weights, x = np.ones(3), np.ones(3)
    scaled = lw.compile(lambda a: a * weights[::-1])
    scaled(x)
    weights[:] = 5
    assert scaled(x[None]).tolist() == [[1, 1, 1]]


def test_a_traced_view_is_not_filled_in_place():
    with pytest.raises(lw.ValidationError, match="fill_border: `array` is a view"):
        lw.compile(lambda a: lw.fill_border((a + 1)[:3], 1))(np.ones((4, 3)))


def test_extents_in_numpy_and_bit_operations():
    halved = lw.compile(lambda a: a[: round(a.shape[0]) & ~1] / np.sqrt(a.shape[0]))
    for n in 9, 4:
        np.testing.assert_allclose(halved(np.ones(n)), np.ones(n & ~1) / np.sqrt(n))


@pytest.mark.parametrize("width", [2**24, 2**40, 2**70])
def test_a_result_that_is_too_large(width):
    with pytest.raises(lw.Error, match="pad: "):
        lw.pad(np.ones((2, 2)), width)


def test_bfloat16_from_pytorch():
    torch = pytest.importorskip("torch")
    got = lw.sum(torch.tensor([1.5, 2.0], dtype=torch.bfloat16))
    assert (got.dtype.name, float(got)) == ("bfloat16", 3.5)


def test_a_thread_with_a_small_stack():
    x, results = np.ones((2000, 512), "float32"), []
    lw.softmax(x)
    usual = threading.stack_size(192 << 10)
    try:
        thread = threading.Thread(target=lambda: results.append(lw.softmax(x)))
        thread.start()
        thread.join()
    finally:
        threading.stack_size(usual)
    np.testing.assert_array_equal(results[0], np.full_like(x, 1 / 512))


@pytest.mark.parametrize("options", [{}, {"axis": 0}, {"axis": (0, 1), "keepdims": True}], ids=str)
def test_a_repeated_call_stays_out_of_python(monkeypatch, options):
    x = np.ones((3, 5), "float32")
    first = lw.max(x, **options)
    monkeypatch.setattr(lw.max, "_run", None)
    again = lw.max(x + 1, **options) if options else lw.max(x + 1)
    np.testing.assert_array_equal(again, first + 1)


def test_results_keep_their_arrangement_in_repeated_calls():
    Parts = namedtuple("Parts", "low high")
    named = lw.compile(lambda a: Parts(lw.min(a), lw.max(a)))
    nested = lw.compile(lambda a: {"sums": [lw.sum(a)], "rows": a.shape[0]})
    for top in 3, 4, 5:
        x = np.array([1, top])
        assert named(x).high == top
        assert nested(x) == {"sums": [top + 1], "rows": 2}


def test_a_wider_integer_out_widens_the_arithmetic():
    a, b = np.uint8([100, 250]), np.uint8([0, 0])
    for _ in range(2):
        assert lw.squared_difference(a, b, out=np.empty(2, "int16")).tolist() == [10000, 32767]
        assert lw.squared_difference(a, b, out=np.empty(2, "uint8")).tolist() == [255, 255]
    with pytest.raises(lw.ValidationError, match="`out`"):
        lw.squared_difference(a, b, out=np.empty(2, "int8"))
