"""ResNet-50 in a fresh process: the time from loading to the first result, and the peak memory."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import lanewise as lw
from lanewise.bench.case import Figure, Settings

_PROCESS = """
import json, resource, sys, time
import numpy as np
{imports}
path, threads, device = sys.argv[1:]
feed = dict(input=np.ones((1, 3, 224, 224), np.float32))
start = time.perf_counter()
{work}
seconds = time.perf_counter() - start
try:  # On Linux, ru_maxrss starts from the parent's.
    peak = 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
except OSError:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps(dict(s=seconds, MB=peak / 1e6)))
"""
_LANEWISE = _PROCESS.format(
    imports="import lanewise as lw, llvmlite.binding, llvmlite.ir, onnx, platformdirs",
    work="lw.set_num_threads(int(threads)); lw.load(path, device).run(feed)",
)
_ONNXRUNTIME = _PROCESS.format(
    imports="import onnxruntime as runtime; options = runtime.SessionOptions()",
    work="options.intra_op_num_threads = int(threads); "
    "runtime.InferenceSession(path, options, ['CPUExecutionProvider']).run(None, feed)",
)


def cases(settings: Settings) -> Iterator[Figure]:
    @cache
    def processes(script: str) -> list[dict[str, float]]:
        """Two in a row, with one cache that starts empty."""
        with tempfile.TemporaryDirectory() as folder:
            return [_measured(script, settings, folder) for _ in range(2)]

    def measure(script: str, turn: int, unit: str) -> float:
        return processes(script)[turn][unit]

    contenders = [("empty cache", _LANEWISE, 0), ("warm cache", _LANEWISE, 1)]
    contenders += [("ONNX Runtime", _ONNXRUNTIME, 1)] * (settings.device == "cpu")
    for figure, unit in ("first result", "s"), ("peak memory", "MB"):
        for name, script, turn in contenders:
            yield Figure("start", f"{figure}, {name}", unit, partial(measure, script, turn, unit))


def _measured(script: str, settings: Settings, cache_folder: str) -> dict[str, float]:
    path = Path(settings.models or "", "resnet50.onnx")
    command = [sys.executable, "-c", script, str(path), str(settings.threads), settings.device]
    environment = os.environ | {"LANEWISE_CACHE_DIR": cache_folder}
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    if process.returncode:
        raise lw.Error(f"the process failed: {process.stderr.strip().rpartition(os.linesep)[2]}")
    return dict(json.loads(process.stdout))
