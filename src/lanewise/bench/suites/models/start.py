"""A fresh process: the time from importing a library to its first result, and the peak memory.

NumPy and the inputs are there before the clock starts. Python's bytecode is cached, as pip has it.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import lanewise as lw
from lanewise.bench.case import Figure, Settings
from lanewise.bench.peers.libraries import NAMES

_PROCESS = """
import json, resource, sys, time
import numpy as np
path, threads, device, arrays = sys.argv[1], int(sys.argv[2]), sys.argv[3], {arrays}
start = time.perf_counter()
{work}
seconds = time.perf_counter() - start
try:  # On Linux, ru_maxrss starts from the parent's.
    peak = 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
except OSError:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps(dict(ms=seconds * 1e3, MB=peak / 1e6)))
"""
_LANEWISE = "import lanewise as lw; lw.set_num_threads(threads); "
_MODEL = "model = lw.load(path, device); model.run(dict(zip(model.inputs, arrays)))"
_PEERS = {
    "onnxruntime": """
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = threads
session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
session.run(None, {x.name: array for x, array in zip(session.get_inputs(), arrays)})
""",
    "ai_edge_litert": """
from ai_edge_litert.interpreter import Interpreter
model = Interpreter(path, num_threads=threads)
model.allocate_tensors()
model.set_tensor(model.get_input_details()[0]["index"], *arrays)
model.invoke()
model.get_tensor(model.get_output_details()[0]["index"])
""",
    "cv2": "import cv2; cv2.setNumThreads(threads); cv2.GaussianBlur(*arrays, (5, 5), 0)",
    "torch": "import torch; torch.set_num_threads(threads); torch.from_numpy(*arrays).softmax(-1)",
}


class _Subject(NamedTuple):
    arrays: str
    """A Python expression for its inputs."""
    peer: str
    file: str = ""
    ours: str = _MODEL


def _ones(shape: tuple[int, ...], dtype: str, count: int = 1) -> str:
    return f"[np.ones({shape}, {dtype!r})] * {count}"


def _operator(call: str) -> str:
    return f"x = lw.asarray(*arrays, device); {call}.numpy()"


_IMAGE = _ones((1, 3, 224, 224), "float32")
_SUBJECTS = {
    "resnet50": _Subject(_IMAGE, "onnxruntime", "resnet50.onnx"),
    "mobilenetv2": _Subject(_IMAGE, "onnxruntime", "mobilenetv2.onnx"),
    "minilm_128": _Subject(_ones((1, 128), "int64", 3), "onnxruntime", "minilm.onnx"),
    "mobilenet_v2_tflite": _Subject(
        _ones((1, 224, 224, 3), "uint8"), "ai_edge_litert", "mobilenet_v2_1.0_224_quant.tflite"
    ),
    "gaussian_blur": _Subject(
        _ones((1080, 1920), "uint8"), "cv2", ours=_operator("lw.gaussian_blur(x, 5)")
    ),
    "softmax": _Subject(_ones((128, 1000), "float32"), "torch", ours=_operator("lw.softmax(x)")),
}


def cases(settings: Settings) -> Iterator[Figure]:
    @cache
    def runs(subject: _Subject, work: str, is_warm: bool) -> list[dict[str, float]]:
        run = partial(_measured, subject, work, settings)
        with tempfile.TemporaryDirectory() as folder:
            if not is_warm:
                return [run(Path(folder, str(i))) for i in range(1 if settings.quick else 3)]
            run(Path(folder))  # It fills the caches: ours, Python's and the system's.
            return [run(Path(folder)) for _ in range(3 if settings.quick else 7)]

    def median(unit: str, *which: _Subject | str | bool) -> float:
        return statistics.median(x[unit] for x in runs(*which))

    for title, subject in _SUBJECTS.items():
        ours = _LANEWISE + subject.ours
        contenders = [("empty cache", ours, False), ("warm cache", ours, True)]
        if not settings.on_gpu and find_spec(subject.peer):
            contenders.append((NAMES[subject.peer], _PEERS[subject.peer], True))
        for figure, unit in ("first result", "ms"), ("peak memory", "MB"):
            for name, work, is_warm in contenders:
                measure = partial(median, unit, subject, work, is_warm)
                yield Figure("start", f"{title}, {figure}, {name}", unit, measure)


def _measured(subject: _Subject, work: str, settings: Settings, kernels: Path) -> dict[str, float]:
    script = _PROCESS.format(arrays=subject.arrays, work=work)
    path = Path(settings.models or "", subject.file)
    command = [sys.executable, "-c", script, str(path), str(settings.threads), settings.device]
    environment = os.environ | {"LANEWISE_CACHE_DIR": str(kernels), "PYTHONDONTWRITEBYTECODE": ""}
    environment["ORT_DISABLE_TELEMETRY"] = "1"
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    if process.returncode:
        raise lw.Error(f"the process failed: {process.stderr.strip().rpartition(os.linesep)[2]}")
    return dict(json.loads(process.stdout))
