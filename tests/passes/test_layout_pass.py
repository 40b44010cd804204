"""The layout is chosen once for a graph."""

import numpy as np
import pytest
from graphs import assert_same_floats, floats, kernels, program_of

import lanewise as lw
from lanewise.graph import nodes


def conv(x, rng, outputs=8, taps=1):
    weights = floats(rng, outputs, int(x.shape[1]), taps, taps) / 3
    return lw.conv2d(x, weights, floats(rng, outputs), padding=taps // 2, layout="NCHW")


def shuffled(x):
    n, _, h, w = x.shape
    return x.reshape(n, 2, 4, h, w).transpose(0, 2, 1, 3, 4).reshape(n, -1, h, w)


def block(x):
    rng = np.random.default_rng(0)
    x = lw.relu(conv(x, rng) * floats(rng, 8, 1, 1))
    x = lw.max_pool2d(lw.pad(x, [(0, 0), (0, 0), (1, 0), (0, 1)], "edge"), 2, layout="NCHW")
    x = lw.relu(conv(x, rng, taps=3) + x)
    gate = lw.mean(x, (2, 3)).reshape(x.shape[0], 8, 1, 1)
    x = x * lw.sigmoid(conv(gate, rng))
    x = shuffled(lw.concatenate([x[:, :4], conv(x[:, 4:], rng, 4)], 1))
    return lw.mean(conv(x, rng), (2, 3))


@pytest.mark.cross_section
def test_a_network_keeps_its_channels_last(rng, run):
    x = floats(rng, 2, 3, 6, 7)
    assert_same_floats(block, x, run=run)
    assert kernels(block, x).count("Map") == 1  # The product with the gate.
    graph = program_of(lw.compile(block), x).nodes
    turned = [n for n in graph if getattr(n, "how", "") == "permuted" and not n.is_fixed]
    # The input, the gate, and the shuffle's own transpose.
    assert [n.arguments[0] for n in turned] == [(0, 2, 3, 1), (0, 2, 3, 1), (0, 1, 2, 4, 3)]
    assert all(n.shape[-1] in (4, 8) for n in graph if isinstance(n, nodes.Concatenate | nodes.Pad))


def test_one_trace_serves_every_size(rng):
    program = program_of(lw.compile(block), floats(rng, 2, 3, 9, 7))
    for shape in (1, 3, 6, 6), (5, 3, 32, 17):
        assert program.sizes([lw.TensorInfo(shape, "float32")]) is not None


def random_step(x, earlier, rng):
    axis, rank = int(rng.integers(x.ndim)), x.ndim
    at = (slice(None),) * axis
    match rng.integers(13):
        case 0 | 1:
            return x.transpose(*rng.permutation(rank).tolist())
        case 2:
            return x + floats(rng, *(int(n) if rng.random() < 0.5 else 1 for n in x.shape[axis:]))
        case 3:
            return x - next(y for y in earlier if y.shape == x.shape) * 0.5
        case 4:
            return lw.max(x, axis, keepdims=rank < 3 or bool(rng.integers(2)))
        case 5:
            return lw.pad(x, rng.integers(2, size=(rank, 2)).tolist())
        case 6:
            y = lw.concatenate([x, -x[(*at, slice(1))]], axis)
            return y * floats(rng, *map(int, y.shape[rng.integers(rank) :]))
        case 7:
            return x[(*at, [slice(None, None, -2), None, -1][rng.integers(2 + (rank > 2))])]
        case 8 if rank > 2:
            return x.reshape(*x.shape[:axis], -1, *x.shape[axis + 2 :])
        case 9 if x.shape[axis] % 2 == 0:
            return x.reshape(*x.shape[:axis], 2, -1, *x.shape[axis + 1 :])
        case 10 if rank == 4:
            return lw.max_pool2d(x, 2, stride=1, padding=1, layout="NCHW")
        case 11:
            return lw.broadcast_to(x[(*at, slice(1))], x.shape) + x
    return x.reshape(*x.shape[::-1])


@pytest.mark.parametrize("seed", range(10))
def test_random_graphs(seed):
    def body(x):
        rng = np.random.default_rng(seed)
        if seed % 3:  # As in a model whose file fixes its sizes.
            x = x.reshape(*map(int, x.shape))
        made = [conv(x, rng, 4)]
        for _ in range(8):
            made.append(random_step(made[-1], made, rng))
        return made[-1], made[rng.integers(8)]

    assert_same_floats(body, floats(np.random.default_rng(seed), 1 + seed % 2, 3, 4, 6))
