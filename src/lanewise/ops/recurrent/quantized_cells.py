"""One time step of an LSTM with 8-bit activations and weights, and a 16-bit cell state."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise import lang
from lanewise.core.dtypes import DType, i8, i16, i32, u8
from lanewise.core.errors import invalid
from lanewise.core.quantization import Quantization, fitted
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.graph.primitives import elementwise, indexed, literal
from lanewise.lang import Value
from lanewise.ops.checks import as_positives
from lanewise.ops.elementwise.requantization import rescaled
from lanewise.ops.products.matrix import linear
from lanewise.ops.recurrent.gates import Gates, as_limit, require_shapes
from lanewise.ops.recurrent.integer_gates import (
    GATE_STEP,
    UNIT_BITS,
    normalized,
    product,
    shifted_product,
    sigmoid,
    tanh,
)


def _scale(argument: str, x: Array, *dtypes: DType, by_row: bool = False) -> Any:
    """The scale of a quantized tensor, or `by_row` perhaps one for each row. int16 is symmetric."""
    q = x.quantization
    if q is None or x.dtype not in dtypes:
        came = f"has type {x.dtype}" + (" and no quantization" if q is None else "")
        raise invalid(argument, came, "a quantized lw.Tensor of " + " or ".join(map(str, dtypes)))
    if q.axis is not None and not (by_row and q.axis == 0):
        expected = "one scale, or axis 0" if by_row else "one scale"
        raise invalid(argument, f"is quantized along axis {q.axis}", expected)
    if x.dtype is i16 and np.any(q.zero_point):
        raise invalid(argument, f"has {q}", "a zero point of 0")
    return np.float64(q.scale)


def _step(names: tuple[str, str], x: Array, weights: Array) -> Any:
    """The real value of a unit of the sums of a product."""
    return _scale(names[0], x, u8, i8) * _scale(names[1], weights, u8, i8, by_row=True)


def _row(argument: str, stacked: Array, index: int) -> tuple[Array, float]:
    scales = _scale(argument, stacked, i16, by_row=True)
    return indexed(stacked, index), float(scales[index] if scales.ndim else scales)


def _clipped(x: Array, limit: float, q: Quantization) -> Array:
    if limit:
        steps, dtype = int(min(limit / q.scale, 1 << 16)), x.dtype
        low = max(q.zero_point - steps, dtype.lowest)
        high = min(q.zero_point + steps, dtype.highest)
        x = elementwise(lang.clamp, x, literal(low, dtype), literal(high, dtype))
    return Array(x.node, q)


def _advance(
    gates: Gates,
    gate: Callable[[str, Array], Array],
    c: Array,
    limit: float,
    dtype: DType,
    hidden: Any,
) -> tuple[Array, Array]:
    """The next hidden and cell states. `gate(name, cell)` gives a gate after its activation."""
    scale = float(_scale("c", c, i16))
    power = round(math.log2(scale))
    if scale != 2.0**power or not -UNIT_BITS <= power <= 0:
        raise invalid("c", f"has scale {scale}", "a power of two from 2**-15 to 1")
    keep = gate("f", c)
    admit = gate("i", c) if "i" in gates.names else elementwise(lambda f: i16.highest - f, keep)
    kept = shifted_product(keep, c, UNIT_BITS)
    added = shifted_product(admit, gate("g", c), 2 * UNIT_BITS + power)
    assert c.quantization is not None
    cell = _clipped(elementwise(lang.saturating_add, kept, added), limit, c.quantization)
    output = product(gate("o", cell), tanh(cell, scale))
    stored = rescaled(output, 2.0 ** (-2 * UNIT_BITS) / hidden.scale, dtype, hidden.zero_point)
    return Array(stored.node, hidden), cell


def _activated(name: str, total: Array, scale: float) -> Array:
    return (tanh if name == "g" else sigmoid)(total, scale)


@operator(acl="LSTMLayerQuantized", types="quantized")
def quantized_lstm_cell(
    x: Array,
    h: Array,
    c: Array,
    weights: Array,
    recurrent_weights: Array,
    bias: Array | None = None,
) -> tuple[Array, Array]:
    """Return the next `h` and `c` of the basic `lstm_cell`, in their types and quantizations.

    `c` is int16 with a power of two as its scale, `bias` is int32, and the rest are quantized
    bytes. The two products must have one scale: they are added exactly, with the bias, and rounded
    once to steps of 2**-12. ACL's scales are 2**-7 for `x` and `h`, and 2**-11 for `c`.

    >>> x = lw.Tensor(np.uint8([[192]]), lw.Quantization(2**-7, 128))
    >>> c = lw.Tensor(np.int16([[2048]]), lw.Quantization(2**-11))
    >>> weights = lw.Tensor(np.uint8([[8], [8], [8], [0]]), lw.Quantization(1.0))
    >>> [state.numpy().item() for state in lw.quantized_lstm_cell(x, x, c, weights, weights)]
    [190, 4094]
    """
    gates = Gates(x, c)
    require_shapes(x, h, gates.rows, weights, recurrent_weights, bias)
    gates.require_options(h, None, None, None, None, None)
    step = _step(("x", "weights"), x, weights)
    if np.any(step != _step(("h", "recurrent_weights"), h, recurrent_weights)):
        expected = "the scale of `x` times that of `weights`; or use lw.qlstm_cell"
        raise invalid("recurrent_weights", "times `h` has another scale", expected)
    products = linear(x, weights, bias, dtype=i32), linear(h, recurrent_weights, dtype=i32)
    sums = rescaled(elementwise(Value.__add__, *products), step / GATE_STEP)

    def gate(name: str, _: Array) -> Array:
        return _activated(name, gates.part(sums, name), GATE_STEP)

    return _advance(gates, gate, c, 0, h.dtype, h.quantization)


def _hidden_quantization(given: Any, h: Array, projection: Array | None) -> Any:
    if projection is None and given in (None, h.quantization):
        return h.quantization
    if projection is None or not isinstance(given, Quantization) or given.axis is not None:
        expected = "an lw.Quantization with one scale if there is a `projection`, and else None"
        raise invalid("hidden_quantization", f"is {given!r}", expected)
    return fitted(given, h.shape, h.dtype)


@operator(acl="QLSTMLayer", types="quantized")
def qlstm_cell(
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
    gate_scales: float | Sequence[float] = GATE_STEP,
    hidden_quantization: Quantization | None = None,
) -> tuple[Array, Array]:
    """Return the next `h` and `c` of `lstm_cell` in TFLite's integer scheme, quantized as they are.

    | argument | type |
    |---|---|
    | `x`, `h`, and the weights, `projection` too | quantized bytes |
    | `c` | int16, with a power of two as its scale |
    | `peephole`, `layer_norm` | quantized int16 |
    | `bias` | int32, in steps of `x` times `weights`, or else of `layer_norm` / 1024 |
    | `projection_bias` | int32, in steps of `hidden_quantization` times `projection` |

    Quantize weights along axis 0 to give each gate its own scale. Each term of a gate is rounded
    to int16 in its scale among `gate_scales`, and their sum saturates. `hidden_quantization` is
    that of the state before its projection. The clips are real values.

    >>> x = lw.Tensor(np.int8([[64]]), lw.Quantization(2**-7))
    >>> c = lw.Tensor(np.int16([[2048]]), lw.Quantization(2**-11))
    >>> weights = lw.Tensor(np.int8([[8], [8], [8], [0]]), lw.Quantization(1.0))
    >>> [state.numpy().item() for state in lw.qlstm_cell(x, x, c, weights, weights, cell_clip=1.5)]
    [58, 3072]
    """
    gates = Gates(x, c, coupled_input_gate)
    require_shapes(x, h, gates.rows, weights, recurrent_weights, bias)
    gates.require_options(h, peephole, layer_norm, projection, projection_bias, projection_clip)
    for name, given in ("bias", bias), ("projection_bias", projection_bias):
        if given is not None and given.dtype is not i32:
            raise invalid(name, f"has type {given.dtype}", "int32")
    scales = as_positives("gate_scales", gate_scales, len(gates.names))
    by_row = scales[0] if len(set(scales)) == 1 else np.repeat(scales, int(gates.cells))
    steps = (
        _step(("x", "weights"), x, weights),
        _step(("h", "recurrent_weights"), h, recurrent_weights),
    )
    products = (
        linear(x, weights, bias if layer_norm is None else None, dtype=i32),
        linear(h, recurrent_weights, dtype=i32),
    )
    terms = (rescaled(total, step / by_row) for total, step in zip(products, steps))
    sums = elementwise(lang.saturating_add, *terms)

    def gate(name: str, cell: Array) -> Array:
        total, scale = gates.part(sums, name), scales[gates.names.index(name)]
        if peephole is not None and name in gates.peeping:
            row, step = _row("peephole", peephole, gates.peeping.index(name))
            seen = rescaled(product(row, cell), step * _scale("c", c, i16) / scale)
            total = elementwise(lang.saturating_add, total, seen)
        if layer_norm is not None:
            shift = literal(0, i32) if bias is None else gates.part(bias, name)
            gain = _row("layer_norm", layer_norm, gates.names.index(name))
            total, scale = normalized(total, *gain, shift), GATE_STEP
        return _activated(name, total, scale)

    inner = _hidden_quantization(hidden_quantization, h, projection)
    hidden, cell = _advance(gates, gate, c, as_limit("cell_clip", cell_clip), h.dtype, inner)
    if projection is not None:
        _scale("projection", projection, u8, i8, by_row=True)
        assert h.quantization is not None
        hidden = linear(hidden, projection, projection_bias, quantization=h.quantization)
        hidden = _clipped(hidden, as_limit("projection_clip", projection_clip), h.quantization)
    return hidden, cell
