"""Arithmetic, elementary functions, activations and conversions."""

import math
import operator
from fractions import Fraction

import numpy as np

ELEMENTARY = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")}
ELEMENTARY |= {"rsqrt": lambda x: 1 / np.sqrt(x), "erf": np.vectorize(math.erf, [float])}


TRIGONOMETRY = [
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "asinh",
    "acosh",
    "atanh",
    "expm1",
    "log1p",
]


# Each kind's parameters, and its definition.
KINDS = {
    "abs": ((), np.abs),
    "bounded_relu": ((2.5,), lambda x, a: np.clip(x, 0, a)),
    "elu": ((0.75,), lambda x, a: np.where(x < 0, a * np.expm1(x), x)),
    "gelu": ((), lambda x: x * (np.vectorize(math.erfc, [float])(-x / math.sqrt(2)) / 2)),
    "hard_swish": ((), lambda x: x * (np.clip(x + 3, 0, 6) / 6)),
    "identity": ((), lambda x: x),
    "leaky_relu": ((1.5,), lambda x, a: np.where(x > 0, x, a * x)),
    "linear": ((0.5, -2.0), lambda x, a, b: a * x + b),
    "logistic": ((), lambda x: 1 / (1 + np.exp(-x))),
    "lu_bounded_relu": ((2.0, -1.0), lambda x, a, b: np.clip(x, b, a)),
    "relu": ((), lambda x: np.maximum(x, 0)),
    "soft_relu": ((), lambda x: np.logaddexp(0, x)),
    "sqrt": ((), np.sqrt),
    "square": ((), np.square),
    "swish": ((2.0,), lambda x, a: x / (1 + np.exp(-a * x))),
    "tanh": ((1.75, 0.5), lambda x, a, b: a * np.tanh(b * x)),
}


EXACT = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "squared_difference": lambda a, b: (a - b) ** 2,
    "floor_divide": np.frompyfunc(lambda a, b: a // b if b else 0, 2, 1),
}


def integer_power(p, q, overflow):
    """A number that saturates or wraps as p ** q does."""
    if q < 0:
        return p ** (q % 2) if abs(p) == 1 else 0
    return pow(p, q, 2**64) if overflow == "wrap" else p ** min(q, 100 + q % 2)


def fixed_point(v, multiplier, shift):
    v = min(max(v << max(-shift, 0), -(2**31)), 2**31 - 1)
    high = Fraction((v * multiplier + 2**30) >> 31, 2 ** max(shift, 0))
    return math.floor(abs(high) + Fraction(1, 2)) * (-1 if high < 0 else 1)


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2
