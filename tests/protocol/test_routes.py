"""Arrays as they come, by every route to a kernel. A second call takes the native shortcut."""

import numpy as np
import pytest
from support import LAYOUTS, assert_same
from support.models import save

import lanewise as lw


def model(info, device, folder):
    shape = list(info.shape)
    path = save(folder / "sub.onnx", [("Sub", ["a", "b"], "y")], {"a": shape, "b": shape}, ["y"])
    loaded = lw.load(path, device)
    return lambda a, b: loaded.run({"a": a, "b": b})["y"]


def on(device, function):
    if device == "cpu":
        return function
    return lambda *args, **kwargs: function(*args, **kwargs, device=device)


# Each makes a function that subtracts.
ROUTES = {
    "operator": lambda info, device, _: on(device, lw.subtract),
    "compiled": lambda info, device, _: on(device, lw.compile(lambda a, b: a - b)),
    "kernel": lambda info, device, _: lw.subtract.configure(info, info, device=device),
    "model": model,
}


@pytest.fixture(params=ROUTES)
def subtraction(request, device, tmp_path):
    return lambda shape: ROUTES[request.param](lw.TensorInfo(shape, "float32"), device, tmp_path)


class Subclass(np.ndarray):
    pass


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def field(x):
    """Its strides are no multiple of its elements."""
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


FORMS = [*LAYOUTS, read_only, field, lambda x: x.view(Subclass), lambda x: lw.Tensor(x[...])]


@pytest.mark.parametrize("shape", [(5, 19), (), (0, 3)], ids=str)
def test_every_form_of_array(subtraction, device, rng, shape):
    subtract = subtraction(shape)
    for form in FORMS if device == "cpu" else FORMS[:-1]:
        for _ in range(2):
            a, b = (rng.standard_normal(shape, "float32") for _ in "ab")
            assert_same(subtract(form(a), b), a - b)
            assert_same(subtract(b, form(a)), b - a)


def test_values_that_change_and_rows_that_repeat(subtraction):
    subtract, row = subtraction((2, 3)), np.zeros(3, "float32")
    repeated, ones = np.broadcast_to(row, (2, 3)), np.ones((2, 3), "float32")
    for value in range(3):
        row[:] = value
        assert_same(subtract(repeated, ones), ones * (value - 1))


def test_masks_are_never_dropped(subtraction):
    subtract, x = subtraction((2, 3)), np.ones((2, 3), "float32")
    subtract(x, x)
    masked = np.ma.masked_array(x, x > 0)
    for given in masked, list(masked):
        with pytest.raises(lw.Error):
            subtract(x, given)


@pytest.mark.parametrize("route", ["kernel", "model"])
@pytest.mark.parametrize("wrap", [lambda x: x, lw.Tensor], ids=["array", "tensor"])
def test_an_array_that_no_longer_fits_is_refused(route, wrap, tmp_path):
    subtract = ROUTES[route](lw.TensorInfo((2, 4), "float32"), "cpu", tmp_path)
    for change in lambda x: x.resize(4, 2), lambda x: retype(x, "int32"):
        given = wrap(x := np.ones((2, 4), "float32"))
        subtract(given, given), subtract(given, given)
        change(x)
        with pytest.raises(lw.ValidationError, match="`a` has"):
            subtract(given, given)


def retype(x, dtype):
    """Give `x` another type in place, which NumPy is phasing out."""
    try:
        x.dtype = dtype
    except (AttributeError, DeprecationWarning):
        pytest.skip("this NumPy does not change types in place")


@pytest.mark.parametrize("wrap", [lambda x: x, lw.Tensor], ids=["array", "tensor"])
def test_a_type_that_changes_between_calls(wrap):
    given = wrap(x := np.arange(8, dtype="int32"))
    for dtype in "int32", "int32", ">i4", "uint8", "int64", "float32":
        retype(x, dtype)
        assert_same(lw.add(given, 1), x + 1)


@pytest.mark.parametrize("route", ["operator", "compiled", "kernel"])
def test_an_out_that_slides_over_the_inputs(route, device):
    subtract = ROUTES[route](lw.TensorInfo((100,), "float32"), device, None)
    for start in 300, 300, 100, 100, 101, 99, 99, 1, 150:
        room = np.arange(400, dtype="float32") ** 2
        want = room[100:200] - room[:100]
        assert_same(subtract(room[100:200], room[:100], out=room[start : start + 100]), want)


def test_a_kernel_refuses_another_out_or_window_after_good_ones():
    x, part = np.ones((2, 3), "float32"), lw.Window((0, 1), (0, 3))
    kernel, out = lw.negative.configure(lw.Tensor(x).info), np.zeros_like(x)
    for _ in range(2):
        kernel(x, out=out, window=part)
    for window in [(0, 3), (0, 3)], [(-1, 1), (0, 3)], [(0, 2, 2), (0, 3)], [(0, 1)]:
        with pytest.raises(lw.ValidationError, match="`window`"):
            kernel(x, out=out, window=lw.Window(*window))
    for other in out[:1], out.T, out.view("int32"), np.ma.masked_array(out):
        with pytest.raises(lw.ValidationError, match="`out`"):
            kernel(x, out=other, window=part)
    assert out.tolist() == [[-1] * 3, [0] * 3]


def test_numbers_in_place_of_arrays():
    kernel = lw.negative.configure(lw.TensorInfo((), "float64"))
    for function in lw.negative, kernel, lw.compile(lambda a: lw.negative(a)):
        for number in 1.5, 1.5, -2.0, np.float64(3):
            assert_same(function(number), np.array(-number))


def test_any_byte_but_zero_is_true(run):
    flags = np.uint8([0, 1, 2, 255] * 9)
    assert_same(run(lw.cast, flags.view(bool), "int32"), np.int32(flags != 0))


def test_subclasses_of_complex_arrays():
    with pytest.warns(PendingDeprecationWarning):
        column = np.matrix([[1j], [2]])
    assert_same(lw.fft(column), np.asarray(column))
    with pytest.raises(lw.ValidationError, match="masked"):
        lw.fft(np.ma.masked_array([1j, 2], [0, 1]))


@pytest.mark.parametrize(
    "call",
    [
        lambda: lw.sum(memoryview(np.ones(3))),
        lambda: lw.cast(np.ones(3), "f4,,"),
        lambda: lw.expand_dims(np.ones((1,) * 64), 0),
    ],
    ids=["unhashable", "misspelt type", "too many axes"],
)
def test_what_numpy_or_python_would_trip_over(call):
    with pytest.raises(lw.ValidationError):
        call()
