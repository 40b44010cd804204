"""What `classify` and `run` share when they work through many files."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, redirect_stdout
from pathlib import Path

import lanewise as lw
from lanewise.batch import json_lines
from lanewise.batch.job import Job, Row, Rows
from lanewise.cli.terminal import complain

STANDARD_OUTPUT = Path("-")


def declare(parser: argparse.ArgumentParser, other_files: str = "") -> None:
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        help=f"a .jsonl file for a row of JSON for each file, or - to print those{other_files}",
    )
    parser.add_argument("-f", "--force", action="store_true", help="replace OUT if it exists")
    parser.add_argument(
        "--ray",
        metavar="ADDRESS",
        help="work on the Ray cluster at HOST:PORT or auto, whose nodes see the same files; "
        "--threads is then the CPUs of each worker",
    )


def writes_rows(out: Path | None) -> bool:
    return out is not None and (out == STANDARD_OUTPUT or out.suffix == ".jsonl")


def check(arguments: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail once a model has been loaded."""
    if arguments.out and not writes_rows(arguments.out):
        raise lw.Error(f"cannot write rows to {arguments.out}; expected - or a .jsonl file")
    if arguments.out not in (None, STANDARD_OUTPUT):
        check_destination(arguments.out, arguments.force)
    if arguments.ray is not None:
        if arguments.device != "cpu":
            raise lw.Error("--ray works on the cluster's CPUs, and takes no other --device")
        import lanewise.batch.cluster  # noqa: F401


def check_destination(path: Path, replaces: bool) -> None:
    if path.exists() and not replaces:
        raise lw.Error(f"{path} exists; replace it with --force")
    if not path.parent.is_dir():
        raise lw.Error(f"cannot write {path}: there is no folder {path.parent}")


def run(
    arguments: argparse.Namespace, job: Job, files: Sequence[str], show: Callable[[Row], None]
) -> int:
    """Write a row for each file, or else `show` it. Return the exit status."""
    if arguments.ray is None:
        from lanewise.batch import local

        rows = local.rows(job, files, lw.get_num_threads())
    else:
        from lanewise.batch import cluster

        rows = cluster.rows(job, files, arguments.threads, arguments.ray)
    if len(files) > 1 and sys.stderr.isatty():
        are_printed = arguments.out in (None, STANDARD_OUTPUT) and sys.stdout.isatty()
        rows = _with_progress(rows, len(files), are_printed)
    output = _writer(arguments.out, arguments.force) if arguments.out else nullcontext(show)
    status = 0
    with output as give, closing(rows):
        for row in rows:
            if row.error:
                complain(row.error)
                status = 1
            if arguments.out or not row.error:
                give(row)
    return status


def _with_progress(rows: Rows, count: int, are_printed: bool) -> Rows:
    from tqdm import tqdm

    with closing(rows), tqdm(total=count, unit="file", leave=False) as bar:
        for row in rows:
            if row.error or are_printed:
                bar.clear()
            yield row
            bar.update()


@contextmanager
def _writer(out: Path, replaces: bool) -> Iterator[Callable[[Row], None]]:
    """The file is opened for the first row, so a job that cannot start leaves an old one whole."""
    file = sys.stdout if out == STANDARD_OUTPUT else None
    # Ray prints its warnings, which must not land among the rows.
    with redirect_stdout(sys.stderr), ExitStack() as opened:

        def write(row: Row) -> None:
            nonlocal file
            file = file or opened.enter_context(out.open("w" if replaces else "x"))
            file.write(json_lines.line(row))
            file.flush()  # A job that is killed keeps its rows.

        yield write
