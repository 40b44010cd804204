"""Writes operators.md from the operators' declarations: `python docs/write_operators.py`."""

from itertools import groupby
from pathlib import Path

import lanewise as lw
from lanewise.graph.operator import Operator

PAGE = Path(__file__).with_name("operators.md")

INTRODUCTION = """\
# Operators

`docs/write_operators.py` generates this page. `help(lw.NAME)` gives an operator's arguments, its
formula and an example.

| Types | Meaning |
|---|---|
| any | bool, integers of 8 to 64 bits, and floats |
| numbers | The same without bool |
| floats | float16, bfloat16, float32 and float64 |
| bytes | int8 and uint8, summed exactly in int32 |
| quantized | An `lw.Tensor` of integers with a `Quantization` |

Every operator runs on both back ends, and none goes back to the host for a device's tensor.
"""


def page():
    exported = [op for name in lw.__all__ if isinstance(op := getattr(lw, name), Operator)]
    lines = [INTRODUCTION, "| Family | Name | ACL's class | Types | Back ends |", "|---" * 5 + "|"]
    ordered = sorted(exported, key=lambda op: (op.__module__, op.__name__))
    for module, operators in groupby(ordered, key=lambda op: op.__module__):
        family = module.rpartition(".")[2].replace("_", " ").capitalize()
        for op in operators:
            lines.append(f"| {family} | `{op.__name__}` | {op.acl} | {op.types} | CPU, OpenCL |")
            family = ""
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
