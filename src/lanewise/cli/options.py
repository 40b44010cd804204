"""Options that several commands take."""

import argparse

from lanewise.backends import DEVICES
from lanewise.backends.cpu.threads import MOST_THREADS
from lanewise.core.dtypes import PRECISIONS


def add_device_and_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="cpu", help="default: %(default)s")
    parser.add_argument(
        "--threads",
        type=_threads,
        default=0,
        metavar="N",
        help="CPU threads (default: one a processor)",
    )


def add_precision(parser: argparse.ArgumentParser) -> None:
    explanation = "what the sides of float32 products may be rounded to (default: %(default)s)"
    parser.add_argument("--precision", choices=PRECISIONS, default="f32", help=explanation)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"is {text!r}; expected a whole number above 0")
    return int(text)


def _threads(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MOST_THREADS:
        raise argparse.ArgumentTypeError(f"is {text!r}; expected 1 to {MOST_THREADS}")
    return int(text)
