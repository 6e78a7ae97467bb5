"""Draws every speed ratio in the tables of docs/benchmarks.md beside its target."""

import argparse
import re
import textwrap
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

DOCS = Path(__file__).parent.parent / "docs"
MET, MISSED, FAINT = "#1f6fb2", "#d1491f", "#777777"
# A ratio, but not one such as "1.8× the image", which is of memory.
RATIO = re.compile(r"(?:worst )?(\d[\d.,]*)×(?! (?:the|its|of)\b)")
# A row that leans on an earlier one for its subject, which the chart may not show.
SEQUEL = re.compile(r"the same\b|time for th(at|ose)\b")


class Race(NamedTuple):
    workload: str
    peer: str
    ratio: float
    median: float | None
    """For a row that gives the worst of many cases."""
    target: float
    missed: bool


def number(text):
    return float(text.replace(",", ""))


def sections(page):
    """Return the races under each heading that has any."""
    found, heading, subject = {}, "", ""
    for line in page.replace("`", "").splitlines():
        if line.startswith("#"):
            heading = line.lstrip("# ")
        cells = [cell.strip() for cell in line.strip("|").split(" | ")]
        if not line.startswith("|") or len(cells) != 5:
            continue
        workload, _, peer, result, target = cells
        workload = subject = subject if SEQUEL.match(workload) else workload
        ratio, goal = RATIO.match(result), RATIO.match(target)
        if ratio and goal and "memory" not in workload:
            median = re.search(r"median (\d[\d.,]*)×", result)
            peer = re.sub(r"(, )?[\d.e+]+ [mµ]?s\b.*", "", peer)
            workload = workload.partition("; the worst is")[0]
            race = workload, peer, number(ratio[1]), median and number(median[1]), number(goal[1])
            found.setdefault(heading, []).append(Race(*race, "missed" in target))
    return found


def draw_race(axes, row, race):
    colour, at = MISSED if race.missed else MET, axes.get_yaxis_transform()
    axes.plot([race.target, race.ratio], [row, row], color=colour, linewidth=1, alpha=0.5)
    axes.plot(race.target, row, "|", color="black", markersize=8)
    if race.median:
        axes.plot(race.median, row, "o", color=colour, markerfacecolor="white", markersize=4.5)
    axes.plot(race.ratio, row, "o", color=colour, markersize=4.5)
    label = textwrap.shorten(race.workload, 72, placeholder="…")
    axes.text(-0.01, row, label, transform=at, ha="right", va="center")
    axes.text(1.085, row, f"{race.ratio:g}×", transform=at, ha="right", va="center", color=colour)
    peer = textwrap.shorten(race.peer, 30, placeholder="…")
    axes.text(1.1, row, peer, transform=at, va="center", color=FAINT)


def draw(found):
    rows = sum(len(races) + 1.6 for races in found.values())
    height = 1.1 + 0.165 * rows
    figure = Figure(figsize=(11, height))
    axes = figure.add_axes((0.42, 0.45 / height, 0.37, 1 - 1.1 / height), xscale="log")
    row = 0
    for heading, races in found.items():
        title = textwrap.shorten(heading, 66, placeholder="…")
        at = axes.get_yaxis_transform()
        axes.text(-0.01, row + 1.1, title, transform=at, ha="right", va="center", weight="bold")
        for index, race in enumerate(races):
            draw_race(axes, row + 2.1 + index, race)
        row += len(races) + 1.6
    ratios = [
        n for races in found.values() for r in races for n in (r.ratio, r.median, r.target) if n
    ]
    low, high = min(*ratios, 0.6) / 1.25, max(ratios) * 1.25
    ticks = [tick for tick in (0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000) if low <= tick <= high]
    axes.axvspan(low, 1, color=MISSED, alpha=0.08, linewidth=0)
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.set(xlim=(low, high), ylim=(row + 0.4, 0.5), yticks=[])
    axes.set_xlabel("the peer's time ÷ ours; in the shade we are slower")
    axes.tick_params(labeltop=True, which="both", length=0)
    axes.grid(axis="x", color="#dddddd", linewidth=0.6)
    axes.spines[:].set_visible(False)
    keys = {
        "meets its target": {"marker": "o", "color": MET},
        "misses it, in speed or accuracy": {"marker": "o", "color": MISSED},
        "target": {"marker": "|", "color": "black", "markersize": 8},
        "median, where the dot is the worst of many cases": {
            "marker": "o",
            "color": MET,
            "markerfacecolor": "white",
        },
    }
    handles = [Line2D([], [], linestyle="", label=label, **style) for label, style in keys.items()]
    figure.legend(handles=handles, loc="upper center", ncols=4, frameon=False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page", type=Path, default=DOCS / "benchmarks.md")
    parser.add_argument("-o", "--output", type=Path, default=DOCS / "images" / "speed.svg")
    arguments = parser.parse_args()
    found = sections(arguments.page.read_text("utf-8"))
    if not found:
        parser.error(f"{arguments.page} has no speed ratios")
    # Text stays text, and the same tables give the same file.
    style = {"font.size": 8, "text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": ""}
    with mpl.rc_context(style):
        draw(found).savefig(arguments.output, dpi=100, metadata={"Date": None})
    print(f"{arguments.output}: {sum(map(len, found.values()))} races")


if __name__ == "__main__":
    main()
