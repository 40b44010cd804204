"""Time Lanewise against the other libraries that are installed."""

import argparse
import re
from pathlib import Path

import lanewise as lw
from lanewise.bench import suites
from lanewise.bench.case import INTERFACES, Settings
from lanewise.cli.options import add_device_and_threads, positive


def declare(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(suites.names())
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{names} (default: all)")
    parser.add_argument(
        "--filter",
        type=_pattern,
        default="",
        metavar="REGEX",
        help="run the rows that match, as in '^sum f32'",
    )
    add_device_and_threads(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default="bench-results",
        metavar="DIR",
        help="the folder for JSON and charts (default: %(default)s)",
    )
    parser.add_argument(
        "--photo",
        type=Path,
        default=Settings(1).photo,
        help="what the vision, pipelines and models suites work on (default: a cat)",
    )
    parser.add_argument(
        "--models",
        type=Path,
        metavar="FOLDER",
        help="the files of the models suite, which benchmarks/export_models.py writes",
    )
    parser.add_argument(
        "--seed", type=positive, default=0, metavar="N", help="draw shapes that nobody tuned for"
    )
    parser.add_argument(
        "--interface",
        choices=INTERFACES,
        help="how operators are called (default: eager, or configured where there are weights)",
    )
    parser.add_argument("--quick", action="store_true", help="take fewer and shorter turns")
    parser.add_argument(
        "--jobs",
        type=positive,
        default=1,
        metavar="N",
        help="compile and check rows in N processes; they are still timed one at a time",
    )
    parser.add_argument(
        "--check", action="store_true", help="only compile and check, which fills the caches"
    )
    parser.add_argument(
        "--torch-compile",
        action="store_true",
        help="show torch.compile beside the pipelines and a fixed sample of other rows",
    )


def run(arguments: argparse.Namespace) -> int:
    from lanewise.bench import harness

    if "models" in arguments.suites and arguments.models is None:
        raise lw.Error("the models suite needs --models FOLDER; see benchmarks/export_models.py")
    threads = arguments.threads or lw.get_num_threads()
    settings = Settings(threads, *(getattr(arguments, name) for name in Settings._fields[1:]))
    if arguments.check:
        return 0 if harness.check(arguments.suites, arguments.filter, settings) else 1
    return 0 if harness.run(arguments.suites, arguments.filter, settings, arguments.out) else 1


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from error
