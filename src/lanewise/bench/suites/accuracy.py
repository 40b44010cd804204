"""The largest error of each elementary function over all float32 inputs, in ulp.

The reference is PyTorch in float64. Subnormal inputs and results are left out. A quick run takes
one input in 509.
"""

import importlib
from collections.abc import Iterator
from functools import partial

import numpy as np

import lanewise as lw
from lanewise.bench.case import Figure, Settings
from lanewise.core.extras import needs_extra

_BATCH = 1 << 18
_FLOAT32 = np.finfo(np.float32)


def cases(settings: Settings) -> Iterator[Figure]:
    for name in "exp", "log", "tanh", "sin", "cos", "erf":
        yield Figure(name, "f32, largest error", "ulp", partial(_largest_error, name, settings))


def _largest_error(name: str, settings: Settings) -> float:
    with needs_extra("peers", "the reference"):
        torch = importlib.import_module("torch")
    torch.set_num_threads(1)  # Its idle threads would spin through the rest of each batch.
    step, largest = 509 if settings.quick else 1, 0.0
    for start in range(0, 2**32, _BATCH * step):
        x = np.arange(start, min(start + _BATCH * step, 2**32), step, dtype=np.uint32).view(
            np.float32
        )
        got = getattr(lw, name)(lw.asarray(x, settings.device)).numpy()
        with np.errstate(all="ignore"):
            want = getattr(torch, name)(torch.from_numpy(x).double()).numpy()
            nearest = want.astype(np.float32)
            is_normal = (np.abs(x) >= _FLOAT32.tiny) & (np.abs(nearest) >= _FLOAT32.tiny)
            is_right = (got == nearest) & np.isinf(nearest)
            errors = np.abs(got - want) / np.ldexp(1.0, np.frexp(want)[1] - 24)
        counted = errors[is_normal & ~is_right]
        largest = max(largest, np.nan_to_num(counted, nan=np.inf, posinf=np.inf).max(initial=0))
    return float(largest)
