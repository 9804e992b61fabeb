"""The panel of one step function."""

from typing import Any

import numpy as np

from skstump._input.columns import PLACEHOLDERS
from skstump._model.names import NamedFunction
from skstump._model.times import DATES, GRIDS, count_before
from skstump._optional import import_optional
from skstump.inspection._text import MONTHS, group_steps, shorten, shorten_name, write_value

#: Users' names are drawn as they are, never as mathematics or TeX.
AS_TEXT = {"parse_math": False, "usetex": False}
DASHED = {"linestyle": "--", "linewidth": 0.9, "alpha": 0.7}
MOST_LEVELS = 16
_TIME_UNITS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
#: By days into the year, or by seconds into the day.
_CALENDAR_TICKS = {
    "day of year": {i: MONTHS[date.month - 1] for i, date in enumerate(DATES) if date.day == 1},
    "time of day": {3600 * hour: f"{hour:02}:00" for hour in range(0, 24, 2)},
}


def draw_function(
    ax: Any, term: NamedFunction, line_kw: dict, limits: np.ndarray | None, neutral: float
) -> list:
    """Draw a feature's scores, with any `limits` of its steps. Return a line for each output."""
    ax.axhline(neutral, color="0.85", linewidth=0.8, zorder=0)
    if term.function.levels is None:
        lines = (_draw_calendar if term.kind in GRIDS else _draw_intervals)(ax, term, line_kw)
        steps = np.arange(len(lines[0].get_xdata()))
        steps[-1] -= 1  # the last point only ends the last step
    else:
        lines, steps = _draw_levels(ax, term, line_kw)
    if limits is not None:
        _draw_limits(ax, lines[0], limits[:, steps], term.function.levels is None)
    for line, missing in zip(lines, np.ravel(term.function.missing), strict=True):
        ax.axhline(missing, color=line.get_color(), **DASHED)
    _draw_special(ax, term, lines)
    ax.set_title(shorten_name(term.name, 36), fontsize="medium", **AS_TEXT)
    return lines


def _draw_intervals(ax: Any, term: NamedFunction, line_kw: dict) -> list:
    # A step at infinity has no place on an axis, and matplotlib overflows just below it.
    thresholds = term.function.thresholds
    thresholds = thresholds[thresholds < np.inf].clip(-1e300, 1e300)
    scores = term.function.scores[: len(thresholds) + 1]
    if len(thresholds):
        low, high = thresholds[0], thresholds[-1]
        margin = (high - low) / min(10, len(thresholds))
        if not margin:  # there is only one threshold
            margin = _TIME_UNITS["days"] if term.kind == "date" else abs(low) or 1
        edges = np.r_[low - margin, thresholds, high + margin]
    else:
        edges = np.array([0.0, 1.0])
    edges = place_on_axis(ax, edges, term.kind)
    if not len(thresholds):
        ax.set_xticks([])
    return _draw_steps(ax, edges, scores, line_kw)


def place_on_axis(ax: Any, values: np.ndarray, kind: str) -> np.ndarray:
    """Mark the x axis for a kind of feature, and return where these values lie on it."""
    if kind == "date":
        dates = import_optional("matplotlib.dates", "A plot")
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
        return (values * 10**6).astype("datetime64[us]")
    if kind == "duration":
        longest = np.abs(values).max()
        unit = next((name for name, size in _TIME_UNITS.items() if longest > 3 * size), "seconds")
        ax.set_xlabel(unit)
        return values / _TIME_UNITS[unit]
    if ticks := _CALENDAR_TICKS.get(kind):
        ax.set_xticks(list(ticks)[::2], list(ticks.values())[::2], fontsize="small")
        ax.set_xticks(list(ticks)[1::2], minor=True)
        return count_before(values, kind)
    return values


def _draw_calendar(ax: Any, term: NamedFunction, line_kw: dict) -> list:
    """Draw the whole year, or the whole day."""
    inner = place_on_axis(ax, term.function.thresholds, term.kind)
    edges = np.r_[0, inner, len(GRIDS[term.kind][-1])]
    return _draw_steps(ax, edges, term.function.scores, line_kw)


def _draw_steps(ax: Any, edges: np.ndarray, scores: np.ndarray, line_kw: dict) -> list:
    ax.margins(x=0)
    heights = np.concatenate([scores, scores[-1:]])
    return ax.plot(edges, heights, **{"drawstyle": "steps-post", **line_kw})


def _draw_special(ax: Any, term: NamedFunction, lines: list) -> None:
    """Special values have no place on the axis, so each is a labelled line across it.

    One that training never saw scores exactly 0, and is left out.
    """
    special = {code: scores for code, scores in term.function.special.items() if np.any(scores)}
    for k, line in enumerate(lines):
        by_score: dict[float, list[str]] = {}
        for code, scores in special.items():
            by_score.setdefault(np.ravel(scores)[k], []).append(write_value(code, term.kind))
        for i, (score, codes) in enumerate(sorted(by_score.items())):
            ax.axhline(score, color=line.get_color(), linestyle=":", linewidth=1.2)
            place = (i + 0.5) / len(by_score), score  # side by side, in case the scores are close
            style = {"ha": "center", "va": "bottom", "fontsize": "x-small"}
            ax.annotate(
                "is " + ", ".join(codes), place, xycoords=("axes fraction", "data"), **style
            )


def _draw_limits(ax: Any, line: Any, limits: np.ndarray, are_steps: bool) -> None:
    """Limits that are infinite, or would flatten the line, run off the panel."""
    x, y = line.get_data()
    reach, held = 3 * (np.ptp(y) or 1), ax.dataLim.frozen()
    ends, style = limits.clip(y - 1e4 * reach, y + 1e4 * reach), {"color": line.get_color()}
    if are_steps:
        ax.fill_between(x, *ends, step="post", alpha=0.2, linewidth=0, **style)
    else:
        ax.vlines(x, *ends, alpha=0.5, **style)
    ax.dataLim.set(held)
    ax.update_datalim([(0, end) for end in limits[abs(limits - y) < reach]], updatex=False)
    ax.autoscale(axis="y")


def _draw_levels(ax: Any, term: NamedFunction, line_kw: dict) -> tuple[list, np.ndarray]:
    """Return the lines, and the level that each of their points stands for."""
    scores, levels = term.function.scores, term.function.levels or ()
    groups = group_steps(term)
    if len(groups) <= MOST_LEVELS < len(levels):
        ax.set_xlabel(f"{len(levels)} levels in {len(groups)} groups", fontsize="small")
    else:
        groups = [[i] for i in range(len(levels))]
    scores = scores[[group[0] for group in groups]]
    by_class = scores.reshape(len(groups), -1)
    shown = np.sort(np.argsort(-np.abs(by_class).max(axis=1), kind="stable")[:MOST_LEVELS])
    if len(shown) < len(groups):
        ax.set_xlabel(f"the {len(shown)} strongest of {len(levels)} levels", fontsize="small")
    if term.kind == "category":
        shown = shown[np.argsort(by_class[shown, 0], kind="stable")]
    label_levels(ax, [_name_group([levels[i] for i in groups[k]]) for k in shown])
    lines = ax.plot(scores[shown], **{"marker": "o", **line_kw, "linestyle": "none"})
    return lines, np.array([groups[k][0] for k in shown])


def label_levels(ax: Any, labels: list[str]) -> None:
    """Mark the x axis with a level at 0, 1 and so on."""
    crowded = len(labels) * max(map(len, labels)) > 30
    slant = {"rotation": 45 if len(labels) <= 10 else 90, "ha": "right", "va": "center"}
    style = {"rotation_mode": "anchor", "fontsize": "small", **slant} if crowded else {}
    ax.set_xticks(range(len(labels)), labels, **style, **AS_TEXT)
    ax.set_xlim(-0.5, len(labels) - 0.5)


def _name_group(levels: list) -> str:
    first, *others = levels
    if first in PLACEHOLDERS:
        return "any value"
    return shorten(str(first), 18) + (f" and {len(others)} more" if others else "")
