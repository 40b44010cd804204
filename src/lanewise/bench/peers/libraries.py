"""The peers' libraries: finding them, setting their threads, and moving arrays in and out."""

import importlib
import importlib.metadata
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.bench.case import Settings
from lanewise.core.extras import install_command

NAMES = {
    "numpy": "NumPy",
    "cv2": "OpenCV",
    "torch": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "halide": "Halide",
    "openvino": "OpenVINO",
    "ai_edge_litert": "LiteRT",
}
"""By the name of the module."""


class Libraries:
    """Imports each peer when a case first asks for it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.modules: dict[str, Any] = {}
        self.notes: dict[str, str] = {}
        """Why a library is left out, or what to know about its results."""
        os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

    def get(self, library: str) -> Any:
        """The module, or None if it cannot take part."""
        if library not in self.modules and library not in self.notes:
            try:
                self._load(library)
            except ImportError as error:
                self.notes[library] = f"left out: {error}; run: {install_command('peers')}"
        return self.modules.get(library)

    def _load(self, library: str) -> None:
        threads, on_device = self._settings.threads, self._settings.on_gpu
        if on_device and library != "torch":
            self.notes[library] = "left out: it runs on the CPU"
            return
        if library == "openvino":  # Importing its converter would start its telemetry.
            sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
        module = importlib.import_module(library)
        if library == "numpy":
            try:
                importlib.import_module("threadpoolctl").threadpool_limits(threads, "blas")
            except ImportError:
                self.notes[library] = "its BLAS chooses its own threads: install threadpoolctl"
        elif library == "cv2":
            module.setNumThreads(threads)
        elif library == "halide":
            os.environ["HL_NUM_THREADS"] = str(threads)
        elif library == "onnxruntime":  # Its threads belong to each session.
            importlib.import_module("onnx")  # Cases build their graphs with it.
            module.disable_telemetry_events()
        elif library == "ai_edge_litert":
            importlib.import_module(f"{library}.interpreter")
        elif library == "torch":
            if on_device and not module.cuda.is_available():
                self.notes[library] = "left out: it finds no CUDA device"
                return
            module.set_num_threads(threads)
            if on_device:  # Its best algorithms, at our precision.
                module.backends.cudnn.benchmark, module.backends.cudnn.allow_tf32 = True, False
        self.modules[library] = module

    def versions(self) -> dict[str, str]:
        return {
            name: str(getattr(module, "__version__", None) or importlib.metadata.version(name))
            for name, module in self.modules.items()
        }

    def array(self, library: str, x: NDArray[Any]) -> Any:
        if library != "torch":
            return x
        tensor = self.modules[library].from_numpy(x)
        return tensor.cuda() if self._settings.on_gpu else tensor

    def waiter(self, library: str) -> Callable[[], None] | None:
        """What waits for the library's calls to finish, if they only enqueue."""
        return self.modules[library].cuda.synchronize if self._settings.on_gpu else None


def on_host(x: Any) -> Any:
    """A result with each of its arrays brought from the device."""
    if isinstance(x, dict):
        return {name: on_host(part) for name, part in x.items()}
    if isinstance(x, tuple | list):
        return (tuple if isinstance(x, tuple) else list)(map(on_host, x))
    return stored(x) if isinstance(x, lw.Tensor) or hasattr(x, "cpu") else x


def stored(x: Any) -> NDArray[Any]:
    """The stored values of any contender's array or number, on the host."""
    if isinstance(x, lw.Tensor):
        return x.numpy()
    if isinstance(x, tuple | list):  # Several results of one shape.
        return np.stack([stored(part) for part in x])
    return np.asarray(x.cpu() if hasattr(x, "cpu") else x)
