"""Divide columns into the bins of the pair tables, and find each row's bins."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skstump._input import Column
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.pairs.state import MAX_BINS, BinnedRows
from skstump._parallel import run_threads
from skstump.boosting._bins import BinRequest
from skstump.boosting._bins.merging import merge_intervals, merge_levels
from skstump.boosting._features import column_reader
from skstump.boosting._problem import Problem
from skstump.steps import Axis, StepFunction, StepModel

#: The most intervals on an axis, and the most levels that get a bin of their own.
_MOST_INTERVALS = 48
_MOST_LEVELS = MAX_BINS - 3


class Grid:
    """An axis for each of some columns, with the bins of the training and validation rows."""

    def __init__(
        self,
        problem: Problem,
        model: StepModel,
        columns: Sequence[int],
        bins: BinRequest,
        min_leaf: int,
    ) -> None:
        training, validation = problem.training, problem.validation
        assert training.schema is not None
        kinds, functions = training.schema.columns, model.functions_by_column()
        matrices = [training.X] if validation is None else [training.X, validation.X]
        readers = list(map(column_reader, matrices))
        self.columns = np.array(columns, np.int64)
        self.n_all = sum(X.shape[0] for X in matrices)
        self.codes = np.zeros((len(columns), -(-self.n_all // WIDTH) * WIDTH), np.int8)

        def fill(i: int) -> Axis:
            values = [read(columns[i]) for read in readers]
            j = columns[i]
            axis = make_axis(values[0], kinds[j], functions.get(j), tuple(bins.special.get(j, ())))
            if bins.most_bins(j) or j in bins.cuts:
                axis = limit_axis(
                    axis,
                    values[0],
                    kinds[j],
                    functions.get(j),
                    bins.cuts.get(j),
                    bins.most_bins(j),
                    min_leaf,
                )
            self.codes[i, : self.n_all] = axis(np.concatenate(values))
            return axis

        self.axes = run_threads(fill, range(len(columns)), problem.n_threads)
        signs = np.zeros(len(kinds)) if training.constraints is None else training.constraints
        self.rows = BinnedRows(
            n_rows=len(training.y),
            n_padded=self.codes.shape[1],
            n_axes=len(columns),
            codes=self.codes.ravel(),
            n_bins=np.array([axis.n_bins for axis in self.axes], np.int64),
            is_unordered=(training.schema.n_levels[self.columns] > 0).astype(np.int8),
            sign=signs[self.columns].astype(np.float64),
        )
        self.slack = np.zeros((len(columns), MAX_BINS))
        for i in np.flatnonzero(self.rows.sign):
            if columns[i] in functions:
                rises = self.rows.sign[i] * _jumps_at_edges(functions[columns[i]], self.axes[i])
                # A little is held back, so that rounding cannot tip the sum over.
                self.slack[i, 1 : len(rises) + 1] = 0.999 * rises / problem.objective.unit


def make_axis(
    values: np.ndarray, column: Column, function: StepFunction | None, special: tuple = ()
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
    most = min(max_bins or _MOST_INTERVALS, _MOST_INTERVALS)
    rows = (
        replace(function, special={}),
        values,
        np.ones(len(values)),
        most,
        min_leaf if max_bins else 1,
    )
    if column.kind != "category":
        return _ordered_axis(merge_intervals(*rows), column, axis.special)
    groups = merge_levels(*rows)
    return replace(axis, level_bins=np.nan_to_num(groups, nan=np.nanmax(groups) + 1).astype(int))


def _ordered_axis(thresholds: np.ndarray, column: Column, special: tuple) -> Axis:
    if column.kind == "ordered":
        positions = np.arange(len(column.levels) + 1)
        return Axis(np.empty(0), column.levels, thresholds.searchsorted(positions, "right"))
    return Axis(thresholds, special=special)


def _choose_thresholds(
    distinct: np.ndarray, counts: np.ndarray, function: StepFunction | None
) -> np.ndarray:
    """Divide the gaps between values into runs of about equally many rows, and cut each run once.

    The cut falls where the step function jumps most, since an interaction is likely to turn there.
    """
    thresholds = midpoints(distinct[:-1], distinct[1:])
    jumps = np.zeros(len(thresholds))
    if function is not None and len(thresholds):
        scores, edges = replace(function, special={}).as_intervals()
        gaps = distinct.searchsorted(edges) - 1
        is_inside = (gaps >= 0) & (gaps < len(thresholds))
        sizes = np.abs(np.diff(scores.reshape(len(scores), -1), axis=0)).sum(axis=1)
        jumps[gaps[is_inside]], thresholds[gaps[is_inside]] = sizes[is_inside], edges[is_inside]
    if len(distinct) <= _MOST_INTERVALS:
        return thresholds
    # A much repeated value counts as one bin's worth, which leaves the bins to the other values.
    counts = counts.astype(np.float64)
    for _ in range(10):
        counts = np.minimum(counts, counts.sum() / _MOST_INTERVALS)
    places = counts.cumsum()[:-1] * (_MOST_INTERVALS / counts.sum())
    runs = places.round().clip(1, _MOST_INTERVALS - 1)
    order = np.lexsort([np.abs(places - runs), -jumps, runs])
    return thresholds[order[np.unique(runs[order], return_index=True)[1]]]


def midpoints(below, above):
    with np.errstate(invalid="ignore", under="ignore"):
        middle = below / 2 + above / 2
    return np.where((below < middle) & (middle <= above), middle, above)


def _jumps_at_edges(function: StepFunction, axis: Axis) -> np.ndarray:
    """Return the step function's jump at the start of each ordered bin after the first."""
    if axis.levels is None:
        edges = axis.thresholds
    else:
        edges = 1.0 + np.flatnonzero(np.diff(axis.level_bins))
    function = replace(function, special={})
    return function(edges) - function(np.nextafter(edges, -np.inf))
