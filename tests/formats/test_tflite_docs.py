"""docs/tflite.md lists exactly the operators that have converters."""

import re
from pathlib import Path

from lanewise.formats.tflite.registry import converters


def test_the_table_of_operators_is_current():
    page = (Path(__file__).parents[2] / "docs" / "tflite.md").read_text()
    table = page.split("## Operators")[1].split("\n## ")[0]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|.*", table, re.MULTILINE)))
    assert sorted(listed) == sorted(converters())
