"""Gives all the products of a function the precision that its caller has allowed."""

from collections.abc import Sequence

from lanewise.graph.contractions import Contraction
from lanewise.graph.nodes import Node, in_order


def allow_precision(precision: str, outputs: Sequence[Node]) -> list[Node]:
    """Products of constants cost nothing, and those that have a precision of their own keep it."""
    for node in in_order(outputs):
        if isinstance(node, Contraction) and not node.is_fixed and node.precision is None:
            node.precision = precision
    return list(outputs)
