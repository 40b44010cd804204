"""The arguments that name a model and its inputs."""

import argparse
import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import lanewise as lw
from lanewise.batch.inputs import InputReader, Source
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

    given = reader(arguments, infos).read(sources(arguments, infos))
    free = arguments.batch, arguments.length
    return given | {name: sample(x, *free) for name, x in infos.items() if name not in given}


def reader(arguments: argparse.Namespace, infos: Mapping[str, lw.TensorInfo]) -> InputReader:
    return InputReader(infos, arguments.mean, arguments.scale, arguments.bgr)


def sources(arguments: argparse.Namespace, names: Collection[str]) -> list[Source]:
    """Each INPUT, split if it is NAME=FILE."""
    found: list[Source] = []
    for text in arguments.inputs:
        name = max((x for x in names if text.startswith(f"{x}=")), key=len, default=None)
        if name is None and "=" in text and not os.path.exists(text):
            raise lw.Error(f"{text} is no file, and names none of the inputs {[*names]}")
        found.append((name, text if name is None else text[len(name) + 1 :]))
    return found


def _numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = ()
    if not numbers or not all(map(math.isfinite, numbers)):
        raise argparse.ArgumentTypeError(f"is {text!r}; expected numbers with commas between")
    return numbers
