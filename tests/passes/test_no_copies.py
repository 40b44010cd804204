"""Maps join the kernels around them, and results are written where they are needed."""

import numpy as np
import pytest
from graphs import assert_same_floats, floats, kernels, program_of

import lanewise as lw
from lanewise.graph.contractions import MatMul
from lanewise.graph.trace import as_array
from lanewise.schedules import map as maps
from lanewise.schedules.plan import Plan

WEIGHTS = floats(np.random.default_rng(0), 3, 16, 1, 1, 16) / 4
BIAS = floats(np.random.default_rng(1), 32)


def joined(x):
    return lw.concatenate([lw.conv2d(x, w) for w in WEIGHTS[:2]], 3)


def test_a_map_after_a_concatenation_joins_its_parts(rng):
    def body(x):
        return lw.relu(joined(x) + BIAS)

    x = floats(rng, 2, 3, 5, 16)
    assert kernels(body, x) == ["Convolve", "Convolve", "Concatenate"]
    assert_same_floats(body, x)


def dense_block(x):
    first = lw.conv2d(x, WEIGHTS[0])
    both = lw.concatenate([first, lw.conv2d(first, WEIGHTS[1]) + first], 3)
    return lw.concatenate([both, lw.conv2d(both[..., 8:24], WEIGHTS[2])], 3)


def joined_heads(x):
    heads = lw.attention(x, x, x, scale=0.25)
    return heads.transpose(0, 2, 1, 3).reshape(2, 16, 48) @ WEIGHTS.reshape(48, 16)


@pytest.mark.parametrize("body", [dense_block, joined_heads])
def test_nothing_is_moved(rng, monkeypatch, body):
    x, function = floats(rng, 2, 3, 16, 16), lw.compile(body)
    assert_same_floats(body, x)
    function(x)  # Packs the weights.
    launched, launch = [], Plan.launch
    monkeypatch.setattr(Plan, "launch", lambda *a, **k: launched.append(a[1]) or launch(*a, **k))
    function(np.concatenate([x, x], 3)[..., :16])
    assert launched
    assert maps.__name__ not in {kernel.__module__ for kernel in launched}


def test_a_sum_of_weights_is_made_once(rng):
    def body(x):
        return lw.sum(as_array(BIAS.reshape(2, 16), "weights"), 0) * x

    assert kernels(body, floats(rng, 16)) == ["Map"]


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(
    ("size", "options", "is_moved"),
    [(8, {}, True), (2, {}, False), (8, {"stride": 2}, False), (8, {"padding": 1}, False)],
)
def test_a_gate_goes_to_the_weights_if_they_are_smaller(rng, layout, size, options, is_moved):
    order = (0, 1, 2, 3) if layout == "NHWC" else (0, 3, 1, 2)

    def body(x):
        x = x.reshape(x.shape[0], size, size, 16).transpose(order)
        gate = lw.sigmoid(lw.avg_pool2d(x, layout=layout))
        weights = WEIGHTS[0, :4].transpose(order)
        return lw.relu(lw.conv2d(gate * x, weights, BIAS[:4], layout=layout, **options))

    x = floats(rng, 3, size * size * 16)
    graph = program_of(lw.compile(body), x).nodes
    assert any(isinstance(node, MatMul) for node in graph) == is_moved
    assert_same_floats(body, x)


def test_a_part_of_a_concatenation_is_also_flattened(rng):
    def body(x):
        part = lw.relu(x)
        return lw.concatenate([part, x], 1), lw.reshape(part, -1)

    x = floats(rng, 3, 20)
    for got, want in zip(lw.compile(body)(x), body(x), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
