"""Reads the recorded cases. The README in their folder describes the format."""

import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import lanewise as lw

FOLDER = Path(
    os.environ.get("LANEWISE_ACL_VECTORS")
    or Path(__file__).resolve().parents[3] / "shared" / "acl-vectors"
)


def records():
    listing = FOLDER / "cases.json"
    return json.loads(listing.read_text()) if listing.exists() else []


@cache
def _archive(name):
    with np.load(FOLDER / name) as archive:
        return dict(archive)


def stored(record, key):
    return _archive(record["file"])[key].copy()


@dataclass(frozen=True)
class Case:
    """All that an adapter may know: neither the case's id nor the values it should give."""

    op: str
    params: dict
    inputs: dict[str, lw.Tensor]
    outputs: dict[str, lw.TensorInfo]

    @classmethod
    def on(cls, device, record):
        inputs = {n: lw.asarray(_tensor(record, x), device) for n, x in record["inputs"].items()}
        outputs = {n: _tensor(record, x).info for n, x in record["outputs"].items()}
        return cls(record["op"], record["params"], inputs, outputs)

    @property
    def out(self):
        return self.outputs["out"]


def _tensor(record, entry):
    array = stored(record, entry["key"])
    if "scale" not in entry:
        return lw.Tensor(array)
    axis = None
    if isinstance(entry["scale"], list):
        named = [value for name, value in record["params"].items() if name.endswith("channel_axis")]
        axis = named[0] if named else -1
    return lw.Tensor(array, lw.Quantization(entry["scale"], entry.get("offset", 0), axis))
