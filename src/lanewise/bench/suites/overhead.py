"""What a call costs before it computes anything, and what new shapes and the import cost."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.bench.case import Figure, Settings
from lanewise.bench.timing import Timer, take_turns

_TINY = 4, 4
_NEW_SHAPES = [(17 + i, 419 - 2 * i) for i in range(200)]
_IMPORT = """
import time, numpy
start = time.perf_counter()
import lanewise
print(time.perf_counter() - start)
"""

# Each is the call itself, since one more Python frame would show in the result.
_EAGER: dict[str, Callable[[Any, Any], Callable[[], Any]]] = {
    "squared_difference": lambda a, b: partial(lw.squared_difference, a, b),
    "matrix_transpose": lambda a, b: partial(lw.matrix_transpose, a),
    "sum": lambda a, b: partial(lw.sum, a, axis=1),
    "argmax": lambda a, b: partial(lw.argmax, a),
    "pad": lambda a, b: partial(lw.pad, a, 1),
}


def cases(settings: Settings) -> Iterator[Figure]:
    for name, make in _EAGER.items():
        yield Figure(name, "eager, tiny", "x np.add", partial(_per_add, make, settings))
    for name, make in _EAGER.items():
        measure = partial(_per_add, partial(_configured, make, settings.device), settings)
        yield Figure(name, "configured with out=, tiny", "x np.add", measure)
    label = f"{len(_NEW_SHAPES)} new shapes"
    for name, make in _EAGER.items():
        yield Figure(name, label, "ms", partial(_new_shapes, make, settings.device))
    yield Figure("import", "beyond NumPy's", "ms", partial(_import, 3 if settings.quick else 7))


def _pair(shape: tuple[int, int], device: str) -> list[Any]:
    arrays = [np.full(shape, value, np.float32) for value in (1, 2)]
    return arrays if device == "cpu" else [lw.asarray(x, device) for x in arrays]


def _configured(make: Callable[..., Any], device: str, a: Any, b: Any) -> Callable[[], Any]:
    eager = make(a, b)
    arrays = [x for x in eager.args if x is a or x is b]
    infos = [lw.Tensor(x).info for x in arrays]
    kernel = eager.func.configure(
        *infos, *eager.args[len(arrays) :], device=device, **eager.keywords
    )
    out = kernel(*arrays)
    return partial(kernel, *arrays, out=np.asarray(out) if device == "cpu" else out)


def _per_add(make: Callable[..., Any], settings: Settings) -> float:
    wait = None if settings.device == "cpu" else partial(lw.synchronize, settings.device)
    ours = Timer(make(*_pair(_TINY, settings.device)), wait)
    add = Timer(partial(np.add, *_pair(_TINY, "cpu")))
    ours.call()
    take_turns([ours, add], 2 if settings.quick else 6, 0.01)
    return ours.seconds / add.seconds


def _new_shapes(make: Callable[..., Any], device: str) -> float:
    make(*_pair((16, 421), device))()
    calls, backend = [make(*_pair(shape, device)) for shape in _NEW_SHAPES], backend_for(device)
    with mock.patch.object(backend, "compile", wraps=backend.compile) as compiler:
        start = time.perf_counter()
        for call in calls:
            call()
        backend.synchronize()
        seconds = time.perf_counter() - start
    if compiler.called:
        raise lw.Error(f"{compiler.call_count} kernels were compiled; expected none")
    return seconds * 1e3


def _import(repeats: int) -> float:
    command = [sys.executable, "-c", _IMPORT]
    return statistics.median(float(subprocess.check_output(command)) for _ in range(repeats)) * 1e3
