"""Model files, read into networks of Lanewise's operators."""

import importlib
import os
from functools import partial
from pathlib import Path

from lanewise.backends import DEVICES, backend_for
from lanewise.core.dtypes import PRECISIONS
from lanewise.core.errors import Error, invalid, require_choice
from lanewise.core.text import visible
from lanewise.formats.model import Model
from lanewise.formats.network import Network
from lanewise.passes import compile_for


def read(path: str | os.PathLike[str]) -> Network:
    """The network in a file, whether or not all of it is supported."""
    if not isinstance(path, str | os.PathLike):
        raise invalid("path", f"is a {type(path).__name__}", "the path of an ONNX or TFLite file")
    try:
        with open(path, "rb") as file:
            kind = "tflite" if file.read(8)[4:] == b"TFL3" else "onnx"
        # Each format's package is slow to import.
        network: Network = importlib.import_module(f"{__name__}.{kind}").read(Path(path))
    except OSError as error:
        raise Error(visible(f"cannot read {path}: {error.strerror or error}")) from error
    return network


def load(path: str | os.PathLike[str], device: str = "cpu", *, precision: str = "f32") -> Model:
    """Read an ONNX or TFLite file, to be run on `device`. Its first run compiles it.

    `precision` is `lw.compile`'s.
    """
    require_choice("device", device, DEVICES)
    require_choice("precision", precision, PRECISIONS)
    backend_for(device)
    return Model(read(path), device, Path(path).name, partial(compile_for, device, precision))
