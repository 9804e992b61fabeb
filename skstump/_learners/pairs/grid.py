"""The axes that pairs may use, and the bin of every row on each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skstump._core.problem import Problem
from skstump._input.matrices import column_reader
from skstump._kernels.llvm.lanes import WIDTH
from skstump._kernels.pairs.state import MAX_BINS, BinnedRows
from skstump._learners.bins import BinRequest
from skstump._learners.pairs.axes import limit_axis, make_axis
from skstump._parallel import run_threads
from skstump.steps import Axis, StepFunction, StepModel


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
        #: For each axis, its special values that no training row has.
        self.unseen_special: dict[int, list[float]] = {}

        def fill(i: int) -> Axis:
            j = columns[i]
            values, function = [read(j) for read in readers], functions.get(j)
            axis = make_axis(values[0], kinds[j], function, tuple(bins.special.get(j, ())))
            cuts, max_bins = bins.cuts.get(j), bins.most_bins(j)
            if max_bins or cuts is not None:
                axis = limit_axis(axis, values[0], kinds[j], function, cuts, max_bins, min_leaf)
            self.unseen_special[i] = [code for code in axis.special if code not in values[0]]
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
