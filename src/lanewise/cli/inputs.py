"""A model's inputs, from the files that a command line names."""

import argparse
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.cli.options import positive

_IMAGES = """An image is stretched to the input's size, in its layout (NCHW or NHWC) and with its
channels (1 or 3). The input is then (pixel - mean) * scale, for pixels from 0 to 255. With neither
option, floats run from 0 to 1, and bytes are the pixels, less 128 for int8. With either, a
quantized input takes the result as the real value. For ImageNet's usual statistics, give
--mean 123.675,116.28,103.53 --scale 0.017125,0.017507,0.017429."""


def declare(parser: argparse.ArgumentParser, note: str, is_optional: bool = False) -> None:
    count = "?" if is_optional else None
    parser.add_argument(
        "model", nargs=count, type=Path, metavar="MODEL", help="an ONNX or TFLite file"
    )
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="INPUT",
        help=f"a .npy file or an image, in the model's order or as NAME=FILE; or a .npz file "
        f"with arrays by name; {note}",
    )
    images = parser.add_argument_group("images", _IMAGES)
    for option, default in ("--mean", 0), ("--scale", 1):
        text = f"one number, or one for each of the input's channels (else {default})"
        images.add_argument(option, type=_numbers, metavar="X[,X,X]", help=text)
    images.add_argument("--bgr", action="store_true", help="blue comes first (default: red)")


def declare_free_sizes(parser: argparse.ArgumentParser) -> None:
    for option, default, meaning in [
        ("--batch", 1, "a random input's first dimension"),
        ("--length", 128, "its other dimensions"),
    ]:
        text = f"{meaning}, where the model leaves that free (default: {default})"
        parser.add_argument(option, type=positive, default=default, metavar="N", help=text)


def read_or_sample(
    arguments: argparse.Namespace, infos: Mapping[str, lw.TensorInfo]
) -> dict[str, Any]:
    """All inputs. Those that were not given get random values."""
    from lanewise.formats.samples import sample

    given, free = read(arguments, infos), (arguments.batch, arguments.length)
    return given | {name: sample(x, *free) for name, x in infos.items() if name not in given}


def read(arguments: argparse.Namespace, infos: Mapping[str, lw.TensorInfo]) -> dict[str, Any]:
    """The inputs that were given. Files with no name fill those that no other names."""
    found: dict[str, Any] = {}
    unnamed: list[tuple[str, Any]] = []

    def add(name: str, path: str, array: NDArray[Any] | None) -> None:
        if name in found:
            raise lw.Error(f"the input {name!r} is given twice")
        found[name] = _image(path, name, infos[name], arguments) if array is None else array

    for text in arguments.inputs:
        name = max((x for x in infos if text.startswith(f"{x}=")), key=len, default=None)
        path = text if name is None else text[len(name) + 1 :]
        if name is None and "=" in text and not Path(text).exists():
            raise lw.Error(f"{text} is no file, and names none of the inputs {[*infos]}")
        arrays = _arrays(path)
        if name is None and (len(arrays) != 1 or arrays.keys() <= infos.keys()):
            for key, array in arrays.items():
                add(key, path, array)
        elif name is None:
            unnamed.append((path, next(iter(arrays.values()))))
        elif name in arrays or len(arrays) == 1:
            add(name, path, arrays.get(name, next(iter(arrays.values()))))
        else:
            raise lw.Error(f"{path} has {[*arrays]}; expected {name!r}, or just one array")
    vacant = [name for name in infos if name not in found]
    if len(unnamed) > len(vacant):
        raise lw.Error(f"no input is left for {unnamed[len(vacant)][0]}; the model has {[*infos]}")
    for name, (path, array) in zip(vacant, unnamed):
        add(name, path, array)
    return found


def _arrays(path: str) -> dict[Any, NDArray[Any] | None]:
    """What a file holds, by name. A .npy file's array has None for a name, and an image is None."""
    if Path(path).suffix.lower() not in (".npy", ".npz"):
        return {None: None}
    try:
        with open(path, "rb") as file:
            content = np.load(file, allow_pickle=False)
            return {None: content} if isinstance(content, np.ndarray) else dict(content)
    except OSError as error:
        raise lw.Error(f"cannot read {path}: {error.strerror or error}") from error
    except Exception as error:  # NumPy passes on those of its parsers and of zipfile.
        raise lw.Error(f"cannot read {path} as arrays of numbers: {error}") from error


def _image(path: str, name: str, info: lw.TensorInfo, arguments: argparse.Namespace) -> Any:
    from lanewise.zoo.images import as_input
    from lanewise.zoo.photos import read_photo

    photo = read_photo(path)
    try:
        return as_input(photo, info, arguments.mean, arguments.scale, arguments.bgr)
    except lw.Error as error:
        raise lw.Error(f"{path} cannot be the input {name!r}: {error}") from error


def _numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = ()
    if not numbers or not all(map(math.isfinite, numbers)):
        raise argparse.ArgumentTypeError(f"is {text!r}; expected numbers with commas between")
    return numbers
