"""`validate`, `configure`, and constants."""

import numpy as np
import pytest
from support import assert_same, random_array, random_quantized
from support.calls import EVERY_CALL

import lanewise as lw

INFO = lw.TensorInfo((2, 3), "float32")


@pytest.mark.parametrize("name", EVERY_CALL)
def test_validate_predicts_the_output_and_compiles_nothing(device, compiled, rng, name):
    call = EVERY_CALL[name]
    info = call.operator.validate(*call.infos(), **call.options)
    assert compiled == []
    kernel = call.operator.configure(*call.infos(), device=device, **call.options)
    assert compiled
    compiled.clear()
    arrays = [lw.asarray(x, device) for x in call.arrays(rng)]
    got = kernel(*arrays)
    assert compiled == [], "configure left something to compile"
    assert got.info == info == kernel.output
    assert_same(got.numpy(), call(*arrays).numpy())


def test_validate_needs_no_memory():
    huge = lw.TensorInfo((2**40, 2**20), "uint8")
    assert lw.sum.validate(huge, 1) == lw.TensorInfo((2**40,), "uint64")


@pytest.mark.cross_section
def test_a_kernel_returns_what_it_is_given(device):
    kernel = lw.subtract.configure(INFO, b=INFO, device=device)
    x, y = np.full((2, 3), 5, "float32"), np.ones((2, 3), "float32")
    assert kernel.border_size == lw.BorderSize()
    assert type(kernel(x, y)) is np.ndarray
    assert kernel(lw.asarray(x, device), y).device == device
    for got in (kernel(x, y), kernel(b=y, a=x), kernel(x[::-1], b=y.T.copy().T)):
        assert_same(got, x - y)


def test_a_quantized_kernel_takes_stored_values(rng):
    x = random_quantized(rng, (2, 3))
    kernel = lw.matrix_transpose.configure(x.info)
    for given in (x, x.numpy(), x.numpy()):
        assert kernel(given).quantization == x.quantization
        assert_same(kernel(given), x.numpy().T)
    with pytest.raises(lw.ValidationError, match="as configured"):
        kernel(lw.Tensor(x, lw.Quantization(9)))


@pytest.mark.parametrize("bad", [np.zeros((3, 2), "float32"), np.zeros((2, 3)), None])
def test_a_kernel_refuses_other_arrays(bad):
    kernel = lw.relu.configure(INFO)
    kernel(np.zeros((2, 3), "float32"))
    with pytest.raises(lw.ValidationError, match=r"^relu: `x` "):
        kernel(bad)


def test_a_kernel_counts_its_arguments():
    kernel, x = lw.relu.configure(INFO), np.zeros((2, 3), "float32")
    for args, kwargs in [((), {}), ((x, x), {}), ((x,), {"x": x}), ((x,), {"axis": 1})]:
        with pytest.raises(lw.ValidationError, match=r"expected arrays for \['x'\]"):
            kernel(*args, **kwargs)


@pytest.mark.parametrize("name", ["map", "linear", "conv2d", "winograd"])
def test_constants_are_copied_at_configure(device, rng, name):
    call = EVERY_CALL[name]
    x, *constants = call.arrays(rng)
    kernel = call.operator.configure(call.infos()[0], *constants, device=device, **call.options)
    want = call(x, *constants)
    for constant in constants:
        constant[...] = 0
    np.testing.assert_allclose(kernel(x), want, rtol=0, atol=1e-5 * np.abs(want).max())


def test_constant_weights_are_packed_once(device, compiled, rng, monkeypatch):
    weights = random_array(rng, (16, 3, 3, 16), "float32")
    layer = lw.compile(lambda x: lw.conv2d(x, weights, padding=1))
    layer(lw.asarray(np.ones((1, 8, 8, 16), "float32"), device))
    backend, allocated = lw.backends.backend_for(device), []
    empty = backend.empty
    monkeypatch.setattr(backend, "empty", lambda s, t: allocated.append(s) or empty(s, t))
    layer(lw.asarray(np.ones((2, 9, 7, 16), "float32"), device))
    assert set(allocated) <= {(2, 9, 7, 16)}


def test_an_eager_call_sees_changed_weights(rng):
    x, weights = np.ones((2, 40), "float32"), np.ones((20, 40), "float32")
    for value in range(1, 4):
        weights[:] = value
        assert_same(lw.linear(x, weights), np.full((2, 20), 40 * value, "float32"))
