"""Draw the headline speed-ups from the folder that `benchmarks.speed --save` filled."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

MODELS = {"Regression forest": "C0", "Classification forest": "C2", "Boosted stumps": "C1"}
STEPS = ["fit", "predict 20,000 rows", "predict one row"]


def draw(folder: Path) -> Figure:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for model, colour in MODELS.items():
        for title in (f"{model}, {step}" for step in STEPS):
            ratios = list(json.loads((folder / f"{title}.json").read_text()).values())
            mean = geometric_mean(ratios)
            axes.barh(title, mean - 1, left=1, color=colour, alpha=0.55)
            axes.plot(ratios, [title] * len(ratios), "k.", markersize=4)
            place = {"xycoords": ("axes fraction", "data"), "va": "center"}
            axes.annotate(f"{mean:.1f}x", (1.01, title), weight="bold", **place)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.set_xlabel("Times faster than the fastest peer (dots: data sets; bars: geometric mean)")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("image", type=Path, help="a .png or .svg file to write")
    options = parser.parse_args()
    draw(options.folder).savefig(options.image, dpi=110)
