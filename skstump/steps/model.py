"""An intercept, step functions and pair tables, which add up to a booster's score."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skstump._record import CheckedRecord, Numbers
from skstump.steps.function import StepFunction
from skstump.steps.lookup import Lookup
from skstump.steps.pair import PairFunction


@dataclass(frozen=True, eq=False)
class StepModel(CheckedRecord):
    """An intercept plus one step function for each used feature, and a table for each pair.

    Parameters
    ----------
    intercept : float or ndarray of shape (n_classes,)
    features : ndarray of shape (n_functions,)
        The column that each function reads, increasing.
    functions : tuple of StepFunction
    n_features : int
        The number of columns.
    pair_features : ndarray of shape (n_pairs, 2), optional
        The two columns that each pair reads.
    pairs : tuple of PairFunction, optional

    Examples
    --------
    >>> import numpy as np
    >>> from skstump.steps import StepFunction, StepModel
    >>> model = StepModel(10.0, [1], (StepFunction([0.5], [-1.0, 2.0], 0.0),), n_features=2)
    >>> model.predict(np.array([[7.0, 0.0], [7.0, 1.0]]))
    array([ 9., 12.])
    """

    intercept: Numbers
    features: np.ndarray
    functions: tuple[StepFunction, ...]
    n_features: int
    pair_features: Numbers = ()
    pairs: tuple[PairFunction, ...] = ()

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
        self._check_pairs()

    def predict(self, X: Any, n_jobs: int | None = 1) -> np.ndarray:
        """Return raw scores, of shape (n,) or (n, n_classes).

        X is an array or a sparse matrix, with a category as positions in its `levels`.
        """
        return self._lookup.scores(self._check(X), n_jobs)

    def contributions(self, X: Any) -> np.ndarray:
        """Split the score by feature: (n, n_features) or (n, n_features, n_classes).

        Each feature of a pair gets half of it.
        """
        X = self._check(X)
        X = X.tocsc() if sparse.issparse(X) else X

        def read(column: int) -> np.ndarray:
            return X[:, [column]].toarray().ravel() if sparse.issparse(X) else X[:, column]

        parts = np.zeros((self.n_features, X.shape[0], *np.shape(self.intercept)))
        for column, function in zip(self.features, self.functions, strict=True):
            parts[column] = function(read(column))
        for (first, second), pair in self.pairs_by_columns().items():
            half = pair(read(first), read(second)) / 2
            parts[first] += half
            parts[second] += half
        return parts.swapaxes(0, 1)

    def functions_by_column(self) -> dict[int, StepFunction]:
        """Return each step function under the column that it reads."""
        return dict(zip(self.features.tolist(), self.functions, strict=True))

    def pairs_by_columns(self) -> dict[tuple[int, int], PairFunction]:
        """Return each pair's table under the two columns that it reads."""
        return dict(zip(map(tuple, self.pair_features.tolist()), self.pairs, strict=True))

    def _check_pairs(self) -> None:
        object.__setattr__(self, "pairs", tuple(self.pairs))
        if not np.size(self.pair_features):
            object.__setattr__(self, "pair_features", np.empty((0, 2), np.int64))
        columns = self._keep_array("pair_features", np.int64, 2)
        if (
            columns.shape != (len(self.pairs), 2)
            or not ((columns >= 0) & (columns < self.n_features)).all()
            or (columns[:, 0] == columns[:, 1]).any()
            or len(set(map(frozenset, columns.tolist()))) < len(columns)
        ):
            raise ValueError(
                f"pair_features must hold two columns below {self.n_features} for each pair, and "
                "no pair twice."
            )
        if not all(
            isinstance(pair, PairFunction) and pair.scores.shape[2:] == np.shape(self.intercept)
            for pair in self.pairs
        ):
            raise ValueError("pairs must hold PairFunctions with scores shaped like the intercept.")

    def _check(self, X: Any) -> Any:
        if sparse.issparse(X):
            X = sparse.csr_array(X, dtype=float)
        else:
            X = np.asarray(X, np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64)
        if X.shape[1:] != (self.n_features,):
            raise ValueError(f"X must have shape (n, {self.n_features}); got {X.shape}.")
        return X

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.intercept, self.functions_by_column(), self.pairs_by_columns())
