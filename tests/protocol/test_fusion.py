"""A fused program gives what the separate calls give."""

import numpy as np
import pytest
from references import networks
from support import assert_same, random_array, random_quantized, relative_error

import lanewise as lw

# Each step maps two square matrices to one.
STEPS = [
    lambda a, b: lw.add(a, b),
    lambda a, b: lw.subtract(a, b),
    lambda a, b: lw.multiply(a, b),
    lambda a, b: lw.squared_difference(a, b),
    lambda a, b: lw.add(a, 3),
    lambda a, b: lw.relu(a),
    lambda a, b: lw.matrix_transpose(a),
    lambda a, b: lw.strided_slice(a, np.s_[::-1]),
    lambda a, b: lw.subtract(a, lw.strided_slice(b, np.s_[:, :1])),
    lambda a, b: lw.subtract(a, lw.max(b, 0)),
    lambda a, b: lw.add(a, lw.relu(lw.min(lw.subtract(a, b), 1, keepdims=True))),
    lambda a, b: lw.pad(lw.strided_slice(a, np.s_[1:, :-2]), ((1, 0), (1, 1)), "edge"),
    lambda a, b: lw.reshape(lw.add(lw.reshape(a, -1), lw.reshape(b, -1)), a.shape),
]


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs(device, seed):
    rng = np.random.default_rng(seed)
    dtype = ["float32", "uint8", "float16", "int16"][seed % 4]
    recipe = [(rng.choice(STEPS), *rng.integers(max(n - 3, 0), n, 2)) for n in range(2, 9)]
    extra_output = rng.integers(2, 9)

    def graph(*inputs):
        values = list(inputs)
        for step, first, second in recipe:
            values.append(step(values[first], values[second]))
        return values[-1], values[extra_output]

    fused = lw.compile(graph)
    for n in (5, 37) if device == "cpu" else (37,):
        inputs = [random_array(rng, (n, n), dtype) for _ in range(2)]
        inputs = [x if x.dtype.kind == "f" else x % 16 for x in inputs]
        for got, want in zip(fused(*(lw.asarray(x, device) for x in inputs)), graph(*inputs)):
            np.testing.assert_array_equal(got.numpy(), want, strict=True)


def test_intermediates_saturate_and_round(run, rng):
    there_and_back = lw.compile(lambda x, n: (x + n) - n)
    assert_same(run(there_and_back, np.uint8([10, 200]), 100), np.uint8([10, 155]))
    assert_same(run(there_and_back, np.float16([0.25, 3]), 1024), np.float16([0, 3]))
    a, b = (random_array(rng, 1000, "float32") for _ in range(2))
    assert_same(run(lw.compile(lambda a, b: a * b + a), a, b), a * b + a)


def test_intermediates_are_requantized(run, rng):
    def graph(a, b):
        coarse = lw.add(a, b, quantization=lw.Quantization(0.5, 128))
        return lw.squared_difference(coarse, b, quantization=lw.Quantization(0.2))

    a, b = random_quantized(rng, (300,)), random_quantized(rng, (300,))
    assert_same(run(lw.compile(graph), a, b), graph(a, b))


@pytest.mark.cross_section
def test_a_chain_is_one_kernel(device, compiled):
    x = lw.asarray(np.ones((4, 9), "float32"), device)
    lw.compile(lambda x: lw.relu(lw.squared_difference(x + 1, x) - x))(x)
    assert len(compiled) == 1


def test_more_operands_than_a_kernel_takes(run, rng):
    parts = [rng.integers(0, 99, 50, "int32") for _ in range(45)]
    got = run(lw.compile(lambda parts: lw.max(sum(parts[1:], parts[0]))), parts)
    assert_same(got, sum(parts).max())


@pytest.mark.parametrize("channels", [3, 16])
def test_a_residual_layer(run, rng, channels):
    def layer(x, weights, bias, residual):
        return lw.relu(lw.add(lw.conv2d(x, weights, bias, padding=1), residual))

    shapes = (2, 9, 10, channels), (19, 3, 3, channels), (19,)
    arrays = [random_array(rng, shape, "float32") for shape in shapes]
    for shape in [(2, 9, 10, 19), (9, 1, 1)]:
        residual = random_array(rng, shape, "float32")
        assert_same(run(lw.compile(layer), *arrays, residual), run(layer, *arrays, residual))


class TestBatchNormFolding:
    @pytest.fixture
    def norm(self, rng):
        mean, gamma, beta = (random_array(rng, 6, "float32") for _ in range(3))
        return mean, rng.uniform(0.5, 2, 6).astype("float32"), gamma, beta

    @pytest.fixture
    def folds(self, monkeypatch):
        """A list that grows when a batch norm is folded."""
        from lanewise.passes import folding

        seen, fold = [], folding._folded
        monkeypatch.setattr(folding, "_folded", lambda *a: seen.append(None) or fold(*a))
        return seen

    @pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
    @pytest.mark.parametrize("is_full", [False, True])
    def test_into_a_convolution(self, run, rng, norm, folds, layout, is_full):
        x, weights = random_array(rng, (2, 7, 8, 3), "f4"), random_array(rng, (6, 3, 3, 3), "f4")
        bias, norm = (random_array(rng, 6, "f4"), norm) if is_full else (None, norm[:2])
        order = (0, 1, 2, 3) if layout == "NHWC" else (0, 3, 1, 2)

        @lw.compile
        def layer(x):
            y = lw.conv2d(x, weights.transpose(order), bias, layout=layout)
            return lw.relu(lw.batch_norm(y, *norm, epsilon=0.1, axis=layout.index("C")))

        sums = networks.conv2d(x, weights) + (bias if is_full else 0)
        want = np.maximum(networks.batch_norm(sums, *norm, epsilon=0.1), 0)
        assert relative_error(run(layer, x.transpose(order)), want.transpose(order)) < 1e-6
        assert len(folds) == 1

    def test_twice_into_a_linear_layer(self, run, rng, norm, folds):
        x, weights = random_array(rng, (4, 9), "f4"), random_array(rng, (6, 9), "f4")
        layer = lw.compile(
            lambda x: lw.batch_norm(lw.batch_norm(lw.linear(x, weights), *norm), *norm)
        )
        want = networks.batch_norm(networks.batch_norm(np.float64(x) @ weights.T, *norm), *norm)
        assert relative_error(run(layer, x), want) < 1e-6
        assert len(folds) == 2

    @pytest.mark.parametrize("obstacle", ["shared", "another axis", "variable weights"])
    def test_not_when_it_would_be_wrong(self, rng, norm, folds, obstacle):
        x, weights = (random_array(rng, (6, 6), "f4") for _ in range(2))

        def layer(x):
            y = lw.linear(x, x if obstacle == "variable weights" else weights)
            z = lw.batch_norm(y, *norm, axis=0 if obstacle == "another axis" else 1)
            return lw.add(z, y) if obstacle == "shared" else z

        assert_same(lw.compile(layer)(x), layer(x))
        assert folds == []


def test_a_long_formula_is_cut_into_kernels_of_bounded_length(rng):
    def long(x, y):
        for _ in range(400):
            x = abs(x) - y
        return x

    x, y = rng.integers(-99, 99, (2, 50), dtype=np.int32)
    kernel = lw.compile(long).configure(*[lw.TensorInfo(x.shape, x.dtype)] * 2)
    assert len([node for node in kernel.program.nodes if node.inputs]) == 4
    np.testing.assert_array_equal(kernel(x, y), long(x, y))
