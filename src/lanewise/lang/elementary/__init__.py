"""Elementary functions of float32 and float64, written once for every target.

They hold to their error bounds with or without a fused multiply-add, and float32 never needs
float64.
"""

from lanewise.lang.elementary.bits import copy_sign
from lanewise.lang.elementary.exponential import (
    erf,
    exp,
    expm1,
    negative_exp2,
    normal_cdf,
    sigmoid_divisor,
    tanh,
)
from lanewise.lang.elementary.logarithm import log, log1p, power
from lanewise.lang.elementary.modulo import fmod
from lanewise.lang.elementary.trigonometry import cos, sin

__all__ = [
    "copy_sign",
    "cos",
    "erf",
    "exp",
    "expm1",
    "fmod",
    "log",
    "log1p",
    "negative_exp2",
    "normal_cdf",
    "power",
    "sigmoid_divisor",
    "sin",
    "tanh",
]
