"""What lies between a dequantize and a quantize runs on integers, and stays within a step."""

import numpy as np
import pytest
from graphs import both_ways, floats, program_of, rewritten_calls

import lanewise as lw
from lanewise.graph import nodes
from lanewise.graph.contractions import Convolve
from lanewise.graph.trace import as_array

INPUT, OUTPUT = lw.Quantization(0.02, 120), lw.Quantization(0.05, 100)
_rng = np.random.default_rng(0)
SCALES = np.float32(_rng.uniform(0.001, 0.003, 4))
STORED = _rng.integers(-127, 128, (4, 4, 3, 3), np.int8)
WEIGHTS = lw.Tensor(STORED, lw.Quantization(SCALES, 0, axis=0))
FILTERS = lw.Tensor(STORED[:, :1].copy(), WEIGHTS.quantization)
MATRIX = lw.Tensor(STORED[:, :, 0, 0].copy(), lw.Quantization(SCALES, 0, axis=1))
BIAS = lw.Tensor(np.int32([9000, -500, 0, 70]), lw.Quantization(SCALES * np.float32(0.02), axis=0))
ODD_BIAS = lw.Tensor(BIAS.numpy(), lw.Quantization(1e-4))
FLOATS = floats(_rng, 4, 4, 3, 3) / 8


def real(constant):
    return lw.dequantize(as_array(constant, "constant"))


def rounded(x, q=OUTPUT, dtype="uint8"):
    return lw.dequantize(lw.quantize(x, q, dtype))


def conv(x, weights=WEIGHTS, bias=BIAS, **options):
    bias = real(bias) if isinstance(bias, lw.Tensor) else bias
    weights = real(weights) if isinstance(weights, lw.Tensor) else weights
    return lw.conv2d(x, weights, bias, padding=1, layout="NCHW", **options)


OPERATORS = {
    "conv2d": conv,
    "relu": lambda x: lw.relu(conv(x)),
    "clip": lambda x: lw.clip(lw.relu(conv(x)), -1, 0.77),
    "depthwise": lambda x: conv(x, FILTERS, groups=4),
    "float bias": lambda x: conv(x, bias=FLOATS[0, :, 0, 0]),
    "bias in other steps": lambda x: conv(x, bias=ODD_BIAS),
    "float weights": lambda x: conv(
        x, rounded(as_array(FLOATS, "w"), lw.Quantization(0.004), "int8"), None
    ),
    "padded": lambda x: conv(lw.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)])),
    "matmul": lambda x: x @ real(MATRIX),
    "activations": lambda x: x @ lw.matrix_transpose(x),
    "gemm": lambda x: lw.gemm(x.reshape(-1, 4), real(MATRIX), real(BIAS)),
    "add": lambda x: x + x[::-1],
    "multiply": lambda x: x * x[::-1],
    "sigmoid": lw.sigmoid,
    "max_pool2d": lambda x: lw.max_pool2d(x, 2, layout="NCHW"),
    "avg_pool2d": lambda x: lw.avg_pool2d(x, 3, padding=1, layout="NCHW"),
    "mean": lambda x: lw.mean(x, (2, 3)),
    "concatenate": lambda x: lw.concatenate([x, x[:, :2]], 1),
    "resize": lambda x: lw.resize(x, shape=(7, 9)),
    "transpose": lambda x: x.transpose(0, 2, 3, 1),
}


def pixels(rng):
    return lw.Tensor(rng.integers(256, size=(2, 4, 4, 4), dtype=np.uint8), INPUT)


def steps_apart(body, x, **options):
    mine, plain = both_ways(body, x, **options)
    assert mine.info == plain.info
    return np.abs(mine.numpy().astype(int) - plain.numpy()).max()


def working(body, x):
    graph = program_of(lw.compile(body), x).nodes
    parts = [y for node in graph for y in getattr(node, "layers", [node])]
    return [node for node in parts if isinstance(node, nodes.Computed) and not node.is_fixed]


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_runs_on_bytes(rng, name):
    def body(x):
        return lw.quantize(OPERATORS[name](lw.dequantize(x)), OUTPUT)

    x = pixels(rng)
    assert "dequantize" not in rewritten_calls(body, x)
    assert {str(node.dtype) for node in working(body, x)} == {"uint8"}
    assert steps_apart(body, x) <= 1


@pytest.mark.cross_section
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_a_residual_block_stores_only_bytes(rng, run, dtype):
    def body(x):
        x = lw.dequantize(x)
        left, right = (rounded(conv(x, *given), OUTPUT, dtype) for given in [(), (WEIGHTS, None)])
        joined = rounded(lw.relu(left + right), lw.Quantization(0.2), dtype)
        return lw.quantize(lw.max_pool2d(joined, 2, layout="NCHW"), lw.Quantization(0.2), dtype)

    x = pixels(rng)
    assert [str(node.dtype) for node in working(body, x)][:2] == ["uint8"] * 2
    assert rewritten_calls(body, x) >= {"conv2d", "max_pool2d"}
    assert steps_apart(body, x, run=run) <= 1


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: conv(x, FLOATS),
        lambda x: conv(x, lw.Tensor(STORED, lw.Quantization(SCALES, 0, axis=1))),
        lambda x: conv(rounded(x, lw.Quantization(1e-4), "int16")),
        lambda x: conv(rounded(x, lw.Quantization(SCALES * 9, 0, axis=1), "int8")),
        lambda x: conv(lw.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=9)),
    ],
)
def test_what_has_no_integer_kernel_stays_float(rng, layer):
    def body(x):
        return lw.quantize(layer(lw.dequantize(x)), OUTPUT)

    x = pixels(rng)
    [product] = [node for node in working(body, x) if isinstance(node, Convolve)]
    assert product.operands[0].dtype.is_float
    assert steps_apart(body, x) <= 1


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs(seed):
    """Steps of 1 would add up, so an exact part of the graph comes before one that rounds."""

    def body(x):
        rng = np.random.default_rng(seed)

        def steps():
            signed, scale = rng.integers(2), rng.uniform(0.02, 0.06)
            zero = int(rng.integers(256) - 128 * signed)
            return lw.Quantization(scale, zero), ["uint8", "int8"][signed]

        y = lw.dequantize(x)
        for _ in range(3):
            y = [
                lambda v: rounded(v, *steps()),
                lambda v: v.transpose(0, 2, 1, 3),
                lambda v: lw.max_pool2d(v, 3, stride=1, padding=1, layout="NCHW"),
                lambda v: lw.pad(v[..., 1:], [(0, 0)] * 3 + [(0, 1)]),
            ][rng.integers(4)](y)
        z = [*OPERATORS.values()][rng.integers(len(OPERATORS))](y)
        z = lw.clip(z, *sorted(rng.normal(size=2).tolist())) if rng.random() < 0.3 else z
        return lw.quantize(z, *steps())

    assert steps_apart(body, pixels(np.random.default_rng(seed))) <= 1
