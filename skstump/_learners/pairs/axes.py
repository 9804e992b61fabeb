"""Divide a column into the bins of the pair tables."""

from dataclasses import replace

import numpy as np

from skstump._input import Column
from skstump._kernels.pairs.state import MAX_BINS
from skstump._kernels.ranks import thresholds_between
from skstump._learners.bins import merge_intervals, merge_levels
from skstump._rules import BOOSTER
from skstump.steps import Axis, StepFunction

#: The most levels that get a bin of their own.
_MOST_LEVELS = MAX_BINS - 3


def make_axis(
    values: np.ndarray, column: Column, function: StepFunction | None, special: tuple
) -> Axis:
    """Return the axis for a column's training values, given its step function if it has one."""
    is_plain = ~(np.isnan(values) | np.isin(values, special))
    distinct, counts = np.unique(values[is_plain], return_counts=True)
    if column.kind == "category":
        # Grouping levels by their scores would let held-out rows' targets choose their own bins.
        common = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]).astype(int)
        common = common[common < len(column.levels)]
        bins = np.full(len(column.levels) + 1, len(common))
        bins[common] = np.arange(len(common))
        return Axis(np.empty(0), column.levels, bins)
    return _ordered_axis(_choose_thresholds(distinct, counts, function), column, special)


def limit_axis(
    axis: Axis,
    values: np.ndarray,
    column: Column,
    function: StepFunction | None,
    cuts: np.ndarray | None,
    max_bins: int | None,
    min_leaf: int,
) -> Axis:
    """Keep an axis to the column's `cuts`, or to its step function's bins under `max_bins`.

    A column that `max_bins` left out has no such bins, and gets a few of about equal size.
    """
    values = values[axis(values) < axis.n_bins - 1]
    if not len(values):
        return axis
    if function is None or not max_bins:
        function = axis.numbering
        if cuts is not None:
            function = StepFunction(cuts, np.arange(len(cuts) + 1), 0)
    most = min(max_bins or BOOSTER.most_intervals, BOOSTER.most_intervals)
    fewest = min_leaf if max_bins else 1
    function, weights = replace(function, special={}), np.ones(len(values))
    if column.kind != "category":
        thresholds = merge_intervals(function, values, weights, most, fewest)
        return _ordered_axis(thresholds, column, axis.special)
    groups = merge_levels(function, values, weights, most, fewest)
    return replace(axis, level_bins=np.nan_to_num(groups, nan=np.nanmax(groups) + 1).astype(int))


def _ordered_axis(thresholds: np.ndarray, column: Column, special: tuple) -> Axis:
    if column.kind == "ordered":
        positions = np.arange(len(column.levels) + 1)
        return Axis(np.empty(0), column.levels, thresholds.searchsorted(positions, "right"))
    return Axis(thresholds, special=special)


def _choose_thresholds(
    distinct: np.ndarray, counts: np.ndarray, function: StepFunction | None
) -> np.ndarray:
    """Divide the gaps between values into runs, and cut each run once.

    An interaction is likely to turn where the step function does. So runs are short where that is
    steep, as well as where rows are many. The cut falls beside a much repeated value, such as the
    zero of a sparse column, or else where the step function jumps most.
    """
    thresholds, jumps = np.zeros((2, len(distinct[1:])))
    thresholds_between(distinct[:-1], distinct[1:], thresholds)
    if function is not None and len(thresholds):
        scores, edges = replace(function, special={}).as_intervals()
        gaps = distinct.searchsorted(edges) - 1
        is_inside = (gaps >= 0) & (gaps < len(thresholds))
        sizes = np.abs(np.diff(scores.reshape(len(scores), -1), axis=0)).sum(axis=1)
        jumps[gaps[is_inside]], thresholds[gaps[is_inside]] = sizes[is_inside], edges[is_inside]
    if len(distinct) <= BOOSTER.most_intervals:
        return thresholds
    # A much repeated value counts as one bin's worth, which leaves the bins to the other values.
    capped = counts.astype(np.float64)
    for _ in range(10):
        capped = np.minimum(capped, capped.sum() / BOOSTER.most_intervals)
    is_rare = capped == counts
    places = capped.cumsum()[:-1] / capped.sum()
    if jumps.any():
        climbed = (jumps.cumsum() - jumps / 2) / jumps.sum()
        places += BOOSTER.steep_interval_share * (climbed - places)
    places *= BOOSTER.most_intervals
    runs = places.round().clip(1, BOOSTER.most_intervals - 1)
    order = np.lexsort([np.abs(places - runs), -jumps, is_rare[:-1] & is_rare[1:], runs])
    return thresholds[order[np.unique(runs[order], return_index=True)[1]]]
