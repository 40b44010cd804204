"""A measured time, and when two of them differ enough to matter."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real


@dataclass(frozen=True, order=True, slots=True)
class Measurement:
    """A time in milliseconds. `+ - * / //` take another measurement, and `**` takes a number."""

    ms: float

    def is_close_to(self, other: "Measurement", tol: float) -> bool:
        """Whether the two differ by strictly less than `tol` milliseconds."""
        return abs((self - other).ms) < tol

    def is_better_than(self, other: "Measurement", tol: float) -> bool:
        """Whether this one is faster, and by at least `tol` milliseconds."""
        return self < other and not self.is_close_to(other, tol)

    def __add__(self, other: "Measurement") -> "Measurement":
        return self._combined(operator.add, other)

    def __sub__(self, other: "Measurement") -> "Measurement":
        return self._combined(operator.sub, other)

    def __mul__(self, other: "Measurement") -> "Measurement":
        return self._combined(operator.mul, other)

    def __truediv__(self, other: "Measurement") -> "Measurement":
        return self._combined(operator.truediv, other)

    def __floordiv__(self, other: "Measurement") -> "Measurement":
        return self._combined(operator.floordiv, other)

    def __pow__(self, exponent: float) -> "Measurement":
        if not isinstance(exponent, Real):
            return NotImplemented
        return Measurement(math.pow(self.ms, exponent))

    def _combined(self, how: Callable[[float, float], float], other: object) -> "Measurement":
        if not isinstance(other, Measurement):
            return NotImplemented  # type: ignore[no-any-return]
        return Measurement(how(self.ms, other.ms))
