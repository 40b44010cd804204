"""The recurrent cells, in floats and in integers."""

import platform

import numpy as np
import pytest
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
from lanewise.ops import integer_gates

VARIANTS = {
    "basic": (),
    "coupled": ("coupled_input_gate", "peephole", "cell_clip"),
    "full": ("peephole", "layer_norm", "projection", "cell_clip"),
}


@pytest.fixture
def sizes(device):
    """Batch, inputs and cells. Extreme shapes have their own kernels, slow to build on OpenCL."""
    usual = [(3, 7, 33), (9, 65, 20)]
    return [*usual, (1, 1, 1), (1, 40, 16), (0, 4, 4)] if device == "cpu" else usual


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


def lstm(x, h, c, weights, recurrent, bias, **options):
    """The cell in float64."""
    names = "fgo" if options.get("coupled_input_gate") else "ifgo"
    sums = dict(zip(names, np.split(x @ weights.T + h @ recurrent.T, len(names), axis=-1)))
    biases = dict(zip(names, np.split(bias, len(names))))
    peepholes = dict(zip(names.replace("g", ""), options.get("peephole", ())))
    gains = dict(zip(names, options.get("layer_norm", ())))
    activation = getattr(np, options.get("activation", "tanh"))

    def gate(name, cell):
        v = sums[name] + peepholes.get(name, 0) * cell
        if gains:
            v = v - v.mean(-1, keepdims=True)
            v = v / np.sqrt((v * v).mean(-1, keepdims=True) + 1e-8) * gains[name]
        return (activation if name == "g" else sigmoid)(v + biases[name])

    def clipped(v, name):
        return np.clip(v, -options.get(name, np.inf), options.get(name, np.inf))

    admit = gate("i", c) if "i" in names else 1 - gate("f", c)
    c = clipped(gate("f", c) * c + admit * gate("g", c), "cell_clip")
    h = gate("o", c) * activation(c)
    if "projection" in options:
        h = clipped(h @ options["projection"].T + options["projection_bias"], "projection_clip")
    return h, c


def real_cell(rng, size, variant):
    """The arrays and the options of a cell, in float64. `variant` is a name, or its options."""
    (batch, inputs, cells), wanted = size, VARIANTS.get(variant, variant)
    gates, outputs = 4 - ("coupled_input_gate" in wanted), cells + 2 * ("projection" in wanted)

    def drawn(*shape, size=1.0):
        return rng.uniform(-size, size, shape)

    weights = [drawn(gates * cells, n, size=n**-0.5) for n in (inputs, outputs)]
    arrays = drawn(batch, inputs), drawn(batch, outputs), drawn(batch, cells, size=2)
    options = {
        "coupled_input_gate": True,
        "peephole": drawn(gates - 1, cells),
        "layer_norm": drawn(gates, cells),
        "projection": drawn(outputs, cells, size=cells**-0.5),
        "cell_clip": 0.75,
    }
    options = {name: options[name] for name in wanted}
    if "projection" in wanted:
        options |= {"projection_bias": drawn(outputs, size=0.2), "projection_clip": 0.25}
    return [*arrays, *weights, drawn(gates * cells)], options


def each_array(change, arrays, options):
    changed = {k: change(x) if hasattr(x, "shape") else x for k, x in options.items()}
    return [change(x) for x in arrays], changed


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


def stored(real, dtype, scale, zero=0):
    """A quantized tensor, with a scale for each row if there are several."""
    steps = np.rint(real / np.reshape(scale, (-1, 1))) + zero
    values = np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    return lw.Tensor(values, lw.Quantization(scale, zero, 0 if np.ndim(scale) else None))


def integer_cell(rng, size, variant):
    """The arguments of `qlstm_cell`, and the real ones that they stand for."""
    (x, h, c, *weights, bias), options = real_cell(rng, size, variant)
    gates, cells = len(bias) // size[2], size[2]
    own = 1 + np.arange(gates) / 4  # Every gate has its own scales.
    arrays = [stored(x, "int8", 0.009, -7), stored(h, "int8", 0.008, 3), stored(c, "int16", 2**-11)]
    arrays += [stored(w, "int8", np.repeat(own, cells) * w.shape[1] ** -0.5 / 127) for w in weights]
    for name in {"peephole", "layer_norm"} & options.keys():
        options[name] = stored(options[name], "int16", own[: len(options[name])] / 32767)
    step = 0.009 * np.float64(arrays[3].quantization.scale)
    if "layer_norm" in options:
        step = np.repeat(own, cells) / 32767 / 1024
    if "projection" in options:
        options["projection"] = stored(options["projection"], "int8", cells**-0.5 / 127)
    real, real_options = each_array(
        lambda x: dequantize(x) if isinstance(x, lw.Tensor) else x, arrays, options
    )
    if "projection" in options:
        unit = 0.0085 * options["projection"].quantization.scale
        options["projection_bias"] = np.rint(options["projection_bias"] / unit).astype("int32")
        options["hidden_quantization"] = lw.Quantization(0.0085, -4)
        options["gate_scales"] = (own * 2**-12).tolist()
    bias = np.rint(bias / step).astype("int32")
    return [*arrays, bias], options, lstm(*real, bias * step, **real_options)


def assert_states(got, like, want, steps):
    for state, old, real, allowed in zip(got, like, want, steps):
        assert state.info == old.info
        assert_within(dequantize(state), real, allowed * old.quantization.scale)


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
