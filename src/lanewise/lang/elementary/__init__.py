"""Elementary functions of float32 and float64, written once for every target, without branches."""

from lanewise.lang.elementary.bits import copy_sign
from lanewise.lang.elementary.exponential import exp
from lanewise.lang.elementary.logarithm import log, power
from lanewise.lang.elementary.modulo import fmod

__all__ = ["copy_sign", "exp", "fmod", "log", "power"]
