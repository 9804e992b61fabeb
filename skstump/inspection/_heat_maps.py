"""The panel of one pair.

Every bin is drawn equally wide. Bins hold similar numbers of rows, so the picture gives its room to
where the rows are, however skewed a feature is.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skstump._input.calendar import WEEKDAYS
from skstump._model.names import NamedFunction
from skstump.inspection._panels import AS_TEXT, MOST_LEVELS
from skstump.inspection._text import shorten, shorten_name, write_value
from skstump.steps import Axis, PairFunction

_MOST_TICKS = 6
#: A label of time may stop at a day, a minute, a second or a microsecond.
_TIME_STEPS = 86400, 60, 1, 1e-6
_CLOCK_STEPS = 60, 1


class NamedPair(NamedTuple):
    features: tuple[NamedFunction, NamedFunction]
    function: PairFunction


class _Side(NamedTuple):
    """One axis, as it is drawn."""

    #: The bins that are shown, in order, and where each begins and the last ends.
    bins: list[int]
    edges: list[float]
    ticks: dict[float, str]
    title: str


def draw_heat_map(
    ax: Any, term: NamedPair, score_name: str, class_names: Sequence[str], shown_class: int | None
) -> None:
    """Draw a pair's table, with its first feature across and its second upwards."""
    scores, (first, second) = term.function.scores, term.features
    if class_names:
        k = int(np.abs(scores).sum(axis=(0, 1)).argmax()) if shown_class is None else shown_class
        scores, score_name = scores[..., k], f"{score_name} of class {shorten(class_names[k], 16)}"
    across = _lay_out(term.function.axes[0], first, scores)
    upwards = _lay_out(term.function.axes[1], second, scores.T)
    shown = scores[np.ix_(across.bins, upwards.bins)].T
    reach = np.abs(shown).max() or 1.0
    mesh = ax.pcolormesh(across.edges, upwards.edges, shown, cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.figure.colorbar(mesh, ax=ax).set_label(score_name, **AS_TEXT)

    crowded = sum(map(len, across.ticks.values())) > 24
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    style = {"fontsize": "small", **AS_TEXT}
    ax.set_xticks(list(across.ticks), list(across.ticks.values()), **style, **slant)
    ax.set_yticks(list(upwards.ticks), list(upwards.ticks.values()), **style)
    ax.set_xlabel(across.title, **AS_TEXT)
    ax.set_ylabel(upwards.title, **AS_TEXT)
    title = f"{shorten_name(first.name, 18)} & {shorten_name(second.name, 18)}"
    ax.set_title(title, fontsize="medium", **AS_TEXT)
    for side, draw_line in [(across, ax.axvline), (upwards, ax.axhline)]:
        if side.bins[-1] == term.function.axes[side is upwards].n_bins - 1:
            draw_line(side.edges[-2], color="0.2", linewidth=0.8)


def _lay_out(axis: Axis, feature: NamedFunction, scores: np.ndarray) -> _Side:
    """`scores` has a row for each bin. Missing values come last, if they have a score."""
    missing, title = axis.n_bins - 1, shorten_name(feature.name, 24)
    if axis.levels is None:
        bins, ticks = list(range(missing)), _mark_thresholds(axis.thresholds, feature.kind)
    else:
        bins = [i for i in range(missing) if i != axis.level_bins[-1] or _is_used(axis, scores)]
        if len(bins) > MOST_LEVELS and feature.kind == "category":
            title += f" ({MOST_LEVELS} of {len(bins)})"
            bins = sorted(sorted(bins, key=lambda i: -np.abs(scores[i]).max())[:MOST_LEVELS])
        every = 1 + (len(bins) - 1) // MOST_LEVELS
        ticks = {i + 0.5: _name_levels(axis, bins[i]) for i in range(0, len(bins), every)}
    edges = np.arange(len(bins) + 1.0).tolist()
    if scores[missing].any() or not bins:
        width = max(len(bins) / 8, 1)
        ticks[len(bins) + width / 2] = "missing, special" if axis.special else "missing"
        bins, edges = [*bins, missing], [*edges, len(bins) + width]
    return _Side(bins, edges, ticks, title)


def _is_used(axis: Axis, scores: np.ndarray) -> bool:
    """Tell whether the bin of other levels has a score, or levels of its own."""
    other = axis.level_bins[-1]
    return bool(scores[other].any() or other in axis.level_bins[:-1])


def _name_levels(axis: Axis, bin_: int) -> str:
    assert axis.levels is not None
    names = [str(axis.levels[i]) for i in np.flatnonzero(axis.level_bins[:-1] == bin_)]
    if axis.levels == WEEKDAYS and len(names) > 1:
        return f"{names[0][:3]} to {names[-1][:3]}"
    return shorten(", ".join(names), 16) or "other"


def _mark_thresholds(thresholds: np.ndarray, kind: str) -> dict[float, str]:
    every = 1 + max(len(thresholds) - 1, 0) // _MOST_TICKS
    places = np.arange(every // 2, len(thresholds), every)
    return dict(zip((places + 1.0).tolist(), _write(thresholds[places], kind), strict=True))


def _write(values: np.ndarray, kind: str) -> list[str]:
    """Write values as briefly as keeps them apart."""
    if kind == "number" or not np.isfinite(values).all():
        forms = ([f"{float(f'{x:.{digits}g}'):.15g}" for x in values] for digits in range(3, 18))
    elif kind == "day of year":
        return [write_value(x, kind) for x in values]
    else:
        sizes = _CLOCK_STEPS if kind == "time of day" else _TIME_STEPS
        rounded = ((values // size * size).tolist() for size in sizes)
        forms = ([write_value(x, kind) for x in each] for each in rounded)
    for labels in forms:
        if len(set(labels)) == len(labels):
            break
    return labels
