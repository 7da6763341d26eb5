"""Draws the README's chart from the tables in the manual: a dot for every speed-up."""

import re
import statistics

from matplotlib.figure import Figure

from .report import END, MANUAL, START

CHART = MANUAL.with_name("speed-ups.png")


def speed_ups(page: str) -> dict[str, list[float]]:
    """By the title of their table."""
    tables = page.partition(START)[2].partition(END)[0].split("### ")[1:]
    found = {table.partition("\n")[0]: re.findall(r"\*\*([\d,.]+)×", table) for table in tables}
    return {title: [float(n.replace(",", "")) for n in ns] for title, ns in found.items() if ns}


def main() -> None:
    tables = speed_ups(MANUAL.read_text())
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes = figure.subplots()
    for place, ratios in enumerate(tables.values()):
        colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios]
        axes.scatter(ratios, [place] * len(ratios), c=colours, alpha=0.55, linewidths=0)
        axes.scatter(statistics.median(ratios), place, c="black", marker="|", s=260)
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks([0.5, 1, 2, 5, 10, 100, 1000], minor=False)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(tables)), list(tables))
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    axes.set_xlabel(
        "speed-up over the fastest right peer: a dot for each case, a bar at the median"
    )
    figure.savefig(CHART, dpi=100)


if __name__ == "__main__":
    main()
