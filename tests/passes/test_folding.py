"""Constants and padding fold into layers, and what is folded is packed once."""

import numpy as np
import pytest
from graphs import assert_same_floats, floats, kernels, rewritten_calls

import lanewise as lw
from lanewise.graph.trace import as_array
from lanewise.schedules.plan import Plan

VECTORS = np.random.default_rng(0).uniform(0.5, 2, (4, 4)).astype("f4")
WEIGHTS = floats(np.random.default_rng(1), 4, 4, 4, 4)
LAYERS = {
    "conv2d": lambda x: lw.conv2d(x, WEIGHTS[:, :3, :3], VECTORS[0], padding=(1, 2)),
    "depthwise_conv2d": lambda x: lw.depthwise_conv2d(x, WEIGHTS[0], stride=2),
    "linear": lambda x: x @ WEIGHTS[0, 0],
}


@pytest.mark.parametrize("name", LAYERS)
def test_constants_of_each_channel(rng, name):
    def body(x):
        y = VECTORS[1] + VECTORS[0].reshape(1, 4) * LAYERS[name](x)
        return lw.batch_norm((y - VECTORS[2]) / VECTORS[3], *VECTORS)

    x = floats(rng, 2, 6, 5, 4)
    assert rewritten_calls(body, x) == {name}
    assert_same_floats(body, x)


@pytest.mark.parametrize(
    ("name", "after"),
    [
        ("multiply", lambda y: y * VECTORS[0].reshape(4, 1)),
        ("multiply", lambda y: y * np.float32([1, np.inf, 2, 3])),
        ("multiply", lambda y: y * VECTORS[0] + y),
        ("multiply", lambda y: y * np.float64(VECTORS[0])),
        ("add", lambda y: y + VECTORS[0].reshape(1, 1, 1, 4)),
        ("subtract", lambda y: VECTORS[0] - y),
        ("divide", lambda y: VECTORS[0] / y),
    ],
)
def test_other_constants_stay(rng, name, after):
    assert name in rewritten_calls(lambda x: after(LAYERS["linear"](x)), floats(rng, 2, 4, 4))


@pytest.mark.parametrize(
    ("widths", "options", "is_folded"),
    [
        ([0, (2, 1), (0, 3), 0], {}, True),
        ([0, 1, 1, 0], {"constant_values": 0}, True),
        ([0, 1, 1, 0], {"constant_values": 1}, False),
        ([0, 1, 1, 0], {"mode": "edge"}, False),
        ([1, 1, 1, 0], {}, False),
    ],
)
def test_padding(rng, widths, options, is_folded):
    def body(x):
        return LAYERS["conv2d"](
            lw.pad(x, [np.broadcast_to(w, 2).tolist() for w in widths], **options)
        )

    x = floats(rng, 2, 6, 5, 4)
    assert kernels(body, x) == ["Pad"] * (not is_folded) + ["Convolve"]
    assert_same_floats(body, x)


def test_gemm_by_a_constant_is_a_layer(rng):
    def body(x):
        return lw.gemm(x, WEIGHTS[0, 0], VECTORS[0], transpose_b=True)

    assert rewritten_calls(body, floats(rng, 3, 4)) == {"linear"}
    assert_same_floats(body, floats(rng, 3, 4))


def traced(array):
    """Operators on it join the graph, as on the constants of a model."""
    return as_array(array, "weights")


HALVES, STEPS = WEIGHTS.astype("f2"), lw.Quantization([0.01, 0.02, 0.03, 0.04], 0, axis=0)


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: lw.conv2d(x, traced(HALVES).astype("f4")),
        lambda x: lw.conv2d(x, lw.dequantize(lw.quantize(traced(WEIGHTS), STEPS, "int8"))),
        lambda x: lw.conv2d(x, WEIGHTS) * VECTORS[0],
        lambda x: (x @ traced(WEIGHTS[0, 0]).T) * VECTORS[0],
    ],
)
def test_another_trace_packs_nothing(rng, monkeypatch, layer):
    function = lw.compile(lambda x, trace: layer(x))
    x, made, compute = floats(rng, 2, 6, 5, 4), [], Plan.computed_now
    monkeypatch.setattr(Plan, "computed_now", lambda *a: made.append(None) or compute(*a))
    first, count = function(x, 0), len(made)
    assert np.array_equal(function(x, 1), first)
    assert len(made) == count > 0


def test_only_equal_constants_are_shared(rng):
    function = lw.compile(lambda x, factor: x @ (traced(WEIGHTS[0, 0]) * factor))
    x = floats(rng, 3, 4)
    for factor in 1, 2, 1:
        assert np.allclose(function(x, factor), x @ WEIGHTS[0, 0] * factor, atol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs(seed):
    def body(x):
        rng = np.random.default_rng(seed)
        made = [x]
        for _ in range(3):
            widths = [(0, 0), (0, 0), *rng.integers(3, size=(2, 2)).tolist()]
            y = lw.pad(made[-1], widths, constant_values=int(rng.random() < 0.2))
            groups = int(rng.choice([1, 2, 4]))
            weights = floats(rng, 4, 4 // groups, 3, 3)
            y = lw.conv2d(y, weights, groups=groups, padding=int(rng.integers(2)), layout="NCHW")
            for _ in range(3):
                vector = VECTORS[rng.integers(4)].reshape(4, 1, 1)
                combine = [lw.add, lw.subtract, lw.multiply][rng.integers(3)]
                made.append(y := combine(*[y, vector][:: rng.choice([1, -1])]))
        return made[-1], made[rng.integers(1, 9)]

    assert_same_floats(body, floats(np.random.default_rng(seed), 2, 4, 8, 9))
