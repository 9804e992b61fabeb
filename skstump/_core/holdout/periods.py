"""Which column tells the time, and which rows followed which."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from skstump._input import TrainingSet
from skstump._input.names import find_columns
from skstump._model.later import read_times
from skstump._rules import CORE

_MOST_SENTINELS = 3  # at each end


class Timeline(NamedTuple):
    column: int
    #: Each training row's time; NaN if it is missing, or a sentinel.
    times: np.ndarray
    #: As in `Forward`.
    last: float
    never: float
    #: The rows of some pasts, each with the rows that followed it.
    splits: list[tuple[np.ndarray, np.ndarray]]


def find_timeline(time_feature: Any, training: TrainingSet) -> Timeline | str:
    """Return the timeline that runs latest among those that can be split, or why there is none."""
    if time_feature is None:
        return "time_feature=None"
    if not (columns := _list_candidates(time_feature, training)):
        return "X has no column of dates. Name the column that tells the time in time_feature"
    timelines = [_follow(column, training) for column in columns]
    if not (timelines := [timeline for timeline in timelines if timeline.splits]):
        return (
            f"there are too few rows or distinct times. It takes {CORE.forward_rows} rows up to "
            "some time, and as many after it"
        )
    return max(timelines, key=lambda timeline: timeline.last)


def _list_candidates(time_feature: Any, training: TrainingSet) -> list[int]:
    columns = training.schema.columns if training.schema else ()
    if isinstance(time_feature, bool) or not isinstance(time_feature, str | Integral):
        raise ValueError(
            f"time_feature must be 'auto', None, or a column's name or index; got {time_feature!r}."
        )
    if time_feature == "auto":
        return [j for j, column in enumerate(columns) if column.kind == "date"]
    if not columns:
        raise ValueError("time_feature must be 'auto' or None when there is a feature_extractor.")
    (j,) = find_columns("time_feature", [time_feature], training.names, len(columns))
    if columns[j].kind == "category":
        raise ValueError(
            f"time_feature must hold dates or numbers, but {time_feature!r} holds categories."
        )
    return [j]


def _follow(column: int, training: TrainingSet) -> Timeline:
    times = read_times(training.X, column)
    distinct = np.unique(times[np.isfinite(times)])
    if len(distinct) < 2:
        return Timeline(column, times, np.nan, np.inf, [])
    first, last = -_find_end(-distinct[::-1]), _find_end(distinct)
    times[(times < first) | (times > last)] = np.nan
    never = float(distinct[distinct > last].min(initial=np.inf))
    return Timeline(column, times, last, never, _split(times, training.groups))


def _find_end(distinct: np.ndarray) -> float:
    """Return the last real time. A few more may lie beyond a gap far longer than the period."""
    n_outer = min(_MOST_SENTINELS, len(distinct) // 4)
    outer = distinct[-1 - n_outer :]
    period = (outer[0] - distinct[n_outer]) / (len(distinct) - 1 - 2 * n_outer) * len(distinct)
    return float(outer[np.append(np.diff(outer) > CORE.sentinel_gap * period, True)][0])


def _split(times: np.ndarray, groups: np.ndarray | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """Cut between distinct times, so that rows of one time, and so copies, stay on one side."""
    distinct, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(distinct) < 2:
        return []
    wanted = 1 - CORE.forward_share * np.arange(1, CORE.forward_fits + 1)
    shares = counts.cumsum()[:-1] / counts.sum()
    cuts = np.unique(distinct[np.abs(shares - wanted[:, None]).argmin(axis=1)])
    splits = []
    for turn, (cut, end) in enumerate(zip(cuts, [*cuts[1:], np.inf], strict=True)):
        past, following = times <= cut, (cut < times) & (times <= end)
        if groups is not None:
            # A group on both sides must leave one. Such groups take turns at being tested.
            on_both = np.intersect1d(groups[past], groups[following])
            on_both = np.random.default_rng(0).permutation(on_both)
            past &= ~np.isin(groups, on_both[turn :: max(CORE.forward_fits, 2)])
            following &= ~np.isin(groups, groups[past])
        has_groups = groups is None or len(np.unique(groups[past])) > 1
        if past.sum() >= CORE.forward_rows and following.any() and has_groups:
            splits.append((np.flatnonzero(past), np.flatnonzero(following)))
    return splits if sum(len(rows) for _, rows in splits) >= CORE.forward_rows else []
