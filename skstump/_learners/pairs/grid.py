"""The axes that pairs may use, and the bin of every row on each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skstump._core.problem import Problem
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.pairs.state import MAX_BINS, BinnedRows
from skstump._learners.bins import BinSettings
from skstump._learners.pairs.axes import limit_axis, make_axis
from skstump._parallel import run_threads, threads_for
from skstump.steps import Axis, StepFunction, StepModel


class Grid:
    """An axis for each of some columns, with the bins of the training and validation rows."""

    def __init__(
        self,
        problem: Problem,
        model: StepModel,
        columns: Sequence[int],
        bins: BinSettings,
        min_leaf: int,
    ) -> None:
        training, read, n_rows = problem.training, problem.reader(), len(problem.training.y)
        assert training.schema is not None
        kinds, functions = training.schema.features, model.functions_by_column()
        self.columns = np.array(columns, np.int64)
        self.n_all = len(problem.folds[0])
        self.codes = np.zeros((len(columns), -(-self.n_all // WIDTH) * WIDTH), np.int8)
        #: For each axis, its special values that no training row has.
        self.unseen_special: dict[int, list[float]] = {}

        def fill(i: int) -> Axis:
            j = columns[i]
            every, function = read(j), functions.get(j)
            values = every[:n_rows]
            axis = make_axis(values, kinds[j], function, tuple(bins.special.get(j, ())))
            cuts, max_bins = bins.cuts.get(j), bins.most_bins(j)
            if max_bins or cuts is not None:
                axis = limit_axis(axis, values, kinds[j], function, cuts, max_bins, min_leaf)
            self.unseen_special[i] = [code for code in axis.special if code not in values]
            self.codes[i, : self.n_all] = axis(every)
            return axis

        n_threads = threads_for(30 * self.codes.size, problem.n_jobs)
        self.axes = run_threads(fill, range(len(columns)), n_threads)
        signs = np.zeros(len(kinds)) if training.constraints is None else training.constraints
        self.rows = BinnedRows(
            n_rows=n_rows,
            n_padded=self.codes.shape[1],
            n_axes=len(columns),
            codes=self.codes.ravel(),
            n_bins=np.array([axis.n_bins for axis in self.axes], np.int64),
            is_unordered=(training.schema.n_levels[self.columns] > 0).astype(np.int8),
            sign=signs[self.columns].astype(np.float64),
        )
        #: At each edge of a constrained axis, how far the tables may fall: the stumps' rise there.
        self.slack = np.zeros((len(columns), MAX_BINS))
        for i in np.flatnonzero(self.rows.sign).tolist():
            if columns[i] in functions:
                rises = self.rows.sign[i] * _jumps_at_edges(functions[columns[i]], self.axes[i])
                # A little is held back, so that rounding cannot tip the sum over.
                self.slack[i, 1 : len(rises) + 1] = 0.999 * rises / problem.objective.unit


def _jumps_at_edges(function: StepFunction, axis: Axis) -> np.ndarray:
    """Return the step function's jump at the start of each ordered bin after the first."""
    if axis.levels is None:
        edges = axis.thresholds
    else:
        edges = 1.0 + np.flatnonzero(np.diff(axis.level_bins))
    function = replace(function, special={})
    return function(edges) - function(np.nextafter(edges, -np.inf))
