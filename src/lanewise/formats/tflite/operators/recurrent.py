"""The LSTM that Keras's layers are fused into. It is unrolled, and starts from a state of zeros."""

from typing import Any, Literal

import lanewise as lw
from lanewise.formats import fills, limits
from lanewise.formats.tflite.operators.conversions import real_weights
from lanewise.formats.tflite.registry import converts
from lanewise.graph.array import Array


def _gates(parts: list[Any], join: Any = lw.concatenate) -> Any:
    given = [x for x in parts if x is not None]
    return join(given) if given else None


@converts("UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(
    x: Array,
    *others: Array,
    time_major: bool = False,
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    diagonal_recurrent_tensors: Literal[False] = False,
    fused_activation_function: Literal["tanh", "relu"],
    dtype: Literal["float32"],
) -> Any:
    given = [None if w is None else real_weights(w) for w in others] + [None] * (23 - len(others))
    weights, recurrent, bias = _gates(given[:4]), _gates(given[4:8]), _gates(given[11:15])
    how = {
        "coupled_input_gate": given[0] is None,
        "peephole": _gates(given[8:11], lw.stack),
        "projection": given[15],
        "projection_bias": given[16],
        "layer_norm": _gates(given[19:23], lw.stack),
        "cell_clip": cell_clip or None,
        "projection_clip": None if given[15] is None else proj_clip or None,
        "activation": fused_activation_function,
    }
    axis = 0 if time_major else 1
    batch, (cells, outputs) = x.shape[1 - axis], others[5].shape
    h, c = fills.full((batch, outputs), 0, dtype), fills.full((batch, cells), 0, dtype)
    limits.require_few_rounds(x.shape[axis])
    states = []
    for item in lw.unstack(x, axis):
        h, c = lw.lstm_cell(item, h, c, weights, recurrent, bias, **how)
        states.append(h)
    return lw.stack(states, axis)
