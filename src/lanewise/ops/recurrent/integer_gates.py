"""The steps of an integer LSTM on 16-bit values, which give the same bits on every target.

Where they pass through float32 they only add and multiply, which all targets round alike.
"""

import math
from typing import Any

from lanewise import lang
from lanewise.core.dtypes import f32, i16, i32, i64
from lanewise.graph.array import Array
from lanewise.graph.primitives import elementwise, literal
from lanewise.lang import Value, bitcast, convert
from lanewise.ops.elementwise.requantization import fixed_point, rescaled
from lanewise.ops.integers import widened
from lanewise.ops.quantized import converted, to_steps
from lanewise.ops.reductions import totals

GATE_STEP = 2.0**-12
"""The usual scale of a gate before its activation: 16 bits span -8 to 8."""
UNIT_BITS = 15
"""The fraction bits of a gate after its activation."""
_NORM_BITS = 10  # The fraction bits of a normalized value.


def product(a: Array, b: Array) -> Array:
    return elementwise(lambda p, q: widened(p) * widened(q), a, b)


def shifted_product(a: Array, b: Array, bits: int) -> Array:
    """a * b / 2**bits as int16, with halves away from 0. `bits` is from 15 to 30."""
    return elementwise(
        lambda v, n: lang.saturate(_rounded(v, n), i16), product(a, b), literal(bits, i32)
    )


def _rounded(v: Value, bits: Value | int) -> Value:
    return v + (lang.constant(1, v.dtype) << bits - 1) + (v >> v.dtype.bits - 1) >> bits


def _half_tanh(v: Value) -> Value:
    """tanh(v / 2), within 2e-6."""
    t = lang.at_most(lang.absolute(v), 16) * (-1 / 32)
    decay: Any = 1 / 24
    for n in 3, 2, 1, 0:
        decay = decay * t + 1 / math.factorial(n)
    for _ in range(5):
        decay *= decay
    inverse = 16 / 17 - 8 / 17 * decay  # Of 1 + decay, within 6%. Each step squares the error.
    for _ in range(3):
        inverse *= 2 - (1 + decay) * inverse
    return lang.copy_sign(inverse * (1 - decay), v)


def _squashed(x: Array, factor: float, middle: float) -> Array:
    def body(v: Value, f: Value) -> Value:
        steps = _half_tanh(convert(v, f32) * f) * (2**UNIT_BITS - middle)
        return to_steps(steps, lang.constant(middle, f32), i16)

    return elementwise(body, x, literal(factor, f32))


def sigmoid(x: Array, scale: float) -> Array:
    return _squashed(x, scale, 2 ** (UNIT_BITS - 1))


def tanh(x: Array, scale: float) -> Array:
    return _squashed(x, 2 * scale, 0)


def _inverse_root(variance: Value) -> Value:
    v = convert(lang.at_least(variance, 1), f32)
    # Halving the exponent and negating it is right within 9%, and each step squares the error.
    root = bitcast((381 << 22) - (bitcast(v, i32) >> 1), f32)
    for _ in range(4):
        root *= 1.5 - 0.5 * v * root * root
    return root


def normalized(x: Array, gain: Array, gain_scale: float, bias: Array) -> Array:
    """TFLite's layer norm of rows, in `GATE_STEP`s. A step of the bias is `gain_scale` / 1024."""
    count = literal(max(x.shape[-1], 1), i64)
    total, squares = (
        converted(add(Array(x.node), -1, keepdims=True), i64)
        for add in (totals.sum, totals.sum_squares)
    )
    mean = elementwise(lambda t, n: convert((t << _NORM_BITS) / n, i32), total, count)

    def spread(s: Value, m: Value, n: Value) -> Value:
        variance = s * ((1 << 2 * _NORM_BITS) / n) - widened(m) * widened(m) >> 2 * _NORM_BITS
        return bitcast(_inverse_root(convert(variance, i32)), i32)

    def scaled(v: Value, m: Value, root: Value, g: Value, b: Value) -> Value:
        multiplier, shift = (root & 0x7FFFFF | 0x800000) << 7, 126 - (root >> 23)
        unit = fixed_point((widened(v) << _NORM_BITS) - m, multiplier, shift)
        exact = widened(unit) * convert(g, i64) + widened(b)
        return lang.saturate(_rounded(exact, _NORM_BITS), i32)

    root = elementwise(spread, squares, mean, count)
    return rescaled(elementwise(scaled, x, mean, root, gain, bias), gain_scale / GATE_STEP)
