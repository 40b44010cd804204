"""What float and integer cells share: where each gate lies, and the checks of their arrays."""

from typing import Any

from lanewise.core.errors import invalid
from lanewise.graph.array import Array
from lanewise.graph.primitives import indexed
from lanewise.ops.checks import as_flag, as_non_negative, require_axes, require_shape


def require_shapes(
    x: Array, h: Array, rows: int, weights: Array, recurrent_weights: Array, bias: Array | None
) -> None:
    """Check the two products of a cell, which have `rows` sums."""
    require_axes("x", x, 1)
    require_axes("h", h, 1)
    require_shape("h", h, (*x.shape[:-1], h.shape[-1]))
    require_shape("weights", weights, (rows, x.shape[-1]))
    require_shape("recurrent_weights", recurrent_weights, (rows, h.shape[-1]))
    if bias is not None:
        require_shape("bias", bias, (rows,))


class Gates:
    """The names of an LSTM's gates, and their places in stacked arrays."""

    def __init__(self, x: Array, c: Array, coupled_input_gate: Any = False) -> None:
        require_axes("c", c, 1)
        require_shape("c", c, (*x.shape[:-1], c.shape[-1]))
        self.names = "fgo" if as_flag("coupled_input_gate", coupled_input_gate) else "ifgo"
        self.peeping = self.names.replace("g", "")
        self.cells = c.shape[-1]
        self.rows = len(self.names) * self.cells

    def part(self, stacked: Array, gate: str) -> Array:
        start = self.names.index(gate) * self.cells
        return indexed(stacked, (..., slice(start, start + self.cells)))

    def require_options(
        self,
        h: Array,
        peephole: Array | None,
        layer_norm: Array | None,
        projection: Array | None,
        projection_bias: Array | None,
        projection_clip: Any,
    ) -> None:
        for name, x, shape in (
            ("peephole", peephole, (len(self.peeping), self.cells)),
            ("layer_norm", layer_norm, (len(self.names), self.cells)),
            ("projection", projection, (h.shape[-1], self.cells)),
            ("projection_bias", projection_bias, h.shape[-1:]),
        ):
            if x is not None:
                require_shape(name, x, shape)
        if projection is None:
            require_shape("h", h, (*h.shape[:-1], self.cells))
            if projection_bias is not None or as_limit("projection_clip", projection_clip):
                raise invalid(
                    "projection", "is None", "the weights to which a bias or clip belongs"
                )


def as_limit(argument: str, value: Any) -> float:
    """A bound on a state's size. None and 0 both mean that there is none, and give 0."""
    return 0 if value is None else as_non_negative(argument, value)
