"""Writes onnx.md from the converters' signatures: `python docs/write_onnx_coverage.py`."""

import textwrap
from pathlib import Path
from typing import Literal, get_args, get_origin

import onnx

from lanewise.formats.limits import MOST_ROUNDS
from lanewise.formats.onnx import registry
from lanewise.formats.onnx.tensors import TYPES
from lanewise.formats.values import Known

PAGE = Path(__file__).with_name("onnx.md")
OLDEST_OPSET = 7
SCHEMAS = sorted(onnx.defs.get_all_schemas_with_history(), key=lambda x: x.since_version)

INTRODUCTION = """\
# ONNX coverage

`docs/write_onnx_coverage.py` generates this page. `lanewise info MODEL` tells whether a model runs.

Lanewise reads opsets {oldest} to {newest}, on both back ends. `lw.load` refuses any other operator,
attribute or type with one error that lists them all.

- The types are {types}.
  Strings, complex numbers, floats under 16 bits, integers under 8, sequences, maps and optionals
  are refused. A SplitToSequence runs if only SequenceAt reads it, which is how PyTorch exports a
  split of a free dimension.
- Nodes may come in any order.
- Integers wrap. Where ONNX leaves a result open, an integer over 0 is 0, a float that is cast to
  an integer saturates, a gather's index that is out of range reads the nearest end, and a
  scatter's is left out.
- An input that is *read by value* is usually a constant, or computed from shapes, and then costs
  nothing. If it depends on data, the model is cut into segments there, and each new value is
  traced anew.
- Loop and Scan are unrolled, up to {rounds} rounds. They are refused if a size or a condition
  depends on data that they compute. A Loop may be steered by counters that it carries.
- DynamicQuantizeLSTM and MatMulNBits widen their weights once, and multiply floats. ONNX Runtime
  also rounds that LSTM's inputs and states to 8 bits, so it differs by that error.
- ONNX Runtime's own attention operators are refused with a cache of keys and values.

## Operators that run

| Operator | From opset | Read by value | Limits |
|---|---|---|---|"""


def schemas(name, since):
    """The versions of an operator that serve from an opset on, oldest first."""
    own = [x for x in SCHEMAS if f"{x.domain}:{x.name}".lstrip(":") == name]
    return [x for x in own if x.since_version <= since][-1:] + [
        x for x in own if x.since_version > since
    ]


def limits(converter, versions):
    for name, parameter in converter.parameters.items():
        if get_origin(parameter.annotation) is Literal:
            choices = ", ".join(str(x) for x in get_args(parameter.annotation) if x != "")
            is_input = parameter.kind != parameter.KEYWORD_ONLY
            yield f"`{name}`: {'a constant ' * is_input}{choices}"
        elif parameter.annotation is None:
            yield f"no `{name}`"
    attributes = {name for x in versions for name in x.attributes}
    yield from (f"no `{name}`" for name in sorted(attributes - converter.parameters.keys()))
    if converter.after or converter.traits.get("varies"):
        yield "ends a segment"


def row(name, converters):
    newest = max(converters, key=lambda x: x.since)
    since = max(min(x.since for x in converters), OLDEST_OPSET)
    versions = schemas(name, max(since, newest.since))
    first = next((max(x.since_version, since) for x in schemas(name, since)), "")
    inputs = [x.name for x in versions[-1].inputs] if versions else list(newest.parameters)
    extra = newest.after is not None
    by_value = [
        f"`{inputs[i - extra]}`"
        for i, x in enumerate(newest.parameters.values())
        if x.annotation in (Known, Known | None) and i - extra < len(inputs)
    ]
    return f"| {name} | {first} | {', '.join(by_value)} | {'; '.join(limits(newest, versions))} |"


def paragraph(names):
    return textwrap.fill(", ".join(sorted(names)) + ".", 100)


def page():
    claimed = registry.converters()
    lines = [
        INTRODUCTION.format(
            oldest=OLDEST_OPSET,
            newest=onnx.defs.onnx_opset_version(),
            types=", ".join(x.name for x in TYPES.values()),
            rounds=MOST_ROUNDS,
        ),
        *(row(name, claimed[name]) for name in sorted(claimed)),
    ]
    others = [x for x in onnx.defs.get_all_schemas() if not x.domain and x.name not in claimed]
    defined = {x.name for x in others if x.has_function or x.has_context_dependent_function}
    defined -= {"Bernoulli", "SequenceMap"}  # Theirs need random numbers and sequences.
    lines += [
        "\n## Operators that ONNX defines by others\n",
        "These run as their definitions, provided that those need only the operators above. So do",
        "a model's own functions.\n",
        paragraph(defined),
        "\n## Operators that are refused\n",
        paragraph({x.name for x in others} - defined),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
