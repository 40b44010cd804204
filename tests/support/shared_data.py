"""Third-party models and photos, which stay out of the repository."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from support import missing

FOLDER = Path(os.environ.get("LANEWISE_SHARED") or Path(__file__).resolve().parents[3] / "shared")


def shared_file(name):
    """The path of a file such as "models/vww_96_int8.tflite". Without it, only CI fails."""
    if not (FOLDER / name).exists():
        missing(f"no {name} in {FOLDER}; name its folder in LANEWISE_SHARED")
    return FOLDER / name


def pixels(photo, model):
    """A photo as the input of one of the TFLite models."""
    [info] = model.inputs.values()
    image = Image.open(shared_file(f"photos/{photo}.png")).convert("RGB").resize(info.shape[1:3])
    x = np.asarray(image, np.float32)[None]
    return {"float32": x / 255, "int8": x - 128, "uint8": x}[info.dtype.name].astype(info.dtype)
