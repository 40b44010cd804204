"""Layers that run band by band give what they give one after the other."""

import numpy as np
import pytest
from support import assert_same, random_array, random_quantized

import lanewise as lw
from lanewise.graph.grouping import blocks
from lanewise.schedules.plan import Plan


@pytest.fixture
def banded(monkeypatch, set_threads):
    """Makes bands of small images, and lists whether each block ran as such."""
    monkeypatch.setattr(blocks, "_BAND_BYTES", 30 << 10)
    set_threads(2)
    outcomes, repeat = [], Plan.repeat
    monkeypatch.setattr(
        Plan, "repeat", lambda *given: outcomes.append(repeat(*given)) or outcomes[-1]
    )
    return outcomes


def assert_as_layers(layers, x):
    def last(x):
        return layers(x)[-1]

    assert_same(np.asarray(lw.compile(last)(x)), np.asarray(lw.compile(layers)(x)[-1]))


@pytest.mark.parametrize(
    ("size", "stride", "dilation"), [(3, 1, 1), (3, 2, 1), (5, 2, 1), (3, 1, 6)]
)
def test_an_inverted_residual(rng, banded, size, stride, dilation):
    shapes = [(48, 1, 1, 8), (size, size, 48), (48,), (8, 1, 1, 48)]
    expand, filters, bias, project = (random_array(rng, shape, "float32") for shape in shapes)

    def layers(x):
        wide = lw.relu(lw.conv2d(x, expand, bias))
        mixed = lw.depthwise_conv2d(
            wide, filters, bias, stride=stride, padding="same", dilation=dilation
        )
        return wide, mixed, lw.conv2d(mixed, project) + x[:, ::stride, ::stride]

    for shape in (1, 37, 9, 8), (3, 64, 7, 8), (8, 9, 1, 8):
        assert_as_layers(layers, random_array(rng, shape, "float32"))
    assert banded == [True] * 3


def test_a_quantized_stem_and_its_pooling(rng, banded):
    weights = random_quantized(rng, (32, 3, 3, 3), "int8")

    def layers(x):
        y = lw.conv2d(x, weights, stride=2, padding=1, quantization=lw.Quantization(40.0, 3))
        return y, lw.max_pool2d(y, 3, stride=2, padding=1)

    assert_as_layers(layers, random_quantized(rng, (2, 131, 20, 3), "int8"))
    assert banded == [True]


def test_a_softmax_of_a_block(rng):
    x, weights = (random_array(rng, shape, "float32") for shape in [(1, 9, 8, 4), (5, 1, 1, 4)])

    def layers(x):
        mixed = lw.conv2d(lw.max_pool2d(x, 3), weights)
        return mixed, lw.softmax(mixed)

    assert_as_layers(layers, x)
