"""A suite's results: their means, as text and as JSON."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from lanewise.bench.case import Figure
from lanewise.bench.peers.libraries import NAMES
from lanewise.bench.peers.torch_compile import ROUTE
from lanewise.bench.race import Row, Time

AT_LIMIT = 0.85
_WORST_ROWS = 10
# A pool that waits for all its threads, as OpenMP's does, slows manyfold when it shares a core.
_QUIET_LOAD = 0.1


@dataclass
class Results:
    rows: list[Row] = field(default_factory=list)
    figures: list[tuple[Figure, float]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    other_load: float = 0
    """How many processors other processes kept busy meanwhile."""


def by_operator(rows: Iterable[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.operator].append(row)
    return groups


def mean_speedup(rows: Iterable[Row]) -> float | None:
    """The geometric mean, in which each operator weighs the same however many rows it has."""
    groups = by_operator(row for row in rows if row.speedup).values()
    means = [statistics.geometric_mean(r.speedup for r in group if r.speedup) for group in groups]
    return statistics.geometric_mean(means) if means else None


def is_at_limit(row: Row) -> bool:
    return (row.share or 0) >= AT_LIMIT


def summary(rows: list[Row]) -> dict[str, Any]:
    raced = [row for row in rows if row.peers]
    return {
        "rows": len(rows),
        "rows_at_limit": sum(map(is_at_limit, rows)),
        "plain_mean": mean_speedup(raced),
        "against_operators": mean_speedup(row for row in raced if not row.needs_chain),
        "against_chains": mean_speedup(row for row in raced if row.needs_chain),
        "under_limit": mean_speedup(row for row in raced if not is_at_limit(row)),
        "worst": min((row.speedup for row in raced if row.speedup), default=None),
    }


def _against_compiled(rows: list[Row]) -> dict[str, Any]:
    """Our mean speed over eager PyTorch and over `torch.compile`, on the rows that have both."""
    sample = [row for row in rows if row.peers and row.aside and ROUTE in row.aside[0].route]
    compiled = mean_speedup(replace(row, peers=row.aside) for row in sample)
    return {"rows": len(sample), "eager": mean_speedup(sample), "compiled": compiled}


def as_json(results: Results) -> dict[str, Any]:
    def described(row: Row) -> dict[str, Any]:
        return {
            **vars(row),
            "peers": [peer._asdict() for peer in row.peers],
            "inexact": [peer._asdict() for peer in row.inexact],
            "aside": [peer._asdict() for peer in row.aside],
            "limit": row.limit and row.limit._asdict(),
            "speedup": row.speedup,
            "share_of_limit": row.share,
        }

    return {
        "summary": summary(results.rows),
        "operators": {name: summary(rows) for name, rows in by_operator(results.rows).items()},
        "against_torch_compile": _against_compiled(results.rows),
        "rows": list(map(described, results.rows)),
        "figures": [
            {"operator": figure.operator, "label": figure.label, "value": x, "unit": figure.unit}
            for figure, x in results.figures
        ],
        "errors": results.errors,
        "other_load": results.other_load,
    }


def row_line(row: Row) -> str:
    share = f"{row.share:5.0%} of {row.limit.kind:4}" if row.limit else " " * 13
    line = f"{row.operator:18} {row.label:34} {_duration(row.seconds)} {share}"
    line += f" {_ratio(row.speedup)} {_route(row.peers[0])}" if row.peers else "  no peer"
    for kind, others in ("inexact", row.inexact), ("aside", row.aside):
        line += f"; {kind}: {_route(others[0]).lstrip()}" if others else ""
    return line


def _route(peer: Time) -> str:
    return f"{_duration(peer.seconds)} {NAMES[peer.library]} {peer.route}{' (chain)' * peer.chain}"


def figure_line(figure: Figure, value: float) -> str:
    return f"{figure.operator:18} {figure.label:34} {value:8.3g} {figure.unit}"


def summary_lines(results: Results) -> Iterator[str]:
    rows = results.rows
    if dropped := [(row, *item) for row in rows for item in row.dropped.items()]:
        yield "\nRoutes dropped:"
        yield from (f"{row.operator} {row.label}: {route} {why}" for row, route, why in dropped)
    if alone := by_operator(row for row in rows if not row.peers):
        counts = (f"{name} {len(group)}" for name, group in alone.items())
        yield f"\nRows without a peer, which are in no mean: {', '.join(counts)}"
    if len(raced := [row for row in rows if row.peers]) > _WORST_ROWS:
        yield "\nWorst rows:"
        yield from map(row_line, sorted(raced, key=lambda row: row.speedup or 0)[:_WORST_ROWS])
    if rows:
        yield "\nSpeed over the fastest peer: geometric means, with operators weighed equally"
        titles = "plain mean", "peer has it", "peer chains", "under limit", "worst row"
        yield " " * 18 + "".join(f"{x:>13}" for x in titles) + f"  at {AT_LIMIT:.0%} of the limit"
        for name, group in {**by_operator(rows), "all": rows}.items():
            count, at_limit, *means = summary(group).values()
            ratios = "".join(f"{_ratio(mean):>13}" for mean in means)
            yield f"{name:18}{ratios}  {at_limit} of {count} rows"
    if raced:
        ours = [row.first_call for row in raced]
        theirs = statistics.median(row.peers[0].first_call for row in raced)
        times = (_duration(x).strip() for x in (statistics.median(ours), max(ours), theirs))
        yield "\nFirst calls: median {}, longest {}; the peers' median {}".format(*times)
    count, eager, compiled = _against_compiled(rows).values()
    if count:
        yield f"\nOn {count} rows: {eager:.2f}x the fastest peer, and {compiled:.2f}x {ROUTE}"
    if results.other_load > _QUIET_LOAD:
        yield f"Other processes kept {results.other_load:.1f} processors busy: ratios may be off."
    if results.errors:
        yield "\nErrors:"
        yield from results.errors


def _ratio(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:6.2f}x"


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:7.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:7.2f} ms"
