"""Activation functions."""

import math
from collections.abc import Callable
from typing import Any

from lanewise import lang
from lanewise.core.errors import invalid, require_choice
from lanewise.core.quantization import Quantization
from lanewise.graph.array import Array
from lanewise.graph.operator import Operand, operator
from lanewise.lang import Value, select
from lanewise.lang.elementary import sigmoid_divisor
from lanewise.ops.checks import as_real
from lanewise.ops.elementwise import elementary, unary
from lanewise.ops.elementwise.multiplication import multiply
from lanewise.ops.elementwise.selection import clip
from lanewise.ops.integers import saturating_multiply
from lanewise.ops.promotion import Body, combine
from lanewise.ops.quantized import unit_quantization


def _apply(body: Body, x: Array, dtype: Any, quantization: Any, **numbers: Any) -> Array:
    """`body(x, *numbers)` in floats."""
    parameters = [as_real(name, number) for name, number in numbers.items()]
    return combine({"x": x}, body, None, dtype, quantization, parameters=parameters)


def _gated(v: Value | int, gate: Value) -> Value:
    """v * sigmoid(gate)."""
    return v / sigmoid_divisor(gate)


def _leaky(v: Value, slope: Value) -> Value:
    return select(v > 0, v, v * slope if v.dtype.is_float else saturating_multiply(v, slope))


@operator(acl="ActivationLayer", types="numbers, quantized")
def relu(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return max(x, 0). NaN stays NaN, and a quantized `x` keeps its quantization by default.

    >>> lw.relu(np.float32([-1, 2, np.nan]))
    array([ 0.,  2., nan], dtype=float32)
    """

    def rectified(v: Value) -> Value:
        return lang.maximum(v, 0, b_is_number=True)

    if x.quantization is None:
        return combine({"x": x}, rectified, rectified, dtype, quantization)
    clipped: Array = clip(x, 0, dtype=dtype, quantization=quantization)
    return clipped


@operator(acl="ActivationLayer", types="any, quantized")
def leaky_relu(
    x: Array, slope: float = 0.01, *, dtype: Any = None, quantization: Quantization | None = None
) -> Array:
    """Return x where it is positive, and slope * x elsewhere.

    >>> lw.leaky_relu(np.float32([-2, 3]), 0.25)
    array([-0.5,  3. ], dtype=float32)
    """
    return _apply(_leaky, x, dtype, quantization, slope=slope)


@operator(acl="PReluLayer", types="numbers, quantized")
def prelu(
    x: Array, slope: Operand, *, dtype: Any = None, quantization: Quantization | None = None
) -> Array:
    """Return x where it is positive, and slope * x elsewhere. `slope` broadcasts with `x`.

    >>> lw.prelu(np.float32([[-2, -2], [3, 3]]), np.float32([0.5, 2])).tolist()
    [[-1.0, -4.0], [3.0, 3.0]]
    """
    return combine({"x": x, "slope": slope}, _leaky, _leaky, dtype, quantization)


@operator(acl="ActivationLayer", types="any, quantized")
def elu(
    x: Array, alpha: float = 1.0, *, dtype: Any = None, quantization: Quantization | None = None
) -> Array:
    """Return alpha * (e**x - 1) where x is negative, and x elsewhere.

    >>> lw.elu(np.float32([-np.inf, 3]), 2)
    array([-2.,  3.], dtype=float32)
    """
    return _apply(
        lambda v, a: select(v < 0, a * lang.expm1(v), v), x, dtype, quantization, alpha=alpha
    )


@operator(acl="ActivationLayer", types="any, quantized")
def sigmoid(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return 1 / (1 + e**-x). A quantized result spans [0, 1] by default.

    >>> lw.sigmoid(np.float32([-200, 0, 200]))
    array([0. , 0.5, 1. ], dtype=float32)
    """
    quantization = unit_quantization(x, dtype, quantization, signed=False)
    return _apply(lambda v: _gated(1, v), x, dtype, quantization)


@operator(acl="ActivationLayer", types="any, quantized")
def silu(
    x: Array, beta: float = 1.0, *, dtype: Any = None, quantization: Quantization | None = None
) -> Array:
    """Return x * sigmoid(beta * x), which is also called swish.

    >>> lw.silu(np.float32([0, 1, 50])).round(4)
    array([ 0.    ,  0.7311, 50.    ], dtype=float32)
    """
    if as_real("beta", beta) == 1:  # The usual case saves a step.
        return _apply(lambda v: _gated(v, v), x, dtype, quantization)
    return _apply(lambda v, b: _gated(v, b * v), x, dtype, quantization, beta=beta)


@operator(acl="ActivationLayer", types="any, quantized")
def hard_swish(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return x * clip(x + 3, 0, 6) / 6.

    >>> lw.hard_swish(np.float32([-1.5, 0, 4]))
    array([-0.375,  0.   ,  4.   ], dtype=float32)
    """
    return _apply(lambda v: v * (lang.clamp(v + 3, 0, 6) * (1 / 6)), x, dtype, quantization)


@operator(acl="ActivationLayer", types="any, quantized")
def softplus(x: Array, *, dtype: Any = None, quantization: Quantization | None = None) -> Array:
    """Return log(1 + e**x), without overflow.

    >>> lw.softplus(np.float64([-1000, 0, 1000])).round(4).tolist()
    [0.0, 0.6931, 1000.0]
    """

    def smooth(v: Value) -> Value:
        return lang.at_least(0, v) + lang.log1p(lang.exp(-lang.absolute(v)))

    return _apply(smooth, x, dtype, quantization)


@operator(acl="ActivationLayer", types="any, quantized")
def gelu(
    x: Array,
    *,
    approximate: str = "none",
    dtype: Any = None,
    quantization: Quantization | None = None,
) -> Array:
    """Return x * (1 + erf(x / sqrt(2))) / 2.

    `approximate="tanh"` puts tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)) in place of the erf.

    >>> lw.gelu(np.float32([-1, 0, 1])).round(4)
    array([-0.1587,  0.    ,  0.8413], dtype=float32)
    """
    require_choice("approximate", approximate, ("none", "tanh"))

    def by_erf(v: Value) -> Value:
        return v * lang.normal_cdf(v)

    def by_tanh(v: Value) -> Value:  # (1 + tanh(u)) / 2 is sigmoid(2 u).
        slope = 2 * math.sqrt(2 / math.pi)
        return _gated(v, v * lang.multiply_add(v * v, 0.044715 * slope, slope))

    return _apply(by_erf if approximate == "none" else by_tanh, x, dtype, quantization)


def _scaled_tanh(x: Array, a: float, b: float, *, dtype: Any, quantization: Any) -> Array:
    if abs(a) == 1:
        quantization = unit_quantization(x, dtype, quantization, signed=True)
    return _apply(lambda v, p, q: p * lang.tanh(q * v), x, dtype, quantization, a=a, b=b)


def _linear(x: Array, a: float, b: float, *, dtype: Any, quantization: Any) -> Array:
    return _apply(lambda v, p, q: p * v + q, x, dtype, quantization, a=a, b=b)


# Each kind's function, and the defaults of as many of `a` and `b` as it takes.
KINDS: dict[str, tuple[Callable[..., Array], tuple[float, ...]]] = {
    "abs": (unary.abs, ()),
    "bounded_relu": (lambda x, a, **output: clip(x, 0, a, **output), (6,)),
    "elu": (elu, (1,)),
    "gelu": (gelu, ()),
    "hard_swish": (hard_swish, ()),
    "identity": (clip, ()),
    "leaky_relu": (leaky_relu, (0.01,)),
    "linear": (_linear, (1, 0)),
    "logistic": (sigmoid, ()),
    "lu_bounded_relu": (lambda x, a, b, **output: clip(x, b, a, **output), (6, 0)),
    "relu": (relu, ()),
    "soft_relu": (softplus, ()),
    "sqrt": (elementary.sqrt, ()),
    "square": (lambda x, **output: multiply(x, x, **output), ()),
    "swish": (silu, (1,)),
    "tanh": (_scaled_tanh, (1, 1)),
}


@operator(acl="ActivationLayer", types="numbers, quantized")
def activation(
    x: Array,
    kind: str,
    a: float | None = None,
    b: float | None = None,
    *,
    dtype: Any = None,
    quantization: Quantization | None = None,
) -> Array:
    """Apply one of ACL's activation functions, by its name there and with its parameters.

    | kind | result | defaults |
    |---|---|---|
    | "identity", "abs", "square", "sqrt" | x, abs(x), x * x, sqrt(x) | |
    | "relu", "gelu", "hard_swish" | the operator of that name | |
    | "logistic", "soft_relu" | sigmoid(x), softplus(x) | |
    | "bounded_relu" | clip(x, 0, a) | a=6 |
    | "lu_bounded_relu" | clip(x, b, a): `a` is the upper bound | a=6, b=0 |
    | "leaky_relu" | leaky_relu(x, a) | a=0.01 |
    | "elu", "swish" | elu(x, a), silu(x, a) | a=1 |
    | "linear" | a * x + b | a=1, b=0 |
    | "tanh" | a * tanh(b * x) | a=1, b=1 |

    >>> lw.activation(np.float32([-3, 0.5, 3]), "lu_bounded_relu", a=2, b=-1)
    array([-1. ,  0.5,  2. ], dtype=float32)
    """
    require_choice("kind", kind, KINDS)
    function, defaults = KINDS[kind]
    numbers = list(defaults)
    for position, (name, given) in enumerate([("a", a), ("b", b)]):
        if given is None:
            continue
        number = given if type(given) is int else as_real(name, given)
        if position < len(numbers):
            numbers[position] = number
        elif number != 0:  # ACL fills what is unused with 0.
            raise invalid(name, f"is {given!r}", f"None, since {kind!r} has no such parameter")
    return function(x, *numbers, dtype=dtype, quantization=quantization)
