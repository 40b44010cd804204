"""`precision=` lets a product round its sides, and nothing else; by default nothing is rounded."""

import ml_dtypes
import numpy as np
import pytest
from references import networks
from support import relative_error

import lanewise as lw
from lanewise.backends import backend_for


def taken(x):
    """`x` as this processor multiplies it, if bfloat16 is allowed."""
    is_used = "dot_bf16x2" in backend_for("cpu").target.instructions
    return x.astype(ml_dtypes.bfloat16 if is_used else x.dtype).astype(float)


def test_each_operator_takes_it(rng):
    a, b = (rng.normal(size=shape).astype("float32") for shape in [(33, 71), (71, 50)])
    want = taken(a) @ taken(b)
    assert relative_error(lw.matmul(a, b, precision="bf16"), want) < 1e-6
    assert relative_error(lw.linear(a, b.T, precision="bf16"), want) < 1e-6
    x, weights = a.reshape(1, 3, 11, 71), b.T.reshape(50, 1, 1, 71)
    assert relative_error(lw.conv2d(x, weights, precision="bf16").reshape(33, 50), want) < 1e-6


def test_a_compiled_function_gives_it_to_its_products_alone(rng):
    x, weights = (rng.normal(size=s).astype("float32") for s in [(2, 9, 9, 5), (20, 3, 3, 5)])

    def layer(x):
        return lw.conv2d(x, weights) + x[:, 2:, 2:, :1]

    for precision, rounded in ("bf16", taken), ("f32", np.float64):
        want = networks.conv2d(rounded(x), rounded(weights)) + x[:, 2:, 2:, :1]
        assert relative_error(lw.compile(layer, precision=precision)(x), want) < 1e-6


def test_an_operator_keeps_its_own_inside_a_compiled_function(rng):
    a, b = (rng.normal(size=shape).astype("float32") for shape in [(33, 64), (64, 48)])
    rounded, exact = lw.compile(lambda a: (lw.matmul(a, b, precision="bf16"), lw.matmul(a, b)))(a)
    assert relative_error(rounded, taken(a) @ taken(b)) < 1e-6
    assert relative_error(exact, a.astype(float) @ b) < 1e-6


def test_one_product_can_stay_exact(rng):
    a, b = (rng.normal(size=shape).astype("float32") for shape in [(33, 64), (64, 48)])

    @lw.compile(precision="bf16")
    def both(a):
        return lw.matmul(a, b), lw.matmul(a, b, precision="f32")

    rounded, exact = both(a)
    assert relative_error(rounded, taken(a) @ taken(b)) < 1e-6
    assert relative_error(exact, a.astype(float) @ b) < 1e-6


def test_one_16_bit_type_is_never_rounded_to_the_other(rng):
    a = rng.normal(size=(40, 40)).astype("float16")
    got = lw.matmul(a, a, dtype="float32", precision="bf16")
    assert relative_error(got, a.astype(float) @ a) < 1e-6


def test_float64_is_never_rounded(rng):
    a = rng.normal(size=(40, 40))
    assert relative_error(lw.matmul(a, a, precision="bf16"), a @ a) < 1e-14


@pytest.mark.parametrize(
    "call",
    [
        lambda: lw.matmul(np.ones((2, 2)), np.ones((2, 2)), precision="tf32"),
        lambda: lw.compile(lw.relu, precision="tf32"),
        lambda: lw.load("model.onnx", precision="tf32"),
    ],
)
def test_an_unknown_one_is_refused(call):
    with pytest.raises(lw.ValidationError, match=r"precision.*tf32.*bf16"):
        call()
