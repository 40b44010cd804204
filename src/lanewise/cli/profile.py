"""Show the time, the speed and the share of the machine's limit for each kernel of a model."""

import argparse
import json
from pathlib import Path

import lanewise as lw
from lanewise.cli import inputs
from lanewise.cli.options import add_device_and_threads
from lanewise.cli.terminal import printable

_SECONDS = 1.0


def declare(parser: argparse.ArgumentParser) -> None:
    inputs.declare(parser, "an input that is not given gets random values")
    inputs.declare_free_sizes(parser)
    parser.add_argument("--launches", action="store_true", help="list each layer's launches too")
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        metavar="DIR",
        help="write MODEL.trace.json, for ui.perfetto.dev, and MODEL.dot, for Graphviz, there",
    )
    add_device_and_threads(parser)


def run(arguments: argparse.Namespace) -> int:
    from lanewise import formats
    from lanewise.bench import profile_report
    from lanewise.bench.case import Settings
    from lanewise.bench.limits import Limits
    from lanewise.bench.profile import profile

    path, folder = arguments.model, arguments.out
    lw.set_num_threads(arguments.threads)
    settings = Settings(lw.get_num_threads(), arguments.device, quick=True)
    limits, network = Limits(settings), formats.read(path)
    given = inputs.read_or_sample(arguments, network.inputs)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)

    found = profile(network, path.name, given, limits, _SECONDS)
    where = f"cpu, threads: {settings.threads}" if settings.device == "cpu" else settings.device
    print(f"{printable(path.name)} on {where}; medians of {found.runs} runs")
    for kind, unit in ("fma", "GFLOP/s"), ("dot", "GOP/s"):
        if (kind, 0) in limits.rates:
            print(f"The peak of {kind} is {limits.rate(kind) * 1e-9:.0f} {unit}.")
    print("Operations are counted as if done directly, so Winograd can pass the peak.\n")
    for line in profile_report.table(found, arguments.launches):
        print(line)
    if folder:
        for suffix, text in [
            ("trace.json", json.dumps(profile_report.trace(found, path.name))),
            ("dot", profile_report.dot(found, path.name)),
        ]:
            (file := folder / f"{path.stem}.{suffix}").write_text(text, "utf-8")
            print(f"Wrote {printable(str(file))}")
    return 0
