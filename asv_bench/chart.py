"""Draw a race's ratios: `python -m asv_bench.chart race.json race.png`, after a race with `--json race.json`."""

import argparse
import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_MET, _MISSED = "#2b6cb0", "#dd8a1f"


def chart(race: dict[str, Any]) -> Figure:
    """A bar for each workload that has a ratio. It starts at 1, so a loss points the other way."""
    raced = [workload for workload in race["workloads"] if workload["ratio"] is not None]
    if not raced:
        raise ValueError("No workload of this race has a ratio.")
    ratios, targets = ([workload[key] for workload in raced] for key in ("ratio", "target"))
    names = [workload["name"] for workload in raced]
    figure = Figure(figsize=(8, 1.4 + 0.23 * len(raced)), layout="constrained")
    axes = figure.subplots()
    colours = [_MET if ratio >= target else _MISSED for ratio, target in zip(ratios, targets, strict=True)]
    axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.scatter(targets, names, marker="|", color="black", label="target", zorder=3)
    for place, workload in enumerate(raced):
        label = f"{workload['ratio']:.1f} × {workload['rival'].partition(':')[0]}"
        end = max(workload["ratio"], workload["target"])
        axes.annotate(label, (end, place), (5, 0), textcoords="offset points", va="center", fontsize=8)
    axes.set(xscale="log", xlim=(min(1, min(ratios) / 1.2), 2.5 * max(ratios + targets)), ylim=(len(raced) - 0.4, -0.6))
    ticks = [tick for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100) if min(1, *ratios) <= tick <= 2 * max(ratios)]
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.set_xlabel(f"Geometric mean {statistics.geometric_mean(ratios):.1f}. {race['machine']}", fontsize=9)
    axes.set_title("Times faster than the fastest peer of equal quality")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m asv_bench.chart", description=__doc__)
    parser.add_argument("race", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args(argv)
    try:
        chart(json.loads(options.race.read_bytes())).savefig(options.picture, dpi=110)
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
