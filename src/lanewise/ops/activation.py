"""Activation functions."""

from lanewise import lang
from lanewise.graph.array import Array
from lanewise.graph.operator import operator
from lanewise.lang import Value
from lanewise.ops.promotion import combine


@operator(acl="ActivationLayer", types="numbers")
def relu(x: Array) -> Array:
    """Return max(x, 0). NaN stays NaN.

    >>> lw.relu(np.float32([-1, 2, np.nan]))
    array([ 0.,  2., nan], dtype=float32)
    """

    def rectified(v: Value) -> Value:
        return lang.at_least(0, v)

    return combine({"x": x}, rectified, rectified)
