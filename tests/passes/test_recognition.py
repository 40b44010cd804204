"""Activations, norms and attention are recognised from their pieces, and near misses are not."""

import math

import numpy as np
import pytest
from graphs import assert_same_floats, both_ways, floats, kernels, rewritten_calls

import lanewise as lw

GAMMA, BETA = floats(np.random.default_rng(0), 2, 8)
SLOPE = math.sqrt(2 / math.pi)


def average(x, axis=-1):
    return lw.mean(x, axis, keepdims=True)


def torch_norm(x, axis=-1, inner=-1, exponent=2):
    d = x - average(x, inner)
    return d / lw.sqrt(average(d**exponent, axis) + 1e-3) * GAMMA + BETA


def keras_norm(x, axis=-1):
    mean = average(x)
    gain = lw.rsqrt(average(lw.squared_difference(x, mean)) + 1e-3) * GAMMA
    return x * gain + (BETA - (mean if axis == -1 else average(x, axis)) * gain)


def below_peak(x, axis=-1):
    return x - lw.max(x, axis, keepdims=True)


def attended(x, scores, axis=-1):
    return lw.softmax(scores(x, lw.matrix_transpose(x[:, ::-1])), axis) @ x


def without_nan(x, fill):
    weights = lw.softmax(x @ x + np.where(np.tri(8, k=-1), 0, -np.inf).astype("f4"))
    return lw.where(weights != weights, fill, weights) @ x


MASK = np.tri(8, dtype=bool)
PATTERNS = [
    ("softmax", lambda x: (e := lw.exp(below_peak(x))) / lw.sum(e, -1, keepdims=True)),
    ("log_softmax", lambda x: (d := below_peak(x)) - lw.log(lw.sum(lw.exp(d), -1, keepdims=True))),
    ("gelu", lambda x: x * (lw.erf(x / math.sqrt(2)) + 1) * 0.5),
    ("gelu", lambda x: (0.5 * x) * (1 + lw.erf(x * 0.70710677))),
    ("gelu", lambda x: x * (0.5 + 0.5 * lw.erf(x / np.float32([1.4142135])))),
    ("gelu", lambda x: 0.5 * x * (1 + lw.tanh(SLOPE * (x + 0.044715 * x**3)))),
    ("gelu", lambda x: x * (0.5 * (1 + lw.tanh(SLOPE * (x + 0.044715 * (x * (x * x))))))),
    ("gelu", lambda x: 0.5 * x * (1 + lw.tanh(x * SLOPE * (1 + 0.044715 * x * x)))),
    ("silu", lambda x: lw.sigmoid(x) * x),
    ("silu", lambda x: x * lw.sigmoid(1.702 * x)),
    ("hard_swish", lambda x: x * lw.clip(x + 3, 0, 6) / 6),
    ("hard_swish", lambda x: x * lw.clip(x * (1 / 6) + 0.5, 0, 1)),
    ("layer_norm", torch_norm),
    ("layer_norm", lambda x: torch_norm(x, (1, 2), (1, 2))),
    ("layer_norm", keras_norm),
    ("rms_norm", lambda x: GAMMA * (x * (1 / lw.sqrt(average(x**2) + 1e-3)))),
    ("rms_norm", lambda x: x * lw.rsqrt(1e-3 + average(x * x))),
    ("attention", lambda x: attended(x, lambda q, k: q @ k / 3 + GAMMA)),
    ("attention", lambda x: attended(x, lambda q, k: (q * 0.5) @ (0.3 * k))),
    ("attention", lambda x: attended(x, lambda q, k: lw.where(MASK, q @ k, -math.inf))),
    ("attention", lambda x: attended(x, lambda q, k: lw.where(~MASK, -math.inf, q @ k * 2))),
    ("guarded_attention", lambda x: without_nan(x, 0)),
]
NEAR_MISSES = [
    ("softmax", lambda x: (e := lw.exp(below_peak(x, 0))) / lw.sum(e, -1, keepdims=True)),
    ("guarded_attention", lambda x: without_nan(x, 1)),
    ("gelu", lambda x: x * (lw.erf(x / 1.414) + 1) * 0.5),
    ("gelu", lambda x: x * (lw.erf(x / math.sqrt(2)) - 1) * 0.5),
    ("gelu", lambda x: x * (lw.erf(x[::-1] / math.sqrt(2)) + 1) * 0.5),
    ("gelu", lambda x: 0.5 * x * (1 + lw.tanh(SLOPE * (x + 0.044715 * x**2)))),
    ("silu", lambda x: x * lw.sigmoid(x + 1)),
    ("silu", lambda x: x / lw.sigmoid(x)),
    ("silu", lambda x: x * lw.sigmoid(x * np.ones((1, 1, 1, 1), "f4"))),
    ("hard_swish", lambda x: x * lw.clip(x * 0.2 + 0.5, 0, 1)),
    ("hard_swish", lambda x: x * lw.clip(x + 3, 0, 5) / 6),
    ("layer_norm", lambda x: torch_norm(x, inner=1)),
    ("layer_norm", lambda x: torch_norm(x, 1, 1)),
    ("layer_norm", lambda x: torch_norm(x, exponent=4)),
    ("layer_norm", lambda x: keras_norm(x, 1)),
    ("rms_norm", lambda x: x / (lw.sqrt(average(x**2)) + 1e-3)),
    ("rms_norm", lambda x: x * lw.sqrt(average(x**2) + 1e-3)),
    ("rms_norm", lambda x: x[::-1] / lw.sqrt(average(x**2) + 1e-3)),
    ("attention", lambda x: attended(x, lambda q, k: q @ k, axis=1)),
    ("attention", lambda x: attended(x, lambda q, k: (q @ k + GAMMA) / 3)),
    ("attention", lambda x: attended(x, lambda q, k: lw.where(MASK, q @ k, -1.0))),
    ("attention", lambda x: attended(x[:1], lambda q, k: q @ k + x)),
]


@pytest.mark.parametrize(("name", "body"), PATTERNS)
def test_a_pattern_becomes_one_operator(rng, name, body):
    x = floats(rng, 2, 8, 8) * 2
    assert rewritten_calls(body, x) - {"logical_not"} == {name}
    assert_same_floats(body, x)


@pytest.mark.parametrize(("name", "body"), NEAR_MISSES)
def test_a_near_miss_is_left_alone(rng, name, body):
    assert name not in rewritten_calls(body, floats(rng, 2, 8, 8))


@pytest.mark.cross_section
@pytest.mark.parametrize(("queries", "keys"), [(20, 200), (4, 300)], ids=["kernel", "chain"])
def test_attention_keeps_a_guard_against_nan(rng, run, queries, keys):
    def body(q, k, v, mask):
        weights = lw.softmax(q @ lw.matrix_transpose(k) + mask)
        return lw.where(weights != weights, 0, weights) @ v

    q, k, v = (floats(rng, 2, n, 8) for n in (queries, keys, keys))
    mask = np.zeros((queries, keys), np.float32)
    q[:, 0, 3], mask[1, -1], mask[2, 0], v[1, 5, 2] = np.nan, np.nan, np.inf, np.nan
    assert rewritten_calls(body, q, k, v, mask) == {"guarded_attention"}
    mine, plain = both_ways(body, q, k, v, mask, run=run)
    assert not plain[0, :3].any()
    np.testing.assert_allclose(mine, plain, atol=1e-5)


@pytest.mark.cross_section
def test_an_encoder_has_no_separate_map(rng, run):
    weights, biases = floats(rng, 4, 8, 8) / 3, floats(rng, 4, 8)

    def encoder(x):
        def layer(y, i):
            return (y.reshape(-1, 8) @ weights[i]).reshape(*x.shape) + biases[i]

        q, k, v = (layer(x, i).reshape(*x.shape[:2], 2, 4).transpose(0, 2, 1, 3) for i in range(3))
        heads = lw.softmax(q @ lw.matrix_transpose(k) / 2) @ v
        y = layer(heads.transpose(0, 2, 1, 3).reshape(*x.shape), 3)
        return torch_norm(y * (lw.erf(y / math.sqrt(2)) + 1) * 0.5 + x)

    x = floats(rng, 2, 5, 8)
    assert_same_floats(encoder, x, run=run)
    assert kernels(encoder, x) == ["MatMul"] * 3 + ["Attention", "MatMul", "Chain"]


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs(seed):
    """Patterns and near misses feed each other, with reshapes and further users between them."""

    def body(x):
        rng = np.random.default_rng(seed)
        made = [x]
        for _ in range(4):
            kinds = PATTERNS if rng.random() < 0.7 else NEAR_MISSES
            y = kinds[rng.integers(len(kinds))][1](made[-1])
            y = y.reshape([(2, 8, 8), (2, 64), (16, 8), (2, 2, 4, 8)][rng.integers(4)])
            y = y + floats(rng, *(int(n) if rng.random() < 0.5 else 1 for n in y.shape))
            made.append(lw.tanh(y.reshape(2, 8, 8) - made[rng.integers(len(made))]))
        return made[-1], made[2]

    assert_same_floats(body, floats(np.random.default_rng(seed), 2, 8, 8))
