"""Print the five likeliest ImageNet labels of each photo."""

import argparse
import time

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.batch.files import PHOTOS, files_in
from lanewise.batch.job import Row
from lanewise.cli import jobs
from lanewise.cli.options import add_device_and_threads
from lanewise.cli.terminal import printable

_MODELS = "resnet18", "resnet50", "mobilenetv2"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", metavar="PHOTO", help="a photo, or a folder of them")
    parser.add_argument("--model", choices=_MODELS, default="resnet50", help="default: %(default)s")
    parser.add_argument(
        "--weights",
        metavar="FOLDER",
        help="holds config.json and model.safetensors (default: download them from Hugging Face)",
    )
    jobs.declare(parser)
    add_device_and_threads(parser)


def run(arguments: argparse.Namespace) -> int:
    from lanewise import zoo
    from lanewise.batch.classification import Classification

    jobs.check(arguments)
    files = files_in(arguments.photos, PHOTOS)
    lw.set_num_threads(arguments.threads)
    backend_for(arguments.device)  # A missing device should not wait for a download.
    network = getattr(zoo, arguments.model)(arguments.weights)
    start = time.perf_counter()
    job = Classification(network, arguments.device)
    if not arguments.out:
        name = printable(arguments.weights or arguments.model)
        print(f"{name} on {arguments.device}: compiled in {time.perf_counter() - start:.2f} s")
    return jobs.run(arguments, job, files, _show)


def _show(row: Row) -> None:
    print(f"\n{printable(row.file)}: inference in {row.seconds * 1e3:.1f} ms")
    for likely in row.result["labels"]:
        print(f"{likely['probability']:8.1%}  {printable(likely['label'])}", flush=True)
