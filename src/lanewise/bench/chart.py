"""Draws a suite's rows: the speed over the fastest peer, and the share of the machine's limit."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from lanewise.bench.race import Row
from lanewise.bench.report import AT_LIMIT, by_operator, mean_speedup

_KINDS = {
    False: ("the peer has the operator", "#2a6fbb", "o"),
    True: ("the peer needs a chain", "#e08a1e", "D"),
}


def draw(rows: list[Row], title: str, path: Path) -> None:
    groups = by_operator(rows)
    figure = Figure(figsize=(11, 2 + 0.4 * len(groups)), layout="constrained")
    speed, share = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    # An operator's rows fan out over its band, so that equal values do not hide each other.
    placed = [
        (row, band + 0.6 * ((i + 0.5) / len(group) - 0.5))
        for band, group in enumerate(groups.values())
        for i, row in enumerate(group)
    ]
    for chain, (name, color, marker) in _KINDS.items():
        chosen = [(row, y) for row, y in placed if row.needs_chain == chain]
        for axes, points in (
            (speed, [(row.speedup, y) for row, y in chosen if row.speedup]),
            (share, [(row.share, y) for row, y in chosen if row.share]),
        ):
            if points:
                label = name if axes is speed else None
                axes.scatter(*zip(*points), s=16, c=color, marker=marker, alpha=0.8, label=label)
    means = [(x, band) for band, group in enumerate(groups.values()) if (x := mean_speedup(group))]
    if means:
        speed.scatter(*zip(*means), s=300, c="black", marker="|", label="geometric mean")
        figure.legend(loc="outside lower center", ncols=3, frameon=False)

    speed.axvline(1, color="gray", linewidth=1)
    speed.set_xscale("log", base=2)
    speed.set_xlim(min(speed.get_xlim()[0], 0.5), max(speed.get_xlim()[1], 2))
    speed.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}x"))
    speed.xaxis.set_minor_formatter(NullFormatter())
    speed.set_xlabel("Speed over the fastest peer")
    speed.set_yticks(range(len(groups)), list(groups))
    speed.set_ylim(len(groups) - 0.5, -0.5)
    share.axvline(AT_LIMIT, color="gray", linewidth=1, linestyle="--")
    share.set_xlim(0, max(share.get_xlim()[1], 1))
    share.xaxis.set_major_formatter(PercentFormatter(1))
    share.set_xlabel(f"Share of the machine's limit (dashed: {AT_LIMIT:.0%})")
    for axes in speed, share:
        axes.spines[["top", "right"]].set_visible(False)
        for band in range(0, len(groups), 2):
            axes.axhspan(band - 0.5, band + 0.5, color="0.95", zorder=0)
    figure.suptitle(title)
    figure.savefig(path, dpi=130)
