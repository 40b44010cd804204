"""Running sums and products along an axis."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import lanewise as lw
from lanewise.core.shapes import as_axis
from lanewise.formats.formulas import along, running
from lanewise.formats.onnx.operators.arithmetic import as_type, widened
from lanewise.formats.onnx.registry import converts
from lanewise.formats.values import Known
from lanewise.graph.array import Array


def _by_doubling(combine: Callable[[Array, Array], Any], x: Array, axis: int) -> Any:
    """Running totals of any associative function. Each round doubles what a total covers."""
    totals, reach = widened(x), 1
    while reach < x.shape[axis]:
        parts = slice(reach), slice(-reach), slice(reach, None)
        done, earlier, later = (along(totals, {axis: part}) for part in parts)
        totals, reach = lw.concatenate([done, combine(earlier, later)], axis), 2 * reach
    return as_type(totals, x.dtype)


def _running(name: str, totals: Callable[[Array, int], Any], neutral: int) -> None:
    @converts(name)
    def convert(x: Array, axis: Known, *, exclusive: int = 0, reverse: int = 0) -> Any:
        return running(totals, x, axis.item(), exclusive, reverse, neutral)


_running("CumSum", lambda x, axis: lw.cumsum(x, axis, dtype=x.dtype, overflow="wrap"), 0)
_running("CumProd", partial(_by_doubling, partial(lw.multiply, overflow="wrap")), 1)


def _log_add_exp(a: Array, b: Array) -> Any:
    top = lw.maximum(a, b)
    return lw.where(abs(top) < math.inf, top + lw.log1p(lw.exp(-abs(a - b))), top)


@converts("LogCumSumExp")
def log_cum_sum_exp(x: Array, *, axis: int = 0) -> Any:
    return _by_doubling(_log_add_exp, x, as_axis(axis, x.ndim))
