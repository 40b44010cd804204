"""What `Model.run` takes and refuses, also once a run has left a shortcut."""

from types import MappingProxyType

import numpy as np
import pytest
from onnx_texts import untyped
from support import assert_same, variants

import lanewise as lw
from lanewise import onnx_backend

X, Y = np.arange(6, dtype="f4").reshape(2, 3), np.float32([1, 2, 4])


@pytest.fixture(scope="module")
def model():
    model = onnx_backend.prepare(untyped("z = Sub (x, y)", 18, "float[N, 3] x, float[3] y")).model
    model.run({"x": X, "y": Y})
    return model


def test_inputs_come_in_any_order_layout_and_mapping(model):
    for x in *variants(X), lw.Tensor(X), X[:1]:
        for inputs in {"y": Y, "x": x}, MappingProxyType({"x": x, "y": Y}):
            [(name, z)] = model.run(inputs).items()
            assert (name, type(z)) == ("z", type(x))
            assert_same(z, X[: x.shape[0]] - Y)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([X, Y], "is a list"),
        ({"x": X}, "expected a dict"),
        ({"x": X, "w": Y}, "expected a dict"),
        ({"x": X, "y": Y, "w": Y}, "expected a dict"),
        ({"x": X.astype("f8"), "y": Y}, "`x` has"),
        ({"x": X[0], "y": Y}, "`x` has"),
        ({"x": X, "y": Y[:1]}, "`y` has"),
        ({"x": np.ma.array(X), "y": Y}, "masked"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(model, inputs, message):
    with pytest.raises(lw.Error, match=message):
        model.run(inputs)
