"""The recurrent cells, in floats and in integers."""

import platform

import numpy as np
import pytest
from references.elementwise import sigmoid
from references.recurrent import (
    VARIANTS,
    assert_states,
    each_array,
    integer_cell,
    lstm,
    real_cell,
    stored,
)
from support import (
    FLOATS,
    assert_same,
    assert_within,
    crossing,
    dequantize,
    epsilon,
    exact,
    random_array,
    run_python,
    views_on,
)

import lanewise as lw
from lanewise.ops.recurrent import integer_gates


@pytest.fixture
def sizes(device):
    """Batch, inputs and cells. Extreme shapes have their own kernels, slow to build on OpenCL."""
    usual = [(3, 7, 33), (9, 65, 20)]
    return [*usual, (1, 1, 1), (1, 40, 16), (0, 4, 4)] if device == "cpu" else usual


@pytest.mark.parametrize(("dtype", "activation"), list(zip(FLOATS, ["abs", "tanh", "tanh", "abs"])))
def test_rnn_cell(run, sizes, rng, dtype, activation):
    for batch, inputs, cells in sizes:
        shapes = (batch, inputs), (batch, cells), (cells, inputs), (cells, cells), (cells,)
        arrays = [random_array(rng, shape, dtype) for shape in shapes]
        x, h, weights, recurrent, bias = map(exact, arrays)
        got = run(lw.rnn_cell, *arrays, activation=activation)
        want = getattr(np, activation)(x @ weights.T + h @ recurrent.T + bias)
        size = np.abs(x) @ np.abs(weights.T) + np.abs(h) @ np.abs(recurrent.T) + np.abs(bias)
        work = "float64" if dtype == "float64" else "float32"
        assert got.dtype == dtype
        assert_within(got, want, 4 * epsilon(work) * size + epsilon(dtype) * np.abs(want))


@pytest.mark.parametrize(
    ("variant", "dtype"),
    [*((name, "float32") for name in VARIANTS), ("basic", "float16"), ("basic", "float64")],
)
def test_lstm_cell(run, sizes, rng, variant, dtype):
    for size in sizes:
        arrays, options = each_array(lambda x: x.astype(dtype), *real_cell(rng, size, variant))
        wide, wide_options = each_array(exact, arrays, options)
        for got, want in zip(run(lw.lstm_cell, *arrays, **options), lstm(*wide, **wide_options)):
            assert got.dtype == dtype
            assert_within(got, want, (1 if dtype == "float16" else 16) * epsilon(dtype))


def test_lstm_cell_of_any_layout_and_rank(device, rng):
    arrays, _ = each_array(np.float32, *real_cell(rng, (6, 5, 18), "basic"))
    want = lstm(*map(exact, arrays))
    for views in zip(*(views_on(device, x) for x in arrays)):
        for got, state in zip(lw.lstm_cell(*views), want):
            assert_within(got.numpy(), state, 2e-6)
    for change in lambda x: x[0], lambda x: x.reshape(2, 3, -1):
        states = [lw.asarray(change(x), device) for x in arrays[:3]]
        for got, state in zip(lw.lstm_cell(*states, *arrays[3:]), want):
            assert_within(got.numpy(), change(state), 2e-6)


@pytest.mark.parametrize("variant", VARIANTS)
def test_qlstm_cell(run, sizes, rng, variant):
    for size in sizes:
        arrays, options, want = integer_cell(rng, size, variant)
        # A normalized value has steps of 2**-10, two of the cell's. A projection rounds again.
        steps = (1.5, 4) if variant == "full" else (0.65, 2)
        assert_states(run(lw.qlstm_cell, *arrays, **options), arrays[1:3], want, steps)


@pytest.mark.parametrize("dtype", crossing(["uint8", "int8"], "uint8"))
def test_quantized_lstm_cell_follows_its_integer_steps(run, sizes, rng, dtype):
    middle = 128 * (dtype == "uint8")
    for batch, inputs, cells in sizes:
        x, h = (
            lw.Tensor(random_array(rng, (batch, n), dtype), lw.Quantization(2**-7, middle))
            for n in (inputs, cells)
        )
        w, r = (
            lw.Tensor(random_array(rng, (4 * cells, n), dtype), lw.Quantization(2**-7, middle + 9))
            for n in (inputs, cells)
        )
        c = lw.Tensor(
            random_array(rng, (batch, cells), "int16", extreme=True), lw.Quantization(2**-11)
        )
        bias = rng.integers(-9000, 9000, 4 * cells, "int32")
        new_h, new_c = run(lw.quantized_lstm_cell, x, h, c, w, r, bias)

        def rounded(real, bits):
            return (
                np.clip(np.trunc(real * 2**bits + np.copysign(0.5, real)), -32768, 32767) / 2**bits
            )

        sums = dequantize(x) @ dequantize(w).T + dequantize(h) @ dequantize(r).T + bias / 2**14
        i, f, g, o = np.split(rounded(np.floor(sums * 2**13 + 0.5) / 2**13, 12), 4, axis=-1)
        i, f, g, o = (rounded(v, 15) for v in (sigmoid(i), sigmoid(f), np.tanh(g), sigmoid(o)))
        cell = rounded(rounded(f * dequantize(c), 11) + rounded(i * g, 11), 11)
        hidden = np.minimum(o * np.tanh(dequantize(new_c)), 127 / 128)
        assert_states((new_h, new_c), (h, c), (hidden, cell), (0.51, 1))
        assert np.count_nonzero(dequantize(new_c) != cell) <= cell.size / 50 + 1


@pytest.mark.parametrize(("name", "function"), [("sigmoid", sigmoid), ("tanh", np.tanh)])
def test_integer_activations_of_every_value(run, name, function):
    x = np.arange(-32768, 32768).astype("int16")
    for scale in 2**-15, 2**-12, 2**-9, 1.0:
        got = run(lw.compile(getattr(integer_gates, name)), x, scale)
        assert_within(got, np.minimum(function(x * scale) * 32768, 32767), 0.6)


def digest():
    arrays, options, _ = integer_cell(np.random.default_rng(0), (64, 20, 50), "full")
    return arrays, options, [x.numpy().tobytes().hex() for x in lw.qlstm_cell(*arrays, **options)]


def test_integer_cells_are_the_same_on_devices(run):
    arrays, options, want = digest()
    assert [x.numpy().tobytes().hex() for x in run(lw.qlstm_cell, *arrays, **options)] == want


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs a target without fused products")
def test_integer_cells_are_the_same_without_fused_products():
    code = f"import runpy; print(runpy.run_path({__file__!r})['digest']()[2])"
    assert run_python(code, LANEWISE_TARGET="x86_64-baseline") == str(digest()[2])


def test_a_nan_stays_in_its_row(run, rng):
    arrays, _ = each_array(np.float32, *real_cell(rng, (2, 5, 18), "basic"))
    arrays[0][0, 0] = np.nan
    for state in run(lw.lstm_cell, *arrays, cell_clip=1.0):
        assert_same(np.isnan(state), np.repeat([[True], [False]], 18, axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coupled_input_gate": True}, r"`weights`.*\(12, 3\)"),
        ({"peephole": np.ones((4, 4))}, r"`peephole`.*\(3, 4\)"),
        ({"projection_clip": 1}, "`projection` is None"),
        ({"cell_clip": -1}, "`cell_clip`"),
        ({"activation": "soft"}, "`activation`"),
    ],
)
def test_float_refusals(rng, options, message):
    with pytest.raises(lw.ValidationError, match=message):
        lw.lstm_cell(*real_cell(rng, (2, 3, 4), "basic")[0], **options)


def test_integer_refusals(rng):
    (x, h, c, *rest), _, _ = integer_cell(rng, (2, 3, 4), "basic")
    for states, options, message in (
        ((x.numpy(), h, c), {}, "`x`.*quantized"),
        ((x, h, lw.Tensor(c, lw.Quantization(0.001))), {}, "power of two"),
        ((x, h, c), {"gate_scales": [1, 2]}, "`gate_scales`"),
        ((x, h, c), {"projection": stored(np.eye(4), "int8", 1.0)}, "`hidden_quantization`"),
    ):
        with pytest.raises(lw.ValidationError, match=message):
            lw.qlstm_cell(*states, *rest, **options)
    with pytest.raises(lw.ValidationError, match="another scale"):
        lw.quantized_lstm_cell(x, h, c, *rest)
