"""Search for quicker schedules and remember them, or analyze ACL's GEMM benchmark files."""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import lanewise as lw
from lanewise.cli import analyze, inputs
from lanewise.cli.options import add_device_and_threads, add_precision
from lanewise.cli.terminal import printable
from lanewise.tuning import selection
from lanewise.tuning.modes import MODES

if TYPE_CHECKING:
    from lanewise.tuning.report import Report

_TYPES = {"f32": "float32", "f16": "float16", "qasymm8": "uint8", "int8": "int8"}


def declare(parser: argparse.ArgumentParser) -> None:
    inputs.declare(parser, "an input that is not given gets random values", is_optional=True)
    inputs.declare_free_sizes(parser)
    parser.add_argument(
        "--mode",
        "--tuner-mode",
        choices=MODES,
        default="normal",
        help="how many candidates to try (default: %(default)s)",
    )
    parser.add_argument(
        "--budget", type=_amount, metavar="SECONDS", help="stop by then; the next search goes on"
    )
    parser.add_argument(
        "-t",
        "--tolerance",
        type=_amount,
        default=selection.TOLERANCE,
        metavar="MS",
        help="times closer than this count as equal in the report (default: %(default)s)",
    )
    parser.add_argument(
        "-o",
        "--out",
        "--output_dir",
        type=Path,
        metavar="DIR",
        help="write the report and a chart there; or with --analyze, GemmTuner's files",
    )
    add_device_and_threads(parser)
    add_precision(parser)
    gemm = parser.add_argument_group("matrix products")
    gemm.add_argument("--gemm", type=Path, metavar="SHAPES.csv", help="rows of M,N,K,B to tune")
    gemm.add_argument("--type", choices=_TYPES, help="of both sides (default: f32)")
    gemm.add_argument("--constant", action="store_true", help="the right side is a layer's weights")
    analyze.declare(parser)


def run(arguments: argparse.Namespace) -> int:
    if [arguments.model, arguments.gemm, arguments.analyze].count(None) != 2:
        raise lw.Error("tune needs just one of MODEL, --gemm SHAPES.csv and --analyze DIR")
    if not arguments.gemm and (arguments.type or arguments.constant):
        raise lw.Error("--type and --constant go with --gemm")
    if not arguments.analyze and (arguments.debug or arguments.force):
        raise lw.Error("--debug and --force go with --analyze")
    if arguments.analyze:
        return analyze.run(arguments)

    from lanewise.schedules import tuning_file
    from lanewise.tuning import report

    lw.set_num_threads(arguments.threads)
    source, folder = arguments.model or arguments.gemm, arguments.out
    if folder:  # These should fail before the search, not after it.
        report.new_figure()
        folder.mkdir(parents=True, exist_ok=True)
    named = list(_tune_model(arguments) if arguments.model else _tune_products(arguments))
    rows = [report.Row(name, x.before, x.after) for name, x in named]
    if arguments.model:
        rows = [*named[0][1].layers, *rows]
    lines = [
        *selection.report((x for _, found in named for x in found.results), arguments.tolerance),
        *report.bars(rows),
        *(f"{name}: {found.summary}" for name, found in named),
        f"The tuning file is {tuning_file.location()}",
    ]
    text = "".join(f"{printable(line)}\n" for line in lines)
    print(text, end="")
    if folder:
        (folder / f"{source.stem}.tuning.txt").write_text(text, "utf-8")
        rows = [x._replace(name=printable(x.name)) for x in rows]
        report.draw(rows, printable(source.name), folder / f"{source.stem}.tuning.png")
    return 0


def _tune_model(arguments: argparse.Namespace) -> Iterator[tuple[str, Report]]:
    start = time.monotonic()
    model = lw.load(arguments.model, arguments.device, precision=arguments.precision)
    given = inputs.read_or_sample(arguments, model.inputs)
    budget = _share(arguments.budget, start, 1)
    yield arguments.model.name, lw.tune(model, given, mode=arguments.mode, budget=budget)


def _tune_products(arguments: argparse.Namespace) -> Iterator[tuple[str, Report]]:
    from tqdm import tqdm

    from lanewise.formats.samples import sample
    from lanewise.tuning.shapes import read_shapes
    from lanewise.tuning.tuner import search_and_store

    shapes, start = list(dict.fromkeys(read_shapes(arguments.gemm))), time.monotonic()
    options = {"device": arguments.device, "precision": arguments.precision}
    searches = []
    for done, (m, n, k, batch) in enumerate(tqdm(shapes, "Shapes", disable=None, leave=False)):
        lead, dtype = (batch,) * (batch > 1), _TYPES[arguments.type or "f32"]
        left, right = (lw.TensorInfo((*lead, *shape), dtype) for shape in [(m, k), (k, n)])
        kernel = lw.matmul.configure(
            left, sample(right) if arguments.constant else right, **options
        )
        budget = _share(arguments.budget, start, len(shapes) - done)
        searches.append(search_and_store(kernel, None, arguments.mode, budget or math.inf, None))
        yield f"{m},{n},{k},{batch}", searches[-1][0]
    if all(report.is_finished for report, _ in searches):  # Until then, none is searched again.
        for _, progress in searches:
            progress.discard()


def _share(budget: float | None, start: float, parts: int) -> float | None:
    """An equal part of what is left of the budget."""
    return None if budget is None else max(start + budget - time.monotonic(), 1e-3) / parts


def _amount(text: str) -> float:
    try:
        if 0 <= (number := float(text)) < math.inf:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"is {text!r}; expected a number, 0 or more")
