"""RNN, GRU and LSTM.

What the inputs add to the gates is one matrix product for all steps. The rest is one kernel.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import lanewise as lw
from lanewise import lang
from lanewise.core.dtypes import f32
from lanewise.core.errors import invalid
from lanewise.formats import fills
from lanewise.formats.converter import Unsupported
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import custom
from lanewise.lang import Value, select
from lanewise.ops.checks import require_rank, require_shape
from lanewise.schedules.axes import ceil_div
from lanewise.schedules.recurrence import BLOCK, Cells, Phase, recur

Direction = Literal["forward", "reverse", "bidirectional"]
Activation = tuple[Any, ...]
"""A name, and as many of alpha and beta as it takes."""

# Each activation's formula, and the defaults of its alpha and beta.
_ACTIVATIONS: dict[str, tuple[Callable[..., Value], tuple[float, ...]]] = {
    "relu": (lambda v: lang.maximum(v, 0), ()),
    "tanh": (lang.tanh, ()),
    "sigmoid": (lambda v: 1 / (1 + lang.exp(-v)), ()),
    "affine": (lambda v, a, b: v * a + b, (1, 0)),
    "leakyrelu": (lambda v, a: select(v < 0, v * a, v), (0.01,)),
    "thresholdedrelu": (lambda v, a: select(v > a, v, 0), (1,)),
    "scaledtanh": (lambda v, a, b: lang.tanh(v * b) * a, (1, 1)),
    "hardsigmoid": (lambda v, a, b: lang.minimum(lang.maximum(v * a + b, 0), 1), (0.2, 0.5)),
    "elu": (lambda v, a: select(v < 0, lang.expm1(v) * a, v), (1,)),
    "softsign": (lambda v: v / (1 + lang.absolute(v)), ()),
    "softplus": (lambda v: lang.maximum(v, 0) + lang.log1p(lang.exp(-lang.absolute(v))), ()),
}


@dataclass(frozen=True)
class _Cell:
    """One direction of a layer. `steps` names the methods that are its phases."""

    steps: tuple[str, ...]
    is_backward: bool
    activations: tuple[Activation, ...]
    clip: float | None

    @property
    def phases(self) -> Sequence[Phase]:
        return [getattr(self, name) for name in self.steps]

    def _activated(self, which: int, v: Value) -> Value:
        name, *numbers = self.activations[which]
        return _ACTIVATIONS[name][0](v, *numbers)

    def _gate(self, which: int, v: Value) -> Value:
        if self.clip is not None:
            v = lang.minimum(lang.maximum(v, -self.clip), self.clip)
        return self._activated(which, v)

    def rnn(self, cells: Cells) -> dict[int, Value]:
        return {0: self._gate(0, cells.input(0) + cells.products(cells.old[0], 0)[0])}

    def lstm(self, cells: Cells, is_coupled: bool = False) -> dict[int, Value]:
        """The vectors are the peepholes."""
        products, old = cells.products(cells.old[0], 0, 1, 2, 3), cells.state(1)
        i, o, f, c = (cells.input(gate) + x for gate, x in enumerate(products))
        admit = self._gate(0, i + cells.vector(0) * old)
        keep = 1 - admit if is_coupled else self._gate(0, f + cells.vector(2) * old)
        memory = keep * old + admit * self._gate(1, c)
        return {
            0: self._gate(0, o + cells.vector(1) * memory) * self._activated(2, memory),
            1: memory,
        }

    def coupled_lstm(self, cells: Cells) -> dict[int, Value]:
        return self.lstm(cells, is_coupled=True)

    def gru(self, cells: Cells) -> dict[int, Value]:
        """The reset gate comes after the product. The vector is that product's bias."""
        z, r, h = cells.products(cells.old[0], 0, 1, 2)
        return self._updated(cells, z, self._gate(0, cells.input(1) + r) * (h + cells.vector(0)))

    def reset(self, cells: Cells) -> dict[int, Value]:
        [r] = cells.products(cells.old[0], 1)
        return {1: self._gate(0, cells.input(1) + r) * cells.state(0)}

    def gru_after_reset(self, cells: Cells) -> dict[int, Value]:
        [z], [h] = cells.products(cells.old[0], 0), cells.products(cells.new[1], 2)
        return self._updated(cells, z, h + cells.vector(0))

    def _updated(self, cells: Cells, z: Value, h: Value) -> dict[int, Value]:
        keep = self._gate(0, cells.input(0) + z)
        return {0: (1 - keep) * self._gate(1, cells.input(2) + h) + keep * cells.state(0)}


def _known_activations(activations: Sequence[str] = (), **_: Any) -> None:
    if unknown := [name for name in activations if name.lower() not in _ACTIVATIONS]:
        raise Unsupported(f"the activation {unknown[0]}")


def _cells(
    steps: tuple[str, ...],
    defaults: list[str],
    direction: Direction,
    names: Sequence[str],
    numbers: tuple[Sequence[float], Sequence[float]],
    clip: float | None,
) -> tuple[_Cell, ...]:
    backward = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    names, count = [name.lower() for name in names or defaults * len(backward)], len(defaults)
    if len(names) < count * len(backward):
        raise invalid("activations", f"is {names}", f"{count} for each direction")
    unused: list[Iterator[float]] = list(map(iter, numbers))
    activations = []
    for name in names:
        activations.append((name, *map(next, unused, _ACTIVATIONS[name][1])))
    return tuple(
        _Cell(steps, is_backward, tuple(activations[i * count : (i + 1) * count]), clip)
        for i, is_backward in enumerate(backward)
    )


@operator()
def _recurrence(operands: Sequence[Array], cells: Any) -> tuple[Array, ...]:
    inputs, first = operands[0], operands[3]
    shapes = (inputs.shape[0], *first.shape[1:]), first.shape
    return tuple(custom(recur, operands, [(shape, first.dtype) for shape in shapes], cells))


def _layer(
    cells: tuple[_Cell, ...],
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
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int = 0,
    layout: int = 0,
) -> Any:
    numbers = activation_alpha, activation_beta
    cells = _cells(("rnn",), ["tanh"], direction, activations, numbers, clip)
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
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> Any:
    steps = ("gru",) if linear_before_reset else ("reset", "gru_after_reset")
    numbers = activation_alpha, activation_beta
    cells = _cells(steps, ["sigmoid", "tanh"], direction, activations, numbers, clip)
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
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int = 0,
    input_forget: int = 0,
    layout: int = 0,
) -> Any:
    steps, numbers = (
        ("coupled_lstm" if input_forget else "lstm",),
        (activation_alpha, activation_beta),
    )
    cells = _cells(steps, ["sigmoid", "tanh", "tanh"], direction, activations, numbers, clip)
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
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int = 0,
    input_forget: int = 0,
) -> Any:
    """ONNX Runtime also rounds the input and each state to bytes. Here they stay floats."""
    w, r = _real_weights(w, w_scale, w_zero), _real_weights(r, r_scale, r_zero)
    return lstm(
        x,
        w,
        r,
        b,
        sequence_lens,
        initial_h,
        initial_c,
        p,
        activation_alpha=activation_alpha,
        activation_beta=activation_beta,
        activations=activations,
        clip=clip,
        direction=direction,
        input_forget=input_forget,
    )
