"""Runs suites, prints their rows as they come, and writes their JSON and charts."""

import importlib.metadata
import json
import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.bench import report, suites
from lanewise.bench.case import Case, Figure, Settings
from lanewise.bench.libraries import NAMES, Libraries
from lanewise.bench.limits import Limits
from lanewise.bench.machine import device_name, others_seconds
from lanewise.bench.race import race
from lanewise.bench.report import Results


def run(names: Sequence[str], pattern: re.Pattern[str], settings: Settings, folder: Path) -> bool:
    """Run the cases whose "operator label" has `pattern` in it. Return whether all were right."""
    lw.set_num_threads(settings.threads)
    chosen = {
        name: cases
        for name in names or suites.names()
        if (cases := [x for x in suites.load(name, settings) if pattern.search(_title(x))])
    }
    if not chosen:
        raise lw.Error(f"no case's operator and label match {pattern.pattern!r}")
    libraries, limits = Libraries(settings), Limits(settings)
    folder.mkdir(parents=True, exist_ok=True)
    machine = device_name(settings.device)
    if settings.device == "cpu":
        machine += f", {backend_for('cpu').target.name}, threads: {settings.threads}"
    passed = True
    for name, cases in chosen.items():
        print(f"{name} on {machine}")
        results = measure(cases, settings, libraries, limits)
        for line in report.summary_lines(results):
            print(line)
        for library, note in libraries.notes.items():
            print(f"{NAMES[library]}: {note}")
        stem = name if settings.device == "cpu" else f"{name}-{settings.device}"
        conditions = {"suite": name, "machine": machine, "filter": pattern.pattern}
        content = conditions | _conditions(settings, libraries, limits) | report.as_json(results)
        (folder / f"{stem}.json").write_text(json.dumps(content, indent=1) + "\n")
        print(f"Wrote {folder / stem}.json")
        _chart(results, f"Lanewise, {name}: {machine}", folder / f"{stem}.png")
        print()
        passed &= not results.errors
    return passed


def measure(
    cases: Iterable[Case | Figure],
    settings: Settings,
    libraries: Libraries,
    limits: Limits,
) -> Results:
    results, start, others = Results(), time.perf_counter(), others_seconds()
    for case in cases:
        try:
            if isinstance(case, Figure):
                results.figures.append((case, case.measure()))
                line = report.figure_line(*results.figures[-1])
            else:
                results.rows.append(race(case, settings, libraries, limits))
                line = report.row_line(results.rows[-1])
        except lw.Error as error:
            results.errors.append(line := f"{_title(case)}: {error}")
        print(line, flush=True)
    results.other_load = max(others_seconds() - others, 0) / (time.perf_counter() - start)
    return results


def _title(case: Case | Figure) -> str:
    return f"{case.operator} {case.label}"


def _conditions(settings: Settings, libraries: Libraries, limits: Limits) -> dict[str, Any]:
    return {
        **settings._asdict(),
        "photo": settings.photo.name,
        "models": settings.models and settings.models.name,
        "versions": {name: _version(name, x) for name, x in libraries.modules.items()},
        "notes": libraries.notes,
        "limits": [
            {"kind": kind, "working_set": size, "per_second": rate}
            for (kind, size), rate in sorted(limits.rates.items())
        ],
    }


def _version(name: str, module: Any) -> str:
    return str(getattr(module, "__version__", None) or importlib.metadata.version(name))


def _chart(results: Results, title: str, path: Path) -> None:
    if not results.rows:
        return
    try:
        from lanewise.bench.chart import draw
    except ImportError as error:
        print(f"No chart ({error}); in Lanewise's folder, run: pip install '.[bench]'")
        return
    draw(results.rows, title, path)
    print(f"Wrote {path}")
