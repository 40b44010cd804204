"""The `--analyze` form of `lanewise tune`: GemmTuner's job, on ACL's own benchmark files."""

import argparse
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from lanewise.cli.terminal import complain, printable
from lanewise.core.errors import Error


def declare(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("ACL's benchmark files")
    group.add_argument(
        "--analyze",
        "-b",
        "--benchmark_results",
        type=Path,
        metavar="DIR",
        help="run nothing, and pick the best configurations from the files under DIR",
    )
    group.add_argument(
        "-D", "--debug", action="store_true", help="list all votes, and save all results"
    )
    group.add_argument("-f", "--force", action="store_true", help="replace outputs that exist")


def run(arguments: argparse.Namespace) -> int:
    from lanewise.tuning import selection
    from lanewise.tuning.gemm_tuner import reading, writing

    benchmarks = reading.read_folder(arguments.analyze)
    for path in benchmarks.failed:
        complain(f"skipped {path}: the run failed or has no measurements")
    files: dict[str, str] = {}
    for generation, results in benchmarks.results.items():
        print(f"Benchmark files of the {generation} generation: {len(results)}")
        _show(selection.report(results, arguments.tolerance))
        kept = selection.best_within(results, arguments.tolerance)
        if arguments.debug:
            _show_votes(selection.tally(kept))
        lay_out = writing.csv_files if generation == "old" else writing.json_files
        files |= lay_out(selection.ranked(results) if arguments.debug else kept)
    if arguments.out:
        if not arguments.force:
            _ask_before_replacing(arguments.out, files)
        writing.write(arguments.out, files)
        _show(f"Wrote {arguments.out / name}" for name in files)
    return 0


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def _show_votes(tally: Mapping[str, list[tuple[str, int]]]) -> None:
    for strategy, counts in tally.items():
        print(f"All votes for {strategy}:")
        _show(f"  {count:5}  {config}" for config, count in counts)


def _ask_before_replacing(folder: Path, names: Iterable[str]) -> None:
    taken = ", ".join(name for name in names if (folder / name).exists())
    if not taken:
        return
    problem = f"{folder} already has {taken}"
    if sys.stdin and sys.stdin.isatty():
        # On stderr, the question is seen even if the report goes to a file.
        print(f"{printable(problem)}. Replace? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise Error(f"{problem}, so nothing was written; use --force to replace what is there")
