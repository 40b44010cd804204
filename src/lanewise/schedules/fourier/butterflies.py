"""Complex values inside a kernel, and the transforms of a few of them in registers."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lanewise.lang import Index, Pointer, multiply_add

UNROLLED = (8, 4, 2, 3, 5, 7)
"""The radices with code of their own. 16 would overfill a set of the first-level cache."""
LARGEST_RADIX = 61
"""Primes up to this one are summed directly. Beyond it, Bluestein's convolution is quicker."""


@dataclass(frozen=True, eq=False)
class Complex:
    """Each part is a `Value`, or a Python float."""

    real: Any
    imag: Any

    @staticmethod
    def read(pairs: Pointer, index: Index) -> Complex:
        return Complex(pairs[2 * index], pairs[2 * index + 1])

    def __iter__(self) -> Iterator[Any]:
        return iter((self.real, self.imag))

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Complex) -> Complex:
        return Complex(
            multiply_add(self.real, other.real, -(self.imag * other.imag)),
            multiply_add(self.real, other.imag, self.imag * other.real),
        )

    def scaled(self, factor: Any) -> Complex:
        return Complex(self.real * factor, self.imag * factor)

    def plus(self, other: Complex, factor: Any) -> Complex:
        """self + other * factor, for a real factor."""
        return Complex(
            multiply_add(other.real, factor, self.real), multiply_add(other.imag, factor, self.imag)
        )

    def times_i(self) -> Complex:
        return Complex(-self.imag, self.real)


def butterfly(x: Sequence[Complex]) -> list[Complex]:
    """The forward transform of a few values."""
    n = len(x)
    if factor := next((p for p in (4, 2, 3) if n % p == 0 and n not in (1, *UNROLLED)), None):
        return _composite_butterfly(x, factor)
    if n % 2:
        return _odd_butterfly(x)
    low, high = [], []
    for k, (even, odd) in enumerate(zip(butterfly(x[::2]), butterfly(x[1::2]))):
        eighths = 8 * k // n
        odd = odd.times_i() if eighths >= 2 else odd
        if eighths % 2:
            odd = odd - odd.times_i()
            pair = even.plus(odd, math.sqrt(0.5)), even.plus(odd, -math.sqrt(0.5))
        else:
            pair = even + odd, even - odd
        low.append(pair[eighths >= 2])
        high.append(pair[eighths < 2])
    return low + high


def _composite_butterfly(x: Sequence[Complex], factor: int) -> list[Complex]:
    def turned(value: Complex, power: int) -> Complex:
        root = cmath.exp(-2j * math.pi * power / len(x))
        return value * Complex(root.real, root.imag) if power else value

    parts = zip(*(butterfly(x[i::factor]) for i in range(factor)))
    rows = [butterfly([turned(y, i * k) for i, y in enumerate(row)]) for k, row in enumerate(parts)]
    return [y for column in zip(*rows) for y in column]


def _odd_butterfly(x: Sequence[Complex]) -> list[Complex]:
    """Inputs j and -j share a cosine and a sine, and so do outputs k and -k."""
    n, half = len(x), range(1, (len(x) + 1) // 2)
    sums, differences = [x[j] + x[-j] for j in half], [x[j] - x[-j] for j in half]
    result = [sum(sums, x[0])] * n
    for k in half:
        roots = [cmath.exp(-2j * math.pi * (j * k % n) / n) for j in half]
        cosines, sines = x[0], differences[0].scaled(roots[0].imag)
        for term, root in zip(sums, roots):
            cosines = cosines.plus(term, root.real)
        for term, root in zip(differences[1:], roots[1:]):
            sines = sines.plus(term, root.imag)
        result[k], result[-k] = cosines + sines.times_i(), cosines - sines.times_i()
    return result
