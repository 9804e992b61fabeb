"""Markdown tables of results, with geometric means and the worst case."""

import json
import math
from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import Any

from benchmarks.harness import OURS, Figures, Options, Results, Timing


def text(value: Any) -> str:
    match value:
        case None:
            return ""
        case tuple():
            return ", ".join(map(text, value))
        case Timing(seconds=seconds):
            unit, scale = next(
                (pair for pair in [("s", 1), ("ms", 1e3)] if seconds * pair[1] >= 1), ("µs", 1e6)
            )
            return f"{float(f'{seconds * scale:.3g}'):g} {unit}"
        case float():
            return f"{float(f'{value:.4g}'):g}"
    return str(value)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(text, row)), "|")
    print()


def ratio(above: Timing, below: Timing) -> str:
    value, error = above.seconds / below.seconds, math.hypot(above.error, below.error)
    return f"{value:.2f}" + (" (one run)" if math.isnan(error) else f" ± {value * error:.2f}")


def summarise(label: str, ratios: dict[Any, float], *, higher_is_better: bool) -> None:
    if ratios:
        worst = (min if higher_is_better else max)(ratios, key=ratios.__getitem__)
        mean = geometric_mean(ratios.values())
        print(
            f"{label}: geometric mean **{mean:.3f}**, worst {ratios[worst]:.3f} ({text(worst)}).\n"
        )


def libraries_in(results: Results) -> list[str]:
    return list(dict.fromkeys([OURS, *(name for row in results.values() for name in row)]))


def pick(row: dict[str, Figures], figure: str) -> dict[str, Any]:
    return {library: figures[figure] for library, figures in row.items() if figure in figures}


def own_figures(results: Results) -> None:
    """Print all of our figures, a case a row."""
    ours = {case: row[OURS] for case, row in results.items() if OURS in row}
    names = list(dict.fromkeys(name for figures in ours.values() for name in figures))
    table(["case", *names], [[case, *map(row.get, names)] for case, row in ours.items()])


def speeds(title: str, results: Results, figure: str, options: Options) -> None:
    """Print each library's time, and how many times faster we are than the fastest peer."""
    libraries, rows, ratios = libraries_in(results), [], {}
    for case, row in results.items():
        times = pick(row, figure)
        rows.append([case, *map(times.get, libraries), None])
        if (ours := times.pop(OURS, None)) and times:
            fastest = min(times.values())
            rows[-1][-1], ratios[case] = ratio(fastest, ours), fastest.seconds / ours.seconds
    print(f"### {title}\n")
    table(["case", *libraries, "speed-up"], rows)
    summarise("Speed-up over the fastest peer", ratios, higher_is_better=True)
    if options.save and ratios:
        options.save.mkdir(parents=True, exist_ok=True)
        named = {text(case): value for case, value in ratios.items()}
        (options.save / f"{title}.json").write_text(json.dumps(named, indent=1))


def costs(title: str, results: Results, figure: str, *references: str) -> None:
    """Print a figure where lower is better, and ours as a multiple of each reference's."""
    libraries = libraries_in(results)
    values = {case: pick(row, figure) for case, row in results.items()}
    print(f"### {title}\n")
    table(["case", *libraries], [[case, *map(row.get, libraries)] for case, row in values.items()])
    for peer in references:
        both = {case: row for case, row in values.items() if OURS in row and row.get(peer)}
        ratios = {case: row[OURS] / row[peer] for case, row in both.items()}
        summarise(f"Ours over {peer}", ratios, higher_is_better=False)
