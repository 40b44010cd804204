"""One step of an RNN, a GRU or an LSTM, in the kernel language."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lanewise import lang
from lanewise.lang import Value, select
from lanewise.schedules.recurrence import Cells, Phase

Activation = tuple[Any, ...]
"""A name, and as many of alpha and beta as it takes."""

# Each activation's formula, and the defaults of its alpha and beta.
ACTIVATIONS: dict[str, tuple[Callable[..., Value], tuple[float, ...]]] = {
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
class Cell:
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
        return ACTIVATIONS[name][0](v, *numbers)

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
