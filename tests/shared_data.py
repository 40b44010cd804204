"""Third-party models and photos, which stay out of the repository."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("LANEWISE_SHARED") or Path(__file__).resolve().parents[2] / "shared")


def shared_file(name):
    """The path of a file such as "models/vww_96_int8.tflite". Without it, only CI fails."""
    if not (FOLDER / name).exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no {name} in {FOLDER}; name its folder in LANEWISE_SHARED")
    return FOLDER / name
