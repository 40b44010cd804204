"""RNN, GRU and LSTM.

What the inputs add to the gates is one matrix product for all steps. The rest is one kernel.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

import lanewise as lw
from lanewise.core.dtypes import f32
from lanewise.core.errors import invalid
from lanewise.formats import fills
from lanewise.formats.converter import Unsupported
from lanewise.formats.onnx.operators.recurrent_cells import ACTIVATIONS, Cell
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import custom
from lanewise.ops.checks import require_rank, require_shape
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.recurrence import BLOCK, recur

_IS_BACKWARD = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


class Attributes(TypedDict, total=False):
    """Those of every recurrent layer."""

    activation_alpha: Sequence[float]
    activation_beta: Sequence[float]
    activations: Sequence[str]
    clip: float | None
    direction: Literal["forward", "reverse", "bidirectional"]
    hidden_size: int


def _known_activations(activations: Sequence[str] = (), **_: Any) -> None:
    if unknown := [name for name in activations if name.lower() not in ACTIVATIONS]:
        raise Unsupported(f"the activation {unknown[0]}")


def _cells(steps: tuple[str, ...], defaults: list[str], given: Attributes) -> tuple[Cell, ...]:
    """One for each direction. `defaults` are the activations of one."""
    backward, count = _IS_BACKWARD[given.get("direction", "forward")], len(defaults)
    names = [name.lower() for name in given.get("activations") or defaults * len(backward)]
    if len(names) < count * len(backward):
        raise invalid("activations", f"is {names}", f"{count} for each direction")
    # An activation that takes an alpha or a beta gets the next one.
    unused = iter(given.get("activation_alpha", ())), iter(given.get("activation_beta", ()))
    activations = [(name, *map(next, unused, ACTIVATIONS[name][1])) for name in names]
    return tuple(
        Cell(steps, is_backward, tuple(activations[i * count : (i + 1) * count]), given.get("clip"))
        for i, is_backward in enumerate(backward)
    )


@operator()
def _recurrence(operands: Sequence[Array], cells: Any) -> tuple[Array, ...]:
    inputs, first = operands[0], operands[3]
    shapes = (inputs.shape[0], *first.shape[1:]), first.shape
    return tuple(custom(recur, operands, [(shape, first.dtype) for shape in shapes], cells))


def _layer(
    cells: tuple[Cell, ...],
    gates: int,
    given: Sequence[Any],
    states: Sequence[Array | None],
    layout: int,
    peepholes: Array | None = None,
) -> list[Any]:
    """Y and the last states, from X, W, R, B and `sequence_lens`, and the first states."""
    x, w, r, b, lengths = given
    require_rank("X", x, 3)
    dtype, work, directions, depth = x.dtype, x.dtype.arithmetic, len(cells), r.shape[-1]
    x = lw.transpose(x, (1, 0, 2)) if layout else x
    (steps, batch, features), blocks = x.shape, ceil_div(depth, BLOCK)
    require_shape("W", w, (directions, gates * depth, features))
    require_shape("R", r, (directions, gates * depth, depth))

    def widened(y: Array | None, *shape: int, axis: int = -1) -> Any:
        """In `shape` and in the type of the sums, with whole blocks of cells along `axis`."""
        y = fills.full(shape, 0, dtype=work) if y is None else lw.cast(lw.reshape(y, shape), work)
        widths = [(0, 0)] * len(shape)
        widths[axis] = 0, blocks * BLOCK - depth
        return lw.pad(y, widths) if depth % BLOCK else y

    if b is None:  # Plain zeros are laid out at once, which leaves nothing to do at binding.
        b = lw.full(directions * 2 * gates * depth, 0, work)
    own, recurrent = lw.unstack(widened(b, directions, 2, gates, depth), 1)
    vectors = widened(peepholes, directions, 3, depth)
    if gates == 3:  # A GRU may reset its last gate's recurrent bias, so the cell adds that.
        vectors, recurrent = recurrent[:, 2:], lw.pad(recurrent[:, :2], [(0, 0), (0, 1), (0, 0)])
    w, r = (widened(y, directions, gates, depth, y.shape[2], axis=2) for y in (w, r))
    bias = lw.reshape(own + recurrent, -1)
    inputs = lw.linear(x, lw.reshape(w, (bias.size, features)), bias)
    if layout:
        states = [y if y is None else lw.transpose(y, (1, 0, 2)) for y in states]
    if lengths is not None:
        require_shape("sequence_lens", lengths, (batch,))
    operands = [
        lw.reshape(inputs, (steps, batch, directions, gates, blocks * BLOCK)),
        lw.transpose(lw.reshape(r, (directions, gates, blocks, BLOCK, depth)), (0, 2, 4, 1, 3)),
        vectors,
        lw.stack([widened(y, directions, batch, depth) for y in states]),
        fills.full((batch,), steps) if lengths is None else lengths,
    ]
    y, last = (lw.cast(z[..., :depth], dtype) for z in _recurrence(operands, cells))
    if layout:
        y, last = lw.transpose(y, (2, 0, 1, 3)), lw.transpose(last, (0, 2, 1, 3))
    return [y, *lw.unstack(last)]


@converts("RNN", since=7, limits=_known_activations)
def rnn(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    sequence_lens: Array | None = None,
    initial_h: Array | None = None,
    *,
    layout: int = 0,
    **attributes: Unpack[Attributes],
) -> Any:
    cells = _cells(("rnn",), ["tanh"], attributes)
    return _layer(cells, 1, (x, w, r, b, sequence_lens), [initial_h], layout)


@converts("GRU", since=7, limits=_known_activations)
def gru(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    sequence_lens: Array | None = None,
    initial_h: Array | None = None,
    *,
    layout: int = 0,
    linear_before_reset: int = 0,
    **attributes: Unpack[Attributes],
) -> Any:
    steps = ("gru",) if linear_before_reset else ("reset", "gru_after_reset")
    cells = _cells(steps, ["sigmoid", "tanh"], attributes)
    return _layer(cells, 3, (x, w, r, b, sequence_lens), [initial_h], layout)


@converts("LSTM", since=7, limits=_known_activations)
def lstm(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None = None,
    sequence_lens: Array | None = None,
    initial_h: Array | None = None,
    initial_c: Array | None = None,
    p: Array | None = None,
    *,
    input_forget: int = 0,
    layout: int = 0,
    **attributes: Unpack[Attributes],
) -> Any:
    steps = ("coupled_lstm" if input_forget else "lstm",)
    cells = _cells(steps, ["sigmoid", "tanh", "tanh"], attributes)
    return _layer(cells, 4, (x, w, r, b, sequence_lens), [initial_h, initial_c], layout, p)


def _real_weights(stored: Array, scale: Array, zero: Array) -> Any:
    """They come transposed, with a scale for each direction and maybe for each cell too."""
    scale, zero = (lw.reshape(lw.cast(x, f32), (stored.shape[0], 1, -1)) for x in (scale, zero))
    return lw.transpose((lw.cast(stored, f32) - zero) * scale, (0, 2, 1))


@converts("com.microsoft:DynamicQuantizeLSTM", limits=_known_activations)
def lstm_with_byte_weights(
    x: Array,
    w: Array,
    r: Array,
    b: Array | None,
    sequence_lens: Array | None,
    initial_h: Array | None,
    initial_c: Array | None,
    p: Array | None,
    w_scale: Array,
    w_zero: Array,
    r_scale: Array,
    r_zero: Array,
    *,
    input_forget: int = 0,
    **attributes: Unpack[Attributes],
) -> Any:
    """ONNX Runtime also rounds the input and each state to bytes. Here they stay floats."""
    w, r = _real_weights(w, w_scale, w_zero), _real_weights(r, r_scale, r_zero)
    states = initial_h, initial_c
    return lstm(x, w, r, b, sequence_lens, *states, p, input_forget=input_forget, **attributes)
