"""The contraction on a matrix unit: on AMX where there is one, and everywhere on a stand-in."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from references import networks
from support import random_array, relative_error

import lanewise as lw
from lanewise import lang
from lanewise.backends import backend_for
from lanewise.backends.cpu.targets import TARGETS
from lanewise.core.dtypes import bf16, i8, u8
from lanewise.graph import contractions
from lanewise.lang.matrix import SIDE
from lanewise.schedules.contraction import matrix_unit as contract_matrix, packing

AMX = TARGETS["x86_64-amx"]


class StandIn:
    """`MatrixUnit` in plain loops. It reads and writes just the bytes that the real one does."""

    def __init__(self, rows, depth, sums):
        self.rows, self.depth, self.dtype = rows, depth, sums
        self.sums, self.sides = lang.private(sums, 4 * SIDE * SIDE), {}

    def clear(self):
        for i in lang.loop(4 * SIDE * SIDE):
            self.sums[i] = 0

    def load(self, side, i, first, pitch):
        self.sides[side, i] = first, pitch

    def row(self, i, j, row):
        return self.sums + ((2 * i + j) * SIDE + row) * SIDE

    def multiply(self, i, j):
        (left, pitch), (right, width) = self.sides["left", i], self.sides["right", j]
        a, b = (bf16, bf16) if self.dtype.is_float else (u8, i8)
        group = 4 // a.itemsize
        for row in lang.loop(self.rows):
            for k in lang.loop(self.depth):
                for column in lang.loop(SIDE):
                    for member in range(group):
                        x = (left + (row * pitch + k)).to(a)[member]
                        y = (right + (k * width + column)).to(b)[member]
                        product = lang.convert(x, self.dtype) * lang.convert(y, self.dtype)
                        self.row(i, j, row)[column] += product

    def store(self, i, j, first, pitch):
        for row in lang.loop(self.rows):
            (first + row * pitch).store(self.row(i, j, row).load(SIDE))

    def release(self):
        pass


@pytest.fixture
def launches(monkeypatch):
    """Gives the processor a matrix unit if it has none, and lists the products that use it."""
    cpu, made, launch = backend_for("cpu"), [], contract_matrix.launch
    if "matrix" not in cpu.target.instructions:
        more = cpu.target.instructions | {"matrix"}
        monkeypatch.setattr(cpu, "target", replace(cpu.target, instructions=more))
        monkeypatch.setattr(contract_matrix, "MatrixUnit", StandIn)
        for module, name in (contractions, "choose_terms"), (packing, "choose_tile"):
            choose = getattr(module, name)
            monkeypatch.setattr(module, name, lambda _, *rest, choose=choose: choose(AMX, *rest))
    monkeypatch.setattr(contract_matrix, "launch", lambda *x: (made.append(x), launch(*x)))
    return made


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float64)


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_products_of_bytes_are_exact(launches, rng, set_threads, threads):
    set_threads(threads)
    product = lw.compile(lambda a, b: lw.matmul(a, b))
    sizes = rng.integers([4, 1, 9], [200, 12, 140], (10, 3)) * [1, 16, 1]
    for m, k, n in [(4, 16, 9), (33, 2304, 64), (700, 64, 96), *sizes.tolist()]:
        a, b = random_array(rng, (2, m, k), "uint8"), random_array(rng, (2, k, n), "int8")
        for x, y in (a, b), (a[0, ::-1], b[1]):
            np.testing.assert_array_equal(product(x, y), x.astype(int) @ y)
    assert len(launches) == 26


@pytest.mark.parametrize(
    ("size", "channels", "taps", "stride", "groups"),
    [(7, 64, 3, 1, 1), (23, 24, 3, 2, 1), (37, 3, 7, 2, 1), (19, 48, 1, 2, 1), (9, 32, 3, 1, 2)],
)
def test_quantized_layers(launches, rng, size, channels, taps, stride, groups):
    x = random_array(rng, (3, size, size + 1, channels), "uint8")
    weights = random_array(rng, (42, taps, taps, channels // groups), "int8")
    bias = rng.integers(-999, 999, 42, "int32")
    options = {"stride": stride, "padding": taps // 2, "groups": groups}
    parts = zip(np.split(x.astype(int) - 9, groups, -1), np.split(weights, groups))
    sums = [networks.conv2d(*part, [stride] * 2, [(taps // 2,) * 2] * 2) for part in parts]
    want = np.concatenate(sums, -1) + bias
    residual = rng.integers(-999, 999, want.shape, "int32")

    @lw.compile
    def layer(x, residual):
        right = lw.Tensor(weights, lw.Quantization(0.5))
        return lw.conv2d(x, right, bias, dtype="int32", **options) + residual

    got = layer(lw.Tensor(x, lw.Quantization(0.25, 9)), residual)
    np.testing.assert_array_equal(got.numpy(), want + residual)
    assert len(launches) == 1


def test_bfloat16_rounds_the_sides_and_nothing_else(launches, rng):
    x, weights = rng.normal(size=(2, 9, 18, 31)), rng.normal(size=(50, 3, 3, 31))
    x, weights = x.astype("float32"), weights.astype("float32")
    got = lw.compile(lambda x: lw.conv2d(x, weights, padding=1), precision="bf16")(x)
    want = networks.conv2d(rounded(x), rounded(weights), padding=[(1, 1)] * 2)
    assert relative_error(got, want) < 1e-6
    assert len(launches) == 1


def test_float32_never_uses_it(launches, rng):
    a, b = rng.normal(size=(2, 64, 64)).astype("float32")
    assert relative_error(lw.compile(lambda a: a @ b)(a), a.astype(float) @ b) < 1e-6
    assert not launches
