"""An error names the operator, the argument, what came and what would work."""

import re

import numpy as np
import pytest

import lanewise as lw

X = np.zeros((2, 3), "float32")
BYTES = np.zeros((4, 5), "uint8")
IMAGE, TAPS = np.zeros((1, 4, 4, 2), "float32"), np.zeros((5, 3, 3, 2), "float32")
QUANTIZED = lw.Tensor(BYTES, lw.Quantization(0.5))

MISTAKES = [
    (lw.squared_difference, (X, X.T), {}, "b", "(3, 2)", "(2, 3)"),
    (lw.squared_difference, (X, None), {}, "b", "None", "an array"),
    (lw.squared_difference, ("x", X), {}, "a", "'x'", "an array"),
    (lw.squared_difference, (X.astype(complex), X), {}, "a", "complex128", "last axis of 2"),
    (lw.squared_difference, (BYTES, 300), {}, "b", "300", "0 to 255"),
    (lw.squared_difference, (X, 10**400), {}, "b", "1000", "float"),
    (lw.squared_difference, (X, X), {"overflow": "clip"}, "overflow", "'clip'", "'wrap'"),
    (lw.squared_difference, (X, X), {"dtype": "float8"}, "dtype", "float8", "float16"),
    (lw.squared_difference, (QUANTIZED, BYTES), {}, "b", "plain uint8", "quantized"),
    (lw.squared_difference, (QUANTIZED, 1.0), {}, "quantization", "None", "lw.Quantization"),
    (lw.matrix_transpose, (X[0],), {}, "x", "(3,)", "2 axes"),
    (lw.transpose, (X, (0, 0)), {}, "axes", "(0, 0)", "once"),
    (lw.transpose, (X, (0,)), {}, "axes", "(0,)", "2 axes"),
    (lw.reshape, (X, (4, -1)), {}, "shape", "(4, -1)", "6 elements"),
    (lw.reshape, (X, (-1, -1)), {}, "shape", "(-1, -1)", "6 elements"),
    (lw.reshape, (X, np.array([3.0, 2.0])), {}, "shape", "3.0", "integer"),
    (lw.strided_slice, (X, (0, 3)), {}, "index", "3", "3 elements"),
    (lw.sum, (X, 2), {}, "axis", "2", "-2 to 1"),
    (lw.sum, (X, 1.0), {}, "axis", "1.0", "integer"),
    (lw.sum, (X, {0}), {}, "axis", "set", "hashable"),
    (lw.sum, (X,), {"keepdims": "yes"}, "keepdims", "'yes'", "True or False"),
    (lw.sum, (X,), {"dtype": "int32"}, "dtype", "int32", "float"),
    (lw.sum, (X,), {"quantization": lw.Quantization(1)}, "quantization", "plain", "None"),
    (lw.mean, (X,), {"rounding": "up"}, "rounding", "'up'", "'toward_zero'"),
    (lw.argmax, (X,), {"dtype": "float32"}, "dtype", "float32", "integer"),
    (lw.pad, (X, -1), {}, "pad_width", "-1", "negative"),
    (lw.pad, (X, (1, 2, 3)), {}, "pad_width", "(1, 2, 3)", "(before, after)"),
    (lw.pad, (X, 1, "mean"), {}, "mode", "'mean'", "'reflect'"),
    (lw.pad, (BYTES, 1), {"constant_values": 0.5}, "constant_values", "0.5", "whole number"),
    (lw.fill_border, (BYTES, 3), {}, "border_size", "top=3", "(4, 5)"),
    (lw.fill_border, (BYTES, 1), {"border": "zero"}, "border", "'zero'", "'constant'"),
    (lw.fill_border, (BYTES, 1), {"border": "constant", "value": -1}, "value", "-1", "0 to 255"),
    (lw.fill_border, (BYTES, 1), {"axes": (0,)}, "axes", "(0,)", "columns"),
    (lw.conv2d, (IMAGE, TAPS[..., :1]), {}, "weights", "1 input channels", "2 channels"),
    (lw.conv2d, (IMAGE, TAPS, X[0]), {}, "bias", "(3,)", "(5,)"),
    (lw.conv2d, (IMAGE[0], TAPS), {}, "x", "(4, 4, 2)", "4 axes"),
    (lw.conv2d, (IMAGE, TAPS), {"stride": 0}, "stride", "0", "at least 1"),
    (lw.conv2d, (IMAGE, TAPS), {"dilation": 2}, "x", "4 elements", "window of 5"),
    (lw.conv2d, (IMAGE, TAPS), {"padding": "full"}, "padding", "'full'", "'same'"),
    (lw.conv2d, (IMAGE, TAPS), {"layout": "HWC"}, "layout", "'HWC'", "'NCHW'"),
    (lw.matmul, (X, X), {}, "b", "(2, 3)", "3 rows"),
    (lw.linear, (X, X.T), {}, "weights", "(3, 2)", "(3, 3)"),
    (lw.max_pool2d, (IMAGE, 2), {"padding": 2}, "padding", "2", "less than"),
    (lw.batch_norm, (X, X[0], X[:, 0]), {}, "variance", "(2,)", "(3,)"),
    (lw.softmax, (BYTES,), {}, "x", "uint8", "floats"),
    (lw.softmax, (X,), {"beta": "1"}, "beta", "'1'", "a number"),
]


@pytest.mark.parametrize(
    ("operator", "args", "kwargs", "argument", "came", "expected"),
    MISTAKES,
    ids=[f"{row[0].__name__}-{row[3]}-{row[4]}" for row in MISTAKES],
)
def test_message(operator, args, kwargs, argument, came, expected):
    name, out = operator.__name__, np.full((2, 3), 7, "float32")
    pattern = rf"^{name}: `{argument}` .*{re.escape(came)}.*; expected .*{re.escape(expected)}"
    with pytest.raises(lw.ValidationError, match=pattern):
        operator(*args, **kwargs, out=out)
    assert (out == 7).all()


def test_validate_and_configure_say_what_the_call_says():
    info, messages = lw.Tensor(X).info, set()
    for entry, x in [(lw.sum, X), (lw.sum.validate, info), (lw.sum.configure, info)]:
        with pytest.raises(lw.ValidationError) as caught:
            entry(x, axis=5)
        messages.add(str(caught.value))
    assert len(messages) == 1


@pytest.mark.parametrize(("args", "kwargs"), [((), {}), ((X, X, X), {}), ((X, X), {"axis": 0})])
def test_a_wrong_signature_lists_the_parameters(args, kwargs):
    with pytest.raises(lw.ValidationError, match=r"^matmul: .*expected \['a', 'b', "):
        lw.matmul(*args, **kwargs)


def test_an_error_inside_a_compiled_function_names_both():
    @lw.compile
    def network(x):
        return lw.softmax(x, axis=3)

    with pytest.raises(lw.ValidationError, match=r"^network: softmax: `axis` is 3"):
        network(X)


def test_an_unknown_device():
    with pytest.raises(lw.ValidationError, match=r"^relu: `device` is 'gpu'; .*'opencl'"):
        lw.relu.configure(lw.Tensor(X).info, device="gpu")


@pytest.mark.opencl
@pytest.mark.cross_section
def test_tensors_on_two_devices(opencl):
    with pytest.raises(lw.ValidationError, match=r"^add: `b` is on opencl; expected .* on cpu"):
        lw.add(lw.Tensor(X), lw.asarray(X, opencl))


def test_the_hierarchy():
    assert issubclass(lw.ValidationError, lw.Error)
    assert issubclass(lw.ValidationError, ValueError)
