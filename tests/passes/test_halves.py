"""A model with `precision="f16"` on a GPU rounds what its layers read, and nothing else."""

import numpy as np
import pytest
from references import networks
from support import relative_error
from support.shared_data import shared_file

import lanewise as lw
from lanewise.passes import compile_for

pytestmark = pytest.mark.opencl


def half(x):
    return x.astype("float32").astype("float16").astype(float)


def run_in_halves(function, x):
    return [y.numpy() for y in compile_for("opencl", "f16", function)(lw.asarray(x, "opencl"))]


def test_layers_read_float16_and_add_in_float32(opencl, rng):
    x, first, last = (
        rng.integers(-2047, 2047, shape).astype("float32") / 999
        for shape in [(1, 6, 7, 8), (8, 1, 1, 8), (8, 3, 3, 8)]
    )

    def network(x):
        y = lw.relu(lw.conv2d(x, first))
        return [lw.conv2d(y, last, padding=1) + y]

    [got] = run_in_halves(network, x)
    y = half(np.maximum(networks.conv2d(half(x), half(first)), 0))
    assert got.dtype == "float32"
    assert relative_error(got, networks.conv2d(y, half(last), padding=[(1, 1)] * 2) + y) < 5e-5


def test_outputs_and_unread_parts_stay_whole(opencl):
    x, weights = np.full((4, 16), 3001, "float32"), np.eye(8, dtype="float32")

    def network(x):
        wide, own = x + 0.5, x[:, :8] + 0.25
        return wide[:, :8] @ weights, wide[:, 8:] * 100, own @ weights, lw.reshape(own, -1)

    got = [np.unique(y).tolist() for y in run_in_halves(network, x)]
    assert got == [[3002], [300150], [3002], [3001.25]]


def test_a_real_model(opencl, rng):
    path = shared_file("models/vww_96_float.tflite")
    model = lw.load(path, "opencl", precision="f16")
    inputs = {name: rng.random((1, 96, 96, 3), "float32") for name in model.inputs}
    for got, want in zip(model.run(inputs).values(), lw.load(path).run(inputs).values()):
        assert got.dtype == "float32"
        assert 0 < relative_error(got, want) < 1e-2
