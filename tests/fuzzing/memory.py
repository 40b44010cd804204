"""Memory that shows a stray access: pages that fault, and poison."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
from support import guarded

from lanewise.backends import backend_for
from lanewise.core.dtypes import u8
from lanewise.graph import outputs
from lanewise.schedules.map import copy
from lanewise.schedules.operands import Scalar
from lanewise.schedules.plan import Plan

LAYOUTS = "dense", "dense", "dense", "reversed", "transposed", "strided", "padded"
_SCRATCH_BYTES = 1 << 20


def placed(array, layout, side):
    """A copy whose lowest or highest byte touches a page that faults."""
    steps = {"reversed": -1, "strided": 2}.get(layout, 1)
    source = array.T if layout == "transposed" else array
    extents = [max((n - 1) * abs(steps) + 1, 0) for n in source.shape]
    strides = np.cumprod([1, *(n + 3 * (layout == "padded") for n in extents[:0:-1])])[::-1]
    strides = strides[: array.ndim]
    span = int(np.dot(np.subtract(extents, 1), strides)) + 1 if array.size else 0
    room = guarded(poisoned((span,), array.dtype, 0xFF), side)
    view = np.lib.stride_tricks.as_strided(room, extents, strides * array.itemsize)
    view = view[(*[slice(None, None, steps)] * array.ndim, ...)]
    view[...] = source
    return view.T if layout == "transposed" else view


def poisoned(shape, dtype, byte):
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8).fill(byte)
    return array


@contextmanager
def hostile(side, byte):
    """On the CPU, results touch a page that faults, and they and all scratch start as `byte`."""
    backend = backend_for("cpu")
    plan = Plan(backend)
    copy(plan, plan.temporary((_SCRATCH_BYTES,), u8), Scalar.of(byte, u8))
    plan.link()(())  # The next run inherits this arena.
    for scratch in backend._runtime._scratch.values():
        scratch.fill(byte)
    with mock.patch.object(outputs, "new_result", lambda *x: guarded(poisoned(*x, byte), side)):
        yield
