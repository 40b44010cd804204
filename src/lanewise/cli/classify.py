"""Print the five likeliest ImageNet labels of each photo."""

import argparse
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.cli.options import add_device_and_threads
from lanewise.cli.terminal import complain, printable

_MODELS = "resnet18", "resnet50", "mobilenetv2"
_LABELS = 5


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", metavar="PHOTO")
    parser.add_argument("--model", choices=_MODELS, default="resnet50", help="default: %(default)s")
    parser.add_argument(
        "--weights",
        metavar="FOLDER",
        help="holds config.json and model.safetensors (default: download them from Hugging Face)",
    )
    add_device_and_threads(parser)


def run(arguments: argparse.Namespace) -> int:
    from lanewise import zoo
    from lanewise.zoo import photos

    device, status = arguments.device, 0
    if arguments.threads:
        lw.set_num_threads(arguments.threads)
    backend_for(device)  # A missing device should not wait for a download.
    model = getattr(zoo, arguments.model)(arguments.weights)

    start = time.perf_counter()
    blank = np.zeros((photos.SIDE, photos.SIDE, 3), np.uint8)
    info = lw.TensorInfo((1, *blank.shape), "float32")
    kernel = photos.classifier(model.forward).configure(info, device=device)

    def classify(pixels: NDArray[np.uint8]) -> Any:
        return kernel(photos.network_input(lw.asarray(pixels, device))).numpy()[0]

    classify(blank)  # OpenCL drivers finish compiling at the first launch.
    name = printable(arguments.weights or arguments.model)
    print(f"{name} on {device}: compiled in {time.perf_counter() - start:.2f} s")

    def report(path: str) -> None:
        pixels = photos.read_photo(path)
        start = time.perf_counter()
        try:
            probabilities = classify(pixels)
        except lw.Error as error:
            raise lw.Error(f"cannot classify {path}: {error}") from error
        print(f"\n{printable(path)}: inference in {(time.perf_counter() - start) * 1e3:.1f} ms")
        for i in np.argsort(-probabilities, kind="stable")[:_LABELS]:
            print(f"{probabilities[i]:8.1%}  {printable(model.labels[i])}", flush=True)

    for path in arguments.photos:
        try:
            report(path)
        except lw.Error as error:
            complain(str(error))
            status = 1
    return status
