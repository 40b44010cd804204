import re
import runpy
from pathlib import Path

import pytest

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
