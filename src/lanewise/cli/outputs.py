"""Summarizes and saves a model's outputs."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.cli.terminal import printable

_FEW, _LARGEST = 8, 5


def show(outputs: dict[str, NDArray[Any]], infos: Mapping[str, lw.TensorInfo | None]) -> None:
    for name, array in outputs.items():
        quantization = getattr(infos[name], "quantization", None)
        print(f"{printable(name)}: {lw.TensorInfo(array.shape, array.dtype, quantization)}")
        print(f"  {_summary(array)}", flush=True)


def _summary(array: NDArray[Any]) -> str:
    values = array.ravel() if array.dtype.kind in "iu" else array.astype(np.float64).ravel()

    def shown(x: Any) -> str:
        return str(x) if isinstance(x, np.integer) else f"{x:.5g}"

    if array.size <= _FEW:
        return f"values: [{', '.join(map(shown, values))}]"
    with np.errstate(all="ignore"):
        text = f"min {shown(values.min())}, mean {shown(values.mean())}, max {shown(values.max())}"
    if array.size in array.shape:  # A score for each class, most likely.
        order = np.argsort(-values.astype(np.float64), kind="stable")[:_LARGEST]
        text += f"; largest: {', '.join(f'[{i}] {shown(values[i])}' for i in order)}"
    return text


def check_suffix(path: Path, outputs: int) -> None:
    if path.suffix != ".npz" and (path.suffix != ".npy" or outputs != 1):
        kinds = ".npz, .npy or .jsonl" if outputs == 1 else f".npz or .jsonl, for {outputs} outputs"
        raise lw.Error(f"cannot write {path}; expected a name that ends in {kinds}")


def save(path: Path, outputs: dict[str, NDArray[Any]], replaces: bool) -> None:
    # NumPy's files have no bfloat16, and float32 holds it exactly.
    arrays = {k: x.astype(np.float32) if x.dtype.kind == "V" else x for k, x in outputs.items()}
    for name in arrays if path.suffix == ".npz" else ():
        if "\0" in name or ".." in name.replace("\\", "/").split("/"):
            raise lw.Error(f"cannot write {path}: the name {name!r} is not safe in an archive")
    with open(path, "wb" if replaces else "xb") as file:
        if path.suffix == ".npy":
            np.save(file, next(iter(arrays.values())))
            return
        # `np.savez` would take an output named "file" for its own argument.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
