"""The matrices of Winograd's convolution along one axis, and quick ways to apply them."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from lanewise import lang
from lanewise.lang import Value

# Infinity is a point too. Of the simple fractions, these amplify rounding least.
_POINTS = 0, 1, -1, 2, -2, 0.5, -0.5
_EIGHT_POINTS = 1, -1, 2, -2, 0.25, -0.25, 0.625, -0.625

Row = tuple[float, ...]
Matrix = tuple[Row, ...]


class Transforms(NamedTuple):
    """`outputs = products @ ((weights @ taps) * (patch @ pixels))`."""

    patch: Matrix
    weights: Matrix
    products: Matrix
    stride: int = 1

    @property
    def points(self) -> int:
        return len(self.patch)

    @property
    def outputs(self) -> int:
        return len(self.products)

    @property
    def taps(self) -> int:
        return len(self.weights[0])

    @property
    def span(self) -> int:
        """The pixels that a tile reads."""
        return len(self.patch[0])


def _toom_cook(outputs: int, taps: int) -> Transforms:
    """Toom and Cook's construction. Its divisions are left to the products, which are fewest."""
    points = _EIGHT_POINTS if outputs + taps == 10 else _POINTS[: outputs + taps - 2]
    others = [[q for q in points if q != p] for p in points]

    def powers(count: int) -> Any:
        return np.array([[p**i for i in range(count)] for p in points] + [np.eye(count)[-1]])

    patch = [[*np.poly(roots)[::-1], 0] for roots in others]
    patch.append(np.atleast_1d(np.poly(points))[::-1].tolist())
    scales = [math.prod(p - q for q in roots) for p, roots in zip(points, others)] + [1]
    return Transforms(_frozen(patch), _frozen(powers(taps)), _frozen(powers(outputs).T / scales))


@cache
def transforms(outputs: int, taps: int, stride: int) -> Transforms:
    """Every `stride`th tap meets every `stride`th pixel: a sum of convolutions with no stride."""
    span, parts = (outputs - 1) * stride + taps, []
    for phase in range(min(stride, taps)):
        own = np.eye(taps)[phase::stride]
        patch, weights, products = np.eye(outputs), np.ones((outputs, 1)), np.eye(outputs)
        if len(own) > 1:
            patch, weights, products = map(np.array, _toom_cook(outputs, len(own))[:3])
        parts.append((patch @ np.eye(span)[phase::stride], weights @ own, products.T))
    patch, weights, products = map(np.vstack, zip(*parts))
    return Transforms(_frozen(patch), _frozen(weights), _frozen(products.T), stride)


def _frozen(rows: Iterable[Iterable[float]]) -> Matrix:
    return tuple(tuple(map(float, row)) for row in rows)


def apply(matrix: Matrix, vector: Sequence[Value]) -> list[Value]:
    """`matrix @ vector`. Points come in pairs of opposite sign, which share half of their work."""
    columns, values = list(zip(*matrix)), list(vector)
    for i in range(len(columns) - 1):
        if _are_opposite(columns[i], columns[i + 1]):
            values[i : i + 2] = values[i] + values[i + 1], values[i] - values[i + 1]
            columns[i : i + 2] = _halves(columns[i], columns[i + 1])
    rows, results = list(zip(*columns)), list[Value]()
    while rows:
        row = rows.pop(0)
        if rows and _are_opposite(row, rows[0]):
            even, odd = _halves(row, rows.pop(0))
            scale = next(c for c in reversed(odd) if c)
            shared = combine(even, values), combine([c / scale for c in odd], values)
            results += combine((1, scale), shared), combine((1, -scale), shared)
        else:
            results.append(combine(row, values))
    return results


def combine(row: Sequence[float], vector: Sequence[Value]) -> Value:
    """`row @ vector`, with no multiplication by 0 or 1."""
    terms = sorted(((c, x) for c, x in zip(row, vector) if c), key=lambda term: term[0] != 1)
    (first, total), *rest = terms
    total = total if first == 1 else total * first
    for c, x in rest:
        total = total + x if c == 1 else total - x if c == -1 else lang.multiply_add(x, c, total)
    return total


def _are_opposite(a: Row, b: Row) -> bool:
    """Whether they differ in some signs, and in nothing else."""
    return all(abs(p) == abs(q) for p, q in zip(a, b)) and all(map(any, _halves(a, b)))


def _halves(a: Row, b: Row) -> tuple[Row, Row]:
    """What two rows have in common, and what they have with opposite signs."""
    return tuple((p + q) / 2 for p, q in zip(a, b)), tuple((p - q) / 2 for p, q in zip(a, b))
