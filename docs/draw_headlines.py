"""Draws headlines.svg from the README's table of speeds: `python docs/draw_headlines.py`."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

README = Path(__file__).parents[1] / "README.md"
CHART = Path(__file__).with_name("headlines.svg")
COLOURS = "#0072b2", "#009e73", "#d55e00", "#cc79a7"  # Okabe and Ito's, for the colour-blind.
# Text stays text, which keeps the file small, and the same figures give the same bytes.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}


def headlines():
    """The machine, the work, the peer and the figure of each row."""
    row = r"^\| (.+) \| (.+) \| (.+) \| ([\d.]+) \|$"
    return re.findall(row, README.read_text("utf-8"), re.MULTILINE)


def draw(rows):
    figure = Figure(figsize=(8.5, 0.9 + 0.22 * len(rows)), layout="constrained")
    axes = figure.subplots()
    machines = dict.fromkeys(machine for machine, *_ in rows)
    for machine, colour in zip(machines, COLOURS):
        own = {i: row for i, row in enumerate(rows) if row[0] == machine}
        bars = axes.barh([*own], [float(x[3]) for x in own.values()], color=colour, label=machine)
        axes.bar_label(bars, [f"{speed}x {peer}" for *_, peer, speed in own.values()], padding=4)
    axes.axvline(1, color="white", linewidth=1)
    axes.set_yticks(range(len(rows)), [work for _, work, *_ in rows])
    axes.set_xticks([1], ["the peer"])
    axes.set(xlim=(0, 1.6 * max(float(row[3]) for row in rows)), ylim=(len(rows) - 0.4, -0.6))
    axes.set_title("How many times as fast Lanewise is", loc="left", fontweight="bold")
    axes.tick_params(axis="y", length=0)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(machines), frameon=False)
    return figure


if __name__ == "__main__":
    with matplotlib.rc_context(STYLE):
        draw(headlines()).savefig(CHART, metadata={"Date": None, "Creator": None})
