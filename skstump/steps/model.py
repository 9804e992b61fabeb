"""Step functions: the fitted form of boosted stumps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skstump._kernels.boosting.lookup import LAYOUT_SIZE, add_steps
from skstump._kernels.jit import flattened, frozen
from skstump._parallel import count_threads, run_threads
from skstump._record import CheckedRecord

_CELLS_AT_ONCE = 2**20
_FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True, eq=False)
class StepFunction(CheckedRecord):
    """What one feature adds to the score.

    Parameters
    ----------
    thresholds : ndarray of shape (n_intervals - 1,)
        Increasing. Interval `i` holds `thresholds[i - 1] <= x < thresholds[i]`. The first threshold
        is above -inf, and the last may be +inf. Empty for a category.
    scores : ndarray of shape (n_intervals,) or (n_intervals, n_classes)
        The score of each interval, or of each level.
    missing : float or ndarray of shape (n_classes,)
        The score of a missing value.
    levels : tuple or None
        A category's levels, ordered or not, in the order of `scores`.
    unseen : float, ndarray of shape (n_classes,) or None
        The score of any other level, whose position is `len(levels)`. By default, `missing`.

    Examples
    --------
    >>> from skstump.steps import StepFunction
    >>> StepFunction([0.5], [-1.0, 2.0], missing=0.0)([0.0, 0.5, float("nan")])
    array([-1.,  2.,  0.])
    """

    thresholds: np.ndarray
    scores: np.ndarray
    missing: Any
    levels: tuple | None = None
    unseen: Any = None

    def __post_init__(self) -> None:
        thresholds = self._keep_array("thresholds", np.float64, 1)
        scores = self._keep_array("scores", np.float64, 1, 2)
        missing = self._keep_array("missing", np.float64, 0, 1)
        if self.unseen is None:
            object.__setattr__(self, "unseen", missing)
        unseen = self._keep_array("unseen", np.float64, missing.ndim)
        if unseen.shape != missing.shape or not np.isfinite(unseen).all():
            raise ValueError("unseen must be finite, and shaped like missing.")
        if not ((thresholds > -np.inf).all() and (thresholds[1:] > thresholds[:-1]).all()):
            raise ValueError("thresholds must increase, from above -inf.")
        if self.levels is not None:
            object.__setattr__(self, "levels", tuple(self.levels))
            if len(thresholds):
                raise ValueError("A step function has thresholds or levels, not both.")
        n_steps = len(thresholds) + 1 if self.levels is None else len(self.levels)
        if not scores.size or scores.shape != (n_steps, *missing.shape):
            raise ValueError(
                f"scores must have a row shaped like missing for each of the {n_steps} intervals "
                f"or levels; got shapes {scores.shape} and {missing.shape}."
            )
        if not (np.isfinite(scores).all() and np.isfinite(missing).all()):
            raise ValueError("scores and missing must be finite.")

    def __call__(self, values: Any) -> np.ndarray:
        """Return the scores of numbers, or of positions in `levels`. NaN is missing."""
        values = np.asarray(values, np.float64).reshape(-1, 1)
        return StepModel(np.zeros_like(self.missing), np.array([0]), (self,), 1).predict(values)

    def as_intervals(self) -> tuple[np.ndarray, np.ndarray]:
        """Return scores and thresholds, with an interval for each level's position and `unseen`."""
        if self.levels is None:
            return self.scores, self.thresholds
        return np.concatenate([self.scores, [self.unseen]]), np.arange(1.0, len(self.levels) + 1)


@dataclass(frozen=True, eq=False)
class StepModel(CheckedRecord):
    """An intercept plus one step function for each used feature.

    Parameters
    ----------
    intercept : float or ndarray of shape (n_classes,)
    features : ndarray of shape (n_functions,)
        The column that each function reads, increasing.
    functions : tuple of StepFunction
    n_features : int
        The number of columns.

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.steps import StepFunction, StepModel
    >>> model = StepModel(10.0, [1], (StepFunction([0.5], [-1.0, 2.0], 0.0),), n_features=2)
    >>> model.predict(np.array([[7.0, 0.0], [7.0, 1.0]]))
    array([ 9., 12.])
    """

    intercept: Any
    features: np.ndarray
    functions: tuple[StepFunction, ...]
    n_features: int

    def __post_init__(self) -> None:
        intercept = self._keep_array("intercept", np.float64, 0, 1)
        features = self._keep_array("features", np.int64, 1)
        self._keep_array("n_features", np.int64, 0)
        object.__setattr__(self, "functions", tuple(self.functions))
        if not (intercept.size and np.isfinite(intercept).all()):
            raise ValueError("intercept must be finite.")
        bounded = np.concatenate([[-1], features, [self.n_features]])
        if not (bounded[1:] > bounded[:-1]).all():
            raise ValueError(f"features must increase, from 0 to below {self.n_features}.")
        if len(self.functions) != len(features) or not all(
            isinstance(function, StepFunction) and function.scores.shape[1:] == intercept.shape
            for function in self.functions
        ):
            raise ValueError(
                "functions must hold a StepFunction for each feature, with scores shaped like "
                "the intercept."
            )

    def predict(self, X: Any, n_jobs: int | None = 1) -> np.ndarray:
        """Return raw scores, of shape (n,) or (n, n_classes).

        X is a float64 array or a sparse matrix, with a category as positions in its `levels`.
        """
        if (
            type(X) is not np.ndarray
            or X.dtype is not _FLOAT64
            or X.shape[1:] != (self.n_features,)
        ):
            X = self._check(X)
        layout, numbers, n_outputs, shape = self._tables
        n_rows = X.shape[0]
        totals = np.empty(n_rows * n_outputs)
        if type(X) is not np.ndarray or n_rows * len(self.functions) > _CELLS_AT_ONCE:
            self._add_in_batches(X, totals, count_threads(n_jobs))
        else:
            cells, row_step, column_step = flattened(X)
            add_steps(cells, row_step, column_step, layout, numbers, n_outputs, totals)
        return totals.reshape(n_rows, n_outputs) if shape else totals

    def contributions(self, X: Any) -> np.ndarray:
        """Split the score by feature: (n, n_features) or (n, n_features, n_classes)."""
        X = self._check(X)
        X = X.tocsc() if sparse.issparse(X) else X
        parts = np.zeros((self.n_features, X.shape[0], *np.shape(self.intercept)))
        layout, numbers, n_outputs, _ = self._tables
        numbers = np.concatenate([np.zeros(n_outputs), numbers[n_outputs:]])
        for feature, entry in zip(self.features, layout.reshape(-1, LAYOUT_SIZE), strict=True):
            column = X[:, [feature]].toarray() if sparse.issparse(X) else X[:, feature]
            cells = frozen(column.ravel())
            add_steps(cells, 1, 0, entry, numbers, n_outputs, parts[feature].ravel())
        return parts.swapaxes(0, 1)

    def _check(self, X: Any) -> Any:
        X = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X, np.float64)
        if X.shape[1:] != (self.n_features,):
            raise ValueError(f"X must have shape (n, {self.n_features}); got {X.shape}.")
        return X

    def _add_in_batches(self, X: Any, totals: np.ndarray, n_threads: int) -> None:
        layout, numbers, n_outputs, _ = self._tables
        size = 1 + _CELLS_AT_ONCE // (len(self.functions) + 1)
        if sparse.issparse(X):  # only the used columns of a batch are made dense
            X, layout = X[:, self.features], layout.copy()
            layout[::LAYOUT_SIZE] = np.arange(len(self.functions))
        else:
            whole, row_step, column_step = flattened(X)

        def add_batch(start: int) -> None:
            if sparse.issparse(X):
                batch = flattened(X[start : start + size].toarray())
            else:
                batch = whole[start * row_step :], row_step, column_step
            part = totals[start * n_outputs : (start + size) * n_outputs]
            add_steps(*batch, layout, numbers, n_outputs, part)

        run_threads(add_batch, range(0, X.shape[0], size), n_threads)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray, int, tuple]:
        """The kernel's layout and numbers, the number of outputs, and the shape of one score."""
        layout, numbers = np.empty((len(self.functions), LAYOUT_SIZE), np.int64), []
        start = n_outputs = np.size(self.intercept)
        for entry, feature, function in zip(layout, self.features, self.functions, strict=True):
            scores, thresholds = function.as_intervals()
            size = len(scores) if function.levels is None else -len(scores)
            entry[:] = feature, size, start
            numbers += [scores.ravel(), np.ravel(function.missing), thresholds]
            start += sum(map(len, numbers[-3:]))
        flat = np.concatenate([np.ravel(self.intercept), *numbers])
        return layout.ravel(), flat, n_outputs, np.shape(self.intercept)
