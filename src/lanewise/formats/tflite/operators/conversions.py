"""Operators that give the same numbers another type."""

from typing import Any

import numpy as np

import lanewise as lw
from lanewise.core.dtypes import as_dtype, u8
from lanewise.formats.tflite.registry import Out, converts
from lanewise.formats.values import Known, pinned
from lanewise.graph.array import Array


def real(x: Array) -> Any:
    return lw.dequantize(x) if x.quantization else x


def real_weights(w: Array) -> Any:
    """Beside float activations, older files call their int8 weights uint8."""
    if (q := w.quantization) and w.dtype is u8:
        w = Array(lw.cast(w, "int8", overflow="wrap").node, lw.Quantization(q.scale, 0, q.axis))
    return real(w)


@converts("DEQUANTIZE", "DENSIFY", on_host=True)
def dequantize(x: Array, *, out: Out) -> Any:
    """Sparse constants are dense once they are read, and float16 widens when it is stored."""
    return x if out or isinstance(x, np.ndarray) else real(x)


@converts("QUANTIZE")
def quantize(x: Array, *, out: Out) -> Any:
    old, new = x.quantization, out["quantization"]
    if old == new and x.dtype is as_dtype(out["dtype"]):
        return x
    if old and old.axis is None and old.scale == new.scale:  # As from uint8 pixels to int8.
        moved = lw.cast(x, "int32") + (new.zero_point - old.zero_point)
        return lw.cast(moved, out["dtype"])
    return lw.quantize(x, **out)


def _cast_on_host(x: Known, *, dtype: str) -> Known:
    return x if dtype in ("int32", "int64") else pinned(x)


@converts("CAST", on_host=_cast_on_host)
def cast(x: Array, *, dtype: str) -> Any:
    return lw.cast(x, dtype, overflow="wrap")
