"""Einsum, as transposes, sums and matrix products of two operands at a time."""

import math
from collections import Counter
from typing import Any, NamedTuple

import lanewise as lw
from lanewise.core import shapes
from lanewise.core.errors import invalid
from lanewise.formats.onnx.operators.arithmetic import as_type, widened
from lanewise.formats.onnx.registry import converts
from lanewise.graph.array import Array

Labels = list[str]


class _Term(NamedTuple):
    array: Any
    labels: Labels

    def extents(self, labels: Labels) -> shapes.Shape:
        return tuple(self.array.shape[self.labels.index(x)] for x in labels)

    def in_order(self, labels: Labels) -> Any:
        return lw.transpose(self.array, [self.labels.index(x) for x in labels])

    def diagonal(self) -> "_Term":
        """The elements whose indices agree wherever a label is repeated."""
        twice = next((x for x, count in Counter(self.labels).items() if count > 1), None)
        if twice is None:
            return self
        pair = [i for i, x in enumerate(self.labels) if x == twice][:2]
        others = [i for i in range(len(self.labels)) if i not in pair]
        moved = lw.transpose(self.array, others + pair)
        *rest, side, other_side = moved.shape
        if side != other_side:
            raise invalid("equation", f"repeats {twice!r}", "a label for axes of one extent")
        picked = lw.reshape(moved, (*rest, side * side))[..., :: side + 1]
        return _Term(picked, [*(self.labels[i] for i in others), twice]).diagonal()

    def summed(self, needed: Labels) -> "_Term":
        """Add up along the other labels."""
        if not (axes := [i for i, x in enumerate(self.labels) if x not in needed]):
            return self
        total = lw.sum(self.array, axes, dtype=self.array.dtype, overflow="wrap")
        return _Term(total, [x for x in self.labels if x in needed])


def _product(a: _Term, b: _Term, needed: Labels) -> _Term:
    """Labels that both have are a batch if they are `needed` later, and are else summed over."""
    shared = [x for x in a.labels if x in b.labels]
    batch, inner = [x for x in shared if x in needed], [x for x in shared if x not in needed]
    rows, columns = ([x for x in term.labels if x not in shared] for term in (a, b))
    depth = shapes.broadcast(a.extents(inner), b.extents(inner))
    if depth is None:
        raise invalid("equation", f"sums over {inner}", "labels for axes of one extent")

    def matrices(term: _Term, own: Labels) -> Any:
        whole = lw.broadcast_to(
            term.in_order(batch + own + inner), term.extents(batch + own) + depth
        )
        flat = math.prod(term.extents(own)), math.prod(depth)
        return lw.reshape(whole, term.extents(batch) + flat)

    left, right = matrices(a, rows), matrices(b, columns)
    if inner and left.dtype.is_float:
        product = lw.matmul(left, lw.matrix_transpose(right))
    else:
        terms = lw.multiply(left[..., None, :], right[..., None, :, :], overflow="wrap")
        product = lw.sum(terms, -1, dtype=left.dtype, overflow="wrap") if inner else terms[..., 0]
    shape = product.shape[:-2] + a.extents(rows) + b.extents(columns)
    return _Term(lw.reshape(product, shape), batch + rows + columns)


def _labels(text: str, unnamed: int) -> Labels:
    """The axes of an ellipsis are numbered from its end, which makes them broadcast."""
    before, dots, after = text.partition("...")
    return [*before, *map(str, range(-unnamed, 0) if dots else ()), *after]


def _parsed(equation: str, inputs: tuple[Array, ...]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    texts = left.split(",")
    spare = [x.ndim - len(text.replace("...", "")) for text, x in zip(texts, inputs)]
    labels = list(map(_labels, texts, spare))
    if not arrow:
        right = "..." + "".join(sorted(x for x in left if x.isalpha() and left.count(x) == 1))
    result, used = _labels(right, max(spare)), {x for own in labels for x in own}
    fits = len(texts) == len(inputs) and all(len(own) == x.ndim for own, x in zip(labels, inputs))
    if not fits or len(used.intersection(result)) < len(result):
        raise invalid("equation", f"is {equation!r}", f"one for shapes {[x.shape for x in inputs]}")
    return labels, result


@converts("Einsum")
def einsum(*inputs: Array, equation: str) -> Any:
    labels, wanted = _parsed(equation, inputs)
    total, *terms = (_Term(widened(x), own).diagonal() for x, own in zip(inputs, labels))
    for i, term in enumerate(terms):
        later = wanted + [x for other in terms[i + 1 :] for x in other.labels]
        total = _product(
            total.summed(later + term.labels), term.summed(later + total.labels), later
        )
    return as_type(total.summed(wanted).in_order(wanted), inputs[0].dtype)
