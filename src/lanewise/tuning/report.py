"""What a search has found, as lines and as a chart."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from lanewise.core.extras import needs_extra
from lanewise.tuning import selection
from lanewise.tuning.measurement import Measurement
from lanewise.tuning.selection import Result
from lanewise.tuning.sites import Site, Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Row(NamedTuple):
    name: str
    before: Measurement
    after: Measurement


@dataclass(frozen=True)
class Report:
    """What `lw.tune` returns. Print it for the best configurations of each shape."""

    before: Measurement
    after: Measurement
    """Of a whole run, from the final measurement."""
    stored: Mapping[str, str]
    """The records that have gone into the tuning file, by problem."""
    layers: Sequence[Row]
    results: Sequence[Result]
    trials: int
    refused: int
    """The trials that gave a wrong result, or that the device could not run."""
    is_finished: bool
    """Otherwise the budget ran out, and another search goes on from here."""

    @property
    def gain(self) -> float:
        return self.before.ms / self.after.ms

    @property
    def summary(self) -> str:
        times = f"{self.before.ms:.4g} ms before, {self.after.ms:.4g} ms after ({self.gain:.2f}x)"
        counts = f"{self.trials} trials, {self.refused} refused, {len(self.stored)} entries stored"
        return f"{times}; {counts}" + ("" if self.is_finished else "; out of time")

    def __str__(self) -> str:
        return "\n".join([*selection.report(self.results, selection.TOLERANCE), self.summary])


def layers_and_results(
    sites: Sequence[Site], stored: Mapping[str, str], repeats: int
) -> tuple[list[Row], list[Result]]:
    rows, results, seen = list[Row](), list[Result](), Counter[str]()
    for site in sites:
        seen[name := _kind_and_subject(site.problem)[1]] += 1
        if seen[name] > 1:
            name += f" ({seen[name]})"
        ms, best = 1e3 * site.seconds / len(site.nodes), site.best(repeats)
        ratio = best.ratio if site.changes(best).items() <= stored.items() else 1
        rows.append(Row(name, Measurement(ms), Measurement(ms * ratio)))
        quickest: dict[tuple[str, str], float] = {}
        for trial in sorted(site.trials, key=lambda x: x.ratio):
            if trial.ratio < math.inf:
                quickest.setdefault(_strategy_and_config(trial), trial.ratio)
        results += (Result(name, *way, Measurement(ms * x)) for way, x in quickest.items())
    return rows, results


def _kind_and_subject(problem: str) -> tuple[str, str]:
    kind, _, subject = problem.partition(" of ")
    return kind, subject


def _strategy_and_config(trial: Trial) -> tuple[str, str]:
    """A split among threads suits one shape only, so a configuration is timed with its best."""
    answers = [(_kind_and_subject(problem)[0], x) for problem, x in trial.answers.items()]
    by_kind = dict(answers)
    if "bands" in by_kind:  # Several layers, each with its own strategy and tile.
        return "block", f"bands of {by_kind['bands']}"
    if "packing" in by_kind:
        strategy = f"{by_kind['packing'].removeprefix('packed=')} packed"
        shown = "tile", "tiling"
    elif "algorithm" in by_kind:  # Direct convolution would have had a packing.
        strategy, shown = "winograd", ("algorithm", "tiling")
    else:
        strategy, shown = "no product", ("split", "groups")
    return strategy, "; ".join(x for kind, x in answers if kind in shown)


def bars(rows: Sequence[Row], width: int = 24) -> Iterator[str]:
    """A chart for the terminal. The dots are the time that tuning has saved."""
    yield "Time after tuning (#) and saved (.):"
    for name, before, after in rows:
        bar = "#" * round(width * min(after.ms / before.ms, 1))
        yield f"  {bar:.<{width}} {before.ms:9.4f} -> {after.ms:9.4f} ms  {name}"


def draw(rows: Sequence[Row], title: str, path: str | os.PathLike[str]) -> None:
    figure = new_figure()
    figure.set_size_inches(11, 1.5 + 0.3 * len(rows))
    axes = figure.subplots()
    for field, shift, color in ("before", -0.2, "0.7"), ("after", 0.2, "#2a6fbb"):
        places = [i + shift for i in range(len(rows))]
        axes.barh(places, [getattr(x, field).ms for x in rows], 0.4, color=color, label=field)
    axes.set_yticks(range(len(rows)), [x.name for x in rows], fontsize=7)
    axes.set(xscale="log", xlabel="Milliseconds", ylim=(len(rows), -1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title, parse_math=False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)


def new_figure() -> "Figure":
    with needs_extra("bench", "a chart"):
        from matplotlib.figure import Figure
    return Figure(layout="constrained")
