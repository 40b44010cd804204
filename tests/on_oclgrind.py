"""Runs `phone_calls` on Oclgrind, a simulated device, with the limits of a phone's GPU.

    python tests/on_oclgrind.py [NAME ...]

It fails if a result differs from the CPU's, or on any diagnostic: an access outside a buffer, a
data race, a barrier that some work-items miss, or a misuse of OpenCL's interface.
"""

import importlib
import os
import pkgutil
import re
import sys
import tempfile
import time
import traceback

import numpy as np
import pyopencl.characterize
from support.phone_calls import CALLS, LARGE_CALLS

import lanewise as lw
from lanewise import schedules
from lanewise.backends import backend_for
from lanewise.backends.opencl import memory
from lanewise.graph.arguments import leaves
from lanewise.schedules.vision import point_lists

OPTIONS = [
    *("--check-api", "--data-races"),
    *("--max-wgsize", "256", "--local-mem-size", "16384", "--compute-units", "4"),
    *("--build-options", "-cl-opt-disable"),  # It cannot run all that its optimiser makes.
]
STYLE_WARNINGS = re.compile(r"\d+ warnings? generated.\n")  # Its compiler ignores the option -w.
TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-13}
"""As shares of the largest result."""


def compare(function, arrays):
    got = leaves(function(*(lw.asarray(x, "opencl") for x in arrays)))
    for ours, cpus in zip(got, leaves(function(*arrays)), strict=True):
        ours, cpus = np.asarray(ours), np.asarray(cpus)
        scale = TOLERANCES.get(cpus.dtype.name, 0)
        np.testing.assert_allclose(ours, cpus, 0, scale * np.abs(cpus).max(), strict=True)


def set_large(size):
    """Lower the size from which schedules take other forms. The real one would take hours."""
    for found in pkgutil.walk_packages(schedules.__path__, f"{schedules.__name__}."):
        module = importlib.import_module(found.name)
        for name in {"LARGE", "_LARGE"} & vars(module).keys():
            setattr(module, name, size)


def failures(names, log):
    # pyopencl finds out whether a device is NVIDIA's by a query that fails on all others.
    pyopencl.characterize.nv_compute_capability = lambda device: None
    memory.rounded = lambda size: max(size, 1)  # Room to spare would hide an access past the end.
    point_lists._GPU_PARTS = 512  # Simulating thousands of idle work-items is slow.
    assert "Oclgrind" in backend_for("opencl").device.name
    for name in sorted(names, key=LARGE_CALLS.__contains__):
        if name in LARGE_CALLS:
            set_large(64)
        start, problem = time.perf_counter(), ""
        try:
            compare(*(CALLS | LARGE_CALLS)[name])
        except Exception:
            problem = traceback.format_exc(limit=-2)
        problem = STYLE_WARNINGS.sub("", log.read())[:2000] + problem
        print(f"{name}: {problem or 'clean'} ({time.perf_counter() - start:.1f} s)", flush=True)
        if problem:
            yield name


def main():
    if "OCLGRIND_CHECK_API" not in os.environ:
        os.execvp("oclgrind", ["oclgrind", *OPTIONS, sys.executable, *sys.argv])
    with tempfile.NamedTemporaryFile("r") as log, open(log.name, "a") as writer:
        os.dup2(writer.fileno(), sys.stderr.fileno())  # Where the diagnostics go.
        sys.stderr = sys.stdout
        failed = list(failures(sys.argv[1:] or CALLS | LARGE_CALLS, log))
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
