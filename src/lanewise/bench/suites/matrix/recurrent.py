"""One step of each recurrent cell, with constant weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings, gpu_peer
from lanewise.bench.peers.routes import OnnxNode, onnx_peer, with_weights
from lanewise.bench.samples import TYPES, uniform

_SIZES = [(1, 128), (8, 256), (64, 512)]  # The batch, and both the inputs and the cells.
_WEIGHT_STEP = 2**-10


def cases(settings: Settings) -> Iterator[Case]:
    for batch, cells in map(settings.varied, _SIZES):
        yield _rnn(settings, batch, cells)
        yield _lstm(settings, batch, cells)
        yield _integer_lstm(settings, "quantized_lstm_cell", "u8", batch, cells)
        yield _integer_lstm(settings, "qlstm_cell", "i8", batch, cells)


def _floats(batch: int, cells: int, states: int, gates: int) -> list[Any]:
    rows = [(batch, cells)] * (1 + states)
    shapes = [*rows, (gates * cells, cells), (gates * cells, cells), (gates * cells,)]
    sizes = [1] * len(rows) + [cells**-0.5] * 3
    return [
        uniform(shape, TYPES["f32"], -1, 1, i) * n
        for i, (shape, n) in enumerate(zip(shapes, sizes))
    ]


def _in_onnx_order(stacked: Any) -> Any:
    i, f, g, o = np.split(stacked, 4)
    return np.concatenate([i, o, f, g])


def _onnx_node(op: str, x: Any, states: list[Any], w: Any, r: Any, bias: Any) -> OnnxNode:
    arrays = [x, w, r, np.concatenate([bias, 0 * bias]), None, *states]
    inputs = [None if a is None else a[None] for a in arrays]
    return OnnxNode(op, inputs, {"hidden_size": r.shape[1]}, (1, 2, 3), 1 + len(states))


def _rnn(settings: Settings, batch: int, cells: int) -> Case:
    def in_numpy(np: Any, x: Any, h: Any, w: Any, r: Any, b: Any) -> Any:
        return np.tanh(x @ w.T + h @ r.T + b)

    return Case(
        "rnn_cell",
        f"f32 {batch}x{cells}",
        lambda: _floats(batch, cells, 1, 1),
        with_weights(lw.rnn_cell, settings, 2),
        [
            Peer("numpy", "matmul", in_numpy, chain=True),
            Peer("torch", "rnn_tanh_cell", lambda torch, *given: torch.rnn_tanh_cell(*given)),
            onnx_peer(settings, "RNN", lambda x, h, *rest: _onnx_node("RNN", x, [h], *rest)),
        ],
        flops=4 * batch * cells**2,
        tolerance=1e-4,
    )


def _lstm_node(x: Any, h: Any, c: Any, *stacked: Any) -> OnnxNode:
    return _onnx_node("LSTM", x, [h, c], *map(_in_onnx_order, stacked))


def _hidden_state(cell: Any, settings: Settings) -> Prepared:
    """An LSTM computes both states, and results are compared by the first."""

    def prepare(*inputs: Any) -> Any:
        step = with_weights(cell, settings, 3).prepare(*inputs)
        return lambda: step()[0]

    return Prepared(prepare)


def _lstm(settings: Settings, batch: int, cells: int) -> Case:
    def in_torch(torch: Any, x: Any, h: Any, c: Any, *rest: Any) -> Any:
        if settings.on_gpu:  # Its kernel takes two biases or none.
            rest = *rest, torch.zeros_like(rest[-1])
        return lambda: torch.lstm_cell(x, (h, c), *rest)[0]

    return Case(
        "lstm_cell",
        f"f32 {batch}x{cells}",
        lambda: _floats(batch, cells, 2, 4),
        _hidden_state(lw.lstm_cell, settings),
        [Peer("torch", "lstm_cell", Prepared(in_torch)), onnx_peer(settings, "LSTM", _lstm_node)],
        flops=16 * batch * cells**2,
        tolerance=1e-4,
    )


def _integer_lstm(settings: Settings, name: str, dtype: str, batch: int, cells: int) -> Case:
    """No peer has an integer cell. Theirs get real values untimed, and only rescale `h`."""
    zero = 128 * (dtype == "u8")
    state, weight = (TYPES[dtype], 2**-7, zero), (TYPES[dtype], _WEIGHT_STEP, zero)
    forms = [state, state, (TYPES["i16"], 2**-11, 0), weight, weight]
    forms.append((TYPES["i32"], 2**-7 * _WEIGHT_STEP, 0))

    def inputs() -> list[Any]:
        pairs = zip(_floats(batch, cells, 2, 4), forms)
        return [
            lw.Tensor(np.floor(x / s + z).astype(t), lw.Quantization(s, z))
            for x, (t, s, z) in pairs
        ]

    def in_floats(*stored: Any) -> OnnxNode:
        return _lstm_node(*((np.float32(x) - z) * s for x, (_, s, z) in zip(stored, forms)))

    def with_byte_weights(*stored: Any) -> OnnxNode:
        node = in_floats(*stored)
        x, *weights = node.inputs[:3]
        given = [x, *(np.int8(w.mT / _WEIGHT_STEP) for w in weights), *node.inputs[3:], None]
        given += [np.full(1, _WEIGHT_STEP, np.float32), np.zeros(1, np.int8)] * 2
        constants = 1, 2, 3, 8, 9, 10, 11
        return OnnxNode(
            "DynamicQuantizeLSTM", given, node.attributes, constants, 3, "com.microsoft"
        )

    def in_torch(torch: Any, *stored: Any) -> Any:
        x, h, c, w, r, bias = ((x.float() - z) * s for x, (_, s, z) in zip(stored, forms))
        biases = bias, torch.zeros_like(bias)
        return lambda: torch.lstm_cell(x, (h, c), w, r, *biases)[0]

    def rescaled(h: Any) -> Any:
        return h * 128 + zero

    routes = {"LSTM": in_floats, "DynamicQuantizeLSTM": with_byte_weights}
    return Case(
        name,
        f"{dtype} {batch}x{cells}",
        inputs,
        _hidden_state(getattr(lw, name), settings),
        [
            *(
                onnx_peer(settings, route, build, lambda h, *_: rescaled(h))
                for route, build in routes.items()
            ),
            gpu_peer("lstm_cell", Prepared(in_torch), False, rescaled),
        ],
        steps=2,
    )
