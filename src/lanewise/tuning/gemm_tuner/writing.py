"""Lays out results as GemmTuner's output files, and puts those in place."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from lanewise.core.errors import Error
from lanewise.core.files import replace_files
from lanewise.tuning.selection import Ranking, Result, fastest_by_shape


def csv_files(kept: Ranking) -> dict[str, str]:
    """The old generation's files by name: a table for each strategy."""
    files = {}
    for strategy, shapes in _by_strategy(kept).items():
        text = io.StringIO()
        table = csv.writer(text)
        table.writerow(["M", "N", "K", "B", "Strategy", "GEMMConfig", "opencl_timer_ms"])
        table.writerows(_row(result) for results in shapes.values() for result in results)
        files[strategy] = text.getvalue()
    return files


def json_files(kept: Ranking) -> dict[str, str]:
    """The new generation's files by name: each shape's strategy, and each strategy's results."""
    choices = {shape: result.strategy for shape, result in fastest_by_shape(kept).items()}
    files = {"gemm_type_selection.json": json.dumps(choices)}
    for strategy, shapes in _by_strategy(kept).items():
        entries = {shape: [_entry(x) for x in results] for shape, results in shapes.items()}
        files[f"gemm_config_{strategy.lower()}.json"] = json.dumps(entries)
    return files


def write(folder: Path, files: Mapping[str, str]) -> None:
    """Put the files in `folder`, replacing any of those names, once all have been written."""
    if taken := [folder / name for name in files if (folder / name).is_dir()]:
        raise Error(f"cannot write {taken[0]}: it is a folder")
    try:
        replace_files(folder, {name: text.encode() for name, text in files.items()})
    except OSError as error:
        raise Error(f"cannot write to {folder}: {error.strerror or error}") from error


def _by_strategy(kept: Ranking) -> dict[str, dict[str, list[Result]]]:
    strategies: dict[str, dict[str, list[Result]]] = defaultdict(dict)
    for (shape, strategy), results in kept.items():
        strategies[strategy][shape] = results
    return strategies


def _row(result: Result) -> list[object]:
    config = result.config.replace(",", "-")
    return [*result.shape.split(","), result.strategy, config, result.time.ms]


def _entry(result: Result) -> dict[str, str]:
    # GemmTuner gives a kernel that did not run as "0", not "0.0".
    return {
        "GEMMConfig": result.config,
        "OpenCL_Timer_ms_reshape": str(result.packing_ms or 0),
        "OpenCL_Timer_ms_kernel": str(result.kernel_ms or 0),
    }
