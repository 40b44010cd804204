"""Runs suites, prints their rows as they come, and writes their JSON and charts."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import lanewise as lw
from lanewise.backends import backend_for
from lanewise.bench import report, suites
from lanewise.bench.case import Case, Figure, Settings
from lanewise.bench.crew import Crew, Entry
from lanewise.bench.limits import Limits
from lanewise.bench.machine import device_name, others_seconds
from lanewise.bench.peers.libraries import NAMES
from lanewise.bench.race import Row
from lanewise.bench.report import Results
from lanewise.core.extras import install_command

Chosen = dict[Entry, Case | Figure]


def run(names: Sequence[str], pattern: re.Pattern[str], settings: Settings, folder: Path) -> bool:
    """Run the cases whose "operator label" has `pattern` in it. Return whether all were right."""
    chosen, passed, rows = _chosen(names, pattern, settings), True, list[Row]()
    folder.mkdir(parents=True, exist_ok=True)
    with Crew(settings) as crew:
        limits, machine = Limits(settings), device_name(settings.device)
        if settings.device == "cpu":
            machine += f", {backend_for('cpu').target.name}, threads: {settings.threads}"
        for name in dict.fromkeys(entry.suite for entry in chosen):
            print(f"{name} on {machine}")
            results = _measure({k: x for k, x in chosen.items() if k.suite == name}, crew, limits)
            if settings.on_gpu or settings.jobs > 1:  # The others may be our own, or not matter.
                results.other_load = 0
            for line in report.summary_lines(results):
                print(line)
            versions, notes = crew.libraries()
            for library, note in notes.items():
                print(f"{NAMES[library]}: {note}")
            stem = name if settings.device == "cpu" else f"{name}-{settings.device}"
            content: dict[str, Any] = {"suite": name, "machine": machine, "filter": pattern.pattern}
            content |= _conditions(settings, limits) | {"versions": versions, "notes": notes}
            content |= report.as_json(results)
            (folder / f"{stem}.json").write_text(json.dumps(content, indent=1) + "\n")
            print(f"Wrote {folder / stem}.json")
            _chart(results, f"Lanewise, {name}: {machine}", folder / f"{stem}.png")
            print()
            passed &= not results.errors
            rows += results.rows
    if len({entry.suite for entry in chosen}) > 1 and (mean := report.mean_speedup(rows)):
        print(f"Over all these suites: {mean:.2f}x the fastest peer")
    return passed


def check(names: Sequence[str], pattern: re.Pattern[str], settings: Settings) -> bool:
    """Do what `run` does before it has the device alone, which fills the compilers' caches."""
    chosen = _chosen(names, pattern, settings)
    cases, wrong = [entry for entry, case in chosen.items() if isinstance(case, Case)], 0
    with Crew(settings) as crew:
        for entry, problem in crew.check(cases):
            if problem:
                print(f"{_title(chosen[entry])}: {problem}", flush=True)
                wrong += 1
    print(f"{len(cases) - wrong} of {len(cases)} rows passed")
    return not wrong


def _chosen(names: Sequence[str], pattern: re.Pattern[str], settings: Settings) -> Chosen:
    chosen = {
        Entry(name, place): case
        for name in names or suites.names()
        for place, case in enumerate(suites.load(name, settings))
        if pattern.search(_title(case))
    }
    if not chosen:
        raise lw.Error(f"no case's operator and label match {pattern.pattern!r}")
    return chosen


def _measure(chosen: Chosen, crew: Crew, limits: Limits) -> Results:
    results, start, others = Results(), time.perf_counter(), others_seconds()
    for entry, outcome in crew.measure(list(chosen)):
        case = chosen[entry]
        if isinstance(outcome, str):
            results.errors.append(line := f"{_title(case)}: {outcome}")
        elif isinstance(case, Figure):
            results.figures.append((case, outcome))
            line = report.figure_line(case, outcome)
        else:
            results.rows.append(replace(outcome, limit=limits.of(case)))
            line = report.row_line(results.rows[-1])
        print(line, flush=True)
    results.other_load = max(others_seconds() - others, 0) / (time.perf_counter() - start)
    return results


def _title(case: Case | Figure) -> str:
    return f"{case.operator} {case.label}"


def _conditions(settings: Settings, limits: Limits) -> dict[str, Any]:
    return {
        **settings._asdict(),
        "photo": settings.photo.name,
        "models": settings.models and settings.models.name,
        "limits": [
            {"kind": kind, "working_set": size, "per_second": rate}
            for (kind, size), rate in sorted(limits.rates.items())
        ],
    }


def _chart(results: Results, title: str, path: Path) -> None:
    if not results.rows:
        return
    try:
        from lanewise.bench.chart import draw
    except ImportError as error:
        print(f"No chart ({error}); run: {install_command('bench')}")
        return
    draw(results.rows, title, path)
    print(f"Wrote {path}")
