"""One time step of a recurrent network, in floats."""

from lanewise.core.errors import require_choice
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.ops.checks import require_axes, require_float
from lanewise.ops.elementwise import activation as activations, elementary
from lanewise.ops.elementwise.selection import clip
from lanewise.ops.normalization import norms
from lanewise.ops.products.matrix import linear
from lanewise.ops.quantized import converted
from lanewise.ops.recurrent.gates import Gates, as_limit, require_shapes


def _clipped(x: Array, limit: float) -> Array:
    return clip(x, -limit, limit) if limit else x


def _activated(x: Array, kind: str) -> Array:
    require_choice("activation", kind, activations.KINDS)
    result: Array = elementary.tanh(x) if kind == "tanh" else activations.activation(x, kind)
    return result


def _require_floats(**arrays: Array | None) -> None:
    for name, x in arrays.items():
        if x is not None:
            require_float(name, x)


def _widened(x: Array) -> Array:
    return converted(x, x.dtype.arithmetic)


def _sums(x: Array, h: Array, weights: Array, recurrent: Array, bias: Array | None) -> Array:
    _require_floats(x=x, h=h, weights=weights, recurrent_weights=recurrent, bias=bias)
    sums: Array = linear(_widened(x), weights, bias) + linear(_widened(h), recurrent)
    return sums


@operator(acl="RNNLayer", types="floats")
def rnn_cell(
    x: Array,
    h: Array,
    weights: Array,
    recurrent_weights: Array,
    bias: Array | None = None,
    *,
    activation: str = "tanh",
) -> Array:
    """Return the next state, activation(x @ weights.T + h @ recurrent_weights.T + bias).

    `activation` is a kind of `lw.activation`. The result has the shape and the type of `h`.

    >>> x, h = np.float32([[1, 2]]), np.float32([[3]])
    >>> lw.rnn_cell(x, h, np.float32([[1, -1]]), np.float32([[2]]), activation="relu")
    array([[5.]], dtype=float32)
    """
    require_axes("h", h, 1)
    require_shapes(x, h, h.shape[-1], weights, recurrent_weights, bias)
    return converted(_activated(_sums(x, h, weights, recurrent_weights, bias), activation), h.dtype)


@operator(acl="LSTMLayer", types="floats")
def lstm_cell(
    x: Array,
    h: Array,
    c: Array,
    weights: Array,
    recurrent_weights: Array,
    bias: Array | None = None,
    *,
    coupled_input_gate: bool = False,
    peephole: Array | None = None,
    layer_norm: Array | None = None,
    projection: Array | None = None,
    projection_bias: Array | None = None,
    cell_clip: float | None = None,
    projection_clip: float | None = None,
    activation: str = "tanh",
    epsilon: float = 1e-8,
) -> tuple[Array, Array]:
    """Return the next `h` and `c` of a long short-term memory, in their shapes and types.

        i, f, g, o = split(x @ weights.T + h @ recurrent_weights.T + bias)
        c = sigmoid(f) * c + sigmoid(i) * activation(g)
        h = sigmoid(o) * activation(c)

    The gates are stacked along the weights' first axis, in PyTorch's order.

    | option | effect |
    |---|---|
    | `coupled_input_gate` | 1 - sigmoid(f) replaces sigmoid(i), and no array has a part for i |
    | `peephole` | its rows times `c` are added to i, f and o; o sees the new `c` |
    | `layer_norm` | each gate is normalized with `epsilon`, and times its row, before the bias |
    | `projection` | h = h @ projection.T + projection_bias |
    | `cell_clip`, `projection_clip` | bound the size of the new `c`, and of the projected `h` |

    >>> one, weights = np.float32([[1]]), np.float32([[50], [50], [50], [0]])
    >>> h, c = lw.lstm_cell(one, one, one, weights, weights)
    >>> h.round(3), c
    (array([[0.482]], dtype=float32), array([[2.]], dtype=float32))
    """
    gates = Gates(x, c, coupled_input_gate)
    require_shapes(x, h, gates.rows, weights, recurrent_weights, bias)
    gates.require_options(h, peephole, layer_norm, projection, projection_bias, projection_clip)
    _require_floats(c=c, peephole=peephole, layer_norm=layer_norm)
    _require_floats(projection=projection, projection_bias=projection_bias)
    sums = _sums(x, h, weights, recurrent_weights, bias if layer_norm is None else None)

    def gate(name: str, cell: Array) -> Array:
        total = gates.part(sums, name)
        if peephole is not None and name in gates.peeping:
            total += peephole[gates.peeping.index(name)] * cell
        if layer_norm is not None:
            shift = None if bias is None else gates.part(bias, name)
            gain = layer_norm[gates.names.index(name)]
            total = norms.layer_norm(total, gain, shift, epsilon=epsilon)
        return _activated(total, activation if name == "g" else "logistic")

    old = _widened(c)
    keep = gate("f", old)
    admit = 1 - keep if coupled_input_gate else gate("i", old)
    cell = _clipped(keep * old + admit * gate("g", old), as_limit("cell_clip", cell_clip))
    hidden = gate("o", cell) * _activated(cell, activation)
    if projection is not None:
        limit = as_limit("projection_clip", projection_clip)
        hidden = _clipped(linear(hidden, projection, projection_bias), limit)
    return converted(hidden, h.dtype), converted(cell, c.dtype)
