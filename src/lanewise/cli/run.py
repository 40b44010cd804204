"""Run a model on arrays or images, and summarize or save its outputs."""

import argparse
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.cli import inputs
from lanewise.cli.options import add_device_and_threads, add_precision
from lanewise.cli.terminal import printable

_FEW, _LARGEST = 8, 5


def declare(parser: argparse.ArgumentParser) -> None:
    inputs.declare(parser, "quantized arrays hold stored values")
    parser.add_argument(
        "-o", "--out", type=Path, help="a .npz file for the outputs by name, or .npy for just one"
    )
    parser.add_argument("-f", "--force", action="store_true", help="replace OUT if it exists")
    add_device_and_threads(parser)
    add_precision(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.threads:
        lw.set_num_threads(arguments.threads)
    model = lw.load(arguments.model, arguments.device, precision=arguments.precision)
    if arguments.out:
        _check_destination(arguments.out, len(model.outputs), arguments.force)
    given = inputs.read(arguments, model.inputs)
    if missing := [f"{x!r} ({info})" for x, info in model.inputs.items() if x not in given]:
        raise lw.Error(f"no file is given for the input {' or '.join(missing)}")
    start = time.perf_counter()
    outputs = model.run(given)
    name, seconds = printable(arguments.model.name), time.perf_counter() - start
    print(f"{name} on {arguments.device}: compiled and ran in {seconds:.2f} s")
    if arguments.out:
        _write(arguments.out, outputs, arguments.force)
    for name, array in outputs.items():
        quantization = getattr(model.outputs[name], "quantization", None)
        print(f"{printable(name)}: {lw.TensorInfo(array.shape, array.dtype, quantization)}")
        print(f"  {_summary(array)}")
    return 0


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


def _check_destination(path: Path, outputs: int, replaces: bool) -> None:
    if path.suffix != ".npz" and (path.suffix != ".npy" or outputs != 1):
        expected = ".npz or .npy" if outputs == 1 else f".npz, since there are {outputs} outputs"
        raise lw.Error(f"cannot write {path}; expected a name that ends in {expected}")
    if path.exists() and not replaces:
        raise lw.Error(f"{path} exists; replace it with --force")
    if not path.parent.is_dir():
        raise lw.Error(f"cannot write {path}: there is no folder {path.parent}")


def _write(path: Path, outputs: dict[str, NDArray[Any]], replaces: bool) -> None:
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
