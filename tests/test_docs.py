import re
import runpy
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent


def test_the_operator_table_is_current():
    writer = runpy.run_path(ROOT / "docs" / "write_operators.py")
    assert writer["PAGE"].read_text() == writer["page"](), "run python docs/write_operators.py"


def run_examples(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    return names


def test_the_example_of_the_readme(capsys):
    names = run_examples("README.md")
    want = ((names["a"].astype(float) - names["b"]) ** 2).mean()
    assert float(capsys.readouterr().out) == pytest.approx(want)


@pytest.mark.opencl
def test_the_examples_of_the_guide(opencl):
    names = run_examples("docs/guide.md")
    assert names["out"].tobytes() == names["conv"](names["image"]).tobytes()


def test_the_example_on_tuning(tuning_path):
    assert run_examples("docs/tuning.md")["report"].gain >= 1


def test_the_examples_on_vision():
    names = run_examples("docs/vision.md")
    assert names["batch"].shape == (1, 3, 320, 320)
    assert names["picture"].shape == names["photo"].shape


@pytest.mark.parametrize("name", ["edges", "corners", "track"])
def test_an_example_draws_a_picture(name, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", [name, str(tmp_path / "out.png")])
    runpy.run_path(ROOT / "examples" / f"{name}.py", run_name="__main__")
    with Image.open(tmp_path / "out.png") as picture:
        assert picture.convert("L").entropy() > 0.3
