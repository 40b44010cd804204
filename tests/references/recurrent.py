"""LSTM cells, in floats and in integers, and random arguments for them."""

import numpy as np
from support import assert_within, dequantize

import lanewise as lw
from references.elementwise import sigmoid

VARIANTS = {
    "basic": (),
    "coupled": ("coupled_input_gate", "peephole", "cell_clip"),
    "full": ("peephole", "layer_norm", "projection", "cell_clip"),
}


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
