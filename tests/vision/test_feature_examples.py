"""The example programs that draw edges and corners."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(("name", "ink"), [("edges", (0, 0, 0)), ("corners", (255, 255, 0))])
def test_the_example_marks_a_small_part_of_the_photo(name, ink, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", [name, str(tmp_path / "out.png")])
    runpy.run_path(EXAMPLES / f"{name}.py")
    with Image.open(tmp_path / "out.png") as drawn, Image.open(EXAMPLES / "chelsea.png") as photo:
        assert drawn.size == photo.size
        assert 0.005 < np.all(np.asarray(drawn.convert("RGB")) == ink, axis=-1).mean() < 0.2
