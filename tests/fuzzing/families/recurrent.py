import numpy as np
from references.elementwise import sigmoid
from references.recurrent import assert_states, each_array, integer_cell, lstm, real_cell, stored

from fuzzing.cases import draws
from fuzzing.layers import FLOAT_TYPES, layer_case, real, rounded_from, roundoff, sprinkled
from fuzzing.verifiers import each_of

OPTIONS = "coupled_input_gate", "peephole", "layer_norm", "projection", "cell_clip"
ACTIVATIONS = {"tanh": np.tanh, "logistic": sigmoid, "abs": np.abs, "relu": lambda x: x.clip(0)}


def _size(draw, variant=()):
    """Batch, inputs and cells. A norm over a few cells would magnify the errors of their sums."""
    return draw.extent(0, 40), draw.extent(), draw.extent(16 if "layer_norm" in variant else 1)


def _variant(draw):
    return tuple(name for name in OPTIONS if draw.flag())


@draws("rnn_cell")
def rnn(draw, name):
    dtype, kind = draw.choice(*FLOAT_TYPES), draw.choice(*ACTIVATIONS)
    batch, inputs, cells = _size(draw)
    rows = draw.choice((batch,), (batch,), (), (2, batch))
    shapes = (*rows, inputs), (*rows, cells), (cells, inputs), (cells, cells), (cells,)
    arrays = [draw.array(shape, dtype) for shape in shapes]
    sprinkled(draw, arrays[0], [np.nan])

    def sums(x, h, weights, recurrent, bias):
        return x @ weights.T + h @ recurrent.T + bias

    want, size = ACTIVATIONS[kind](sums(*map(real, arrays))), sums(*(abs(real(x)) for x in arrays))
    verify = rounded_from(want, 16 * roundoff(dtype) * size, dtype)
    return layer_case(draw, name, arrays[:2], arrays[2:], {"activation": kind}, verify)


@draws("lstm_cell")
def float_lstm(draw, name):
    dtype, variant = draw.choice(*FLOAT_TYPES), _variant(draw)
    cell = real_cell(draw.rng, _size(draw, variant), variant)
    arrays, options = each_array(lambda x: x.astype(dtype), *cell)
    options["activation"] = draw.choice("tanh", "tanh", "abs")
    sprinkled(draw, arrays[0], [np.nan])
    wide, wide_options = each_array(real, arrays, options)
    states = lstm(*wide, **wide_options)
    verify = each_of(*(rounded_from(x, 64 * roundoff(dtype) * (1 + abs(x)), dtype) for x in states))
    return layer_case(draw, name, arrays[:3], arrays[3:], options, verify)


def _integer_case(draw, name, arrays, options, want, steps):
    def verify(got):
        assert_states(got, arrays[1:3], want, steps)

    return layer_case(draw, name, arrays[:3], arrays[3:], options, verify)


@draws("qlstm_cell")
def integer_lstm(draw, name):
    variant = _variant(draw)
    arrays, options, want = integer_cell(draw.rng, _size(draw, variant), variant)
    # A projection adds up the roundings of many cells, and a norm magnifies those of the gates.
    steps = 3 if "projection" in variant else 1, 10 if "layer_norm" in variant else 2.5
    return _integer_case(draw, name, arrays, options, want, steps)


@draws("quantized_lstm_cell")
def basic_integer_lstm(draw, name):
    dtype, zero = draw.choice(("uint8", 128), ("int8", 0))
    (x, h, c, *weights, bias), _ = real_cell(draw.rng, _size(draw), "basic")
    arrays = [*(stored(v, dtype, 2**-7, zero) for v in (x, h)), stored(c, "int16", 2**-11)]
    arrays += [stored(v, dtype, 2**-9, zero + 9) for v in weights]
    bias = np.rint(bias * 2**16).astype("int32")
    hidden, cell = lstm(*map(real, arrays), bias / 2**16)
    want = hidden.clip(max=127 / 128), cell
    return _integer_case(draw, name, [*arrays, bias], {}, want, (0.7, 2))
